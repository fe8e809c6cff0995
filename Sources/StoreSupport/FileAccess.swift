import CLinux
import Foundation
import Plist

extension OpenFile {
  /// Gives this new file or directory the owner, group, permissions and ACL of the one at the path `model`.
  ///
  /// An owner or group that the process may not set is left as it is. If the group cannot be copied, this file's group
  /// gets only the rights that `model` gives to everyone, so that no other group gains access. The ACL is copied only
  /// on Linux. If nothing is at `model`, this call does nothing.
  ///
  /// - Throws: A `storage` error if `model` cannot be examined, or this file's attributes cannot be set.
  /// - Complexity: A few system calls. It does not sync.
  public func adoptAccess(of model: String) throws {
    guard let old = try FileStatus(of: model) else { return }
    let own = try status()
    var keepsGroup = old.group == own.group
    if old.owner != own.owner || !keepsGroup {
      let didSetBoth = try setOwner(old.owner, group: old.group)
      if didSetBoth { keepsGroup = true }
    }
    // A process that may not change the owner may still change the group. An owner of `.max` means "unchanged".
    if !keepsGroup { keepsGroup = try setOwner(.max, group: old.group) }
    var permissions = keepsGroup ? old.permissions : old.permissions & ~0o070 | (old.permissions & 0o007) << 3
    // On a directory, the execute bits allow searching. Copied to a file, they would make it executable.
    if old.isDirectory, !own.isDirectory { permissions &= ~0o111 }
    // The group bits are also the ACL's mask. If they are all zero, an ACL grants nothing and need not be copied.
    if permissions & 0o070 != 0 { try adoptACL(of: model) }
    if permissions != own.permissions {
      try systemCall("set the permissions of \(path)") { fchmod(descriptor, permissions) }
    }
  }

  /// If the process runs as root, gives this new file the owner and group of `directory`.
  ///
  /// Otherwise a file that root creates inside a user's store would lock that user out of the store.
  func adoptOwner(of directory: String) throws {
    guard geteuid() == 0, let status = try FileStatus(of: directory), status.owner != 0 else { return }
    _ = try setOwner(status.owner, group: status.group)
  }

  /// Sets this file's owner and group. Returns false if that is not permitted, or if the IDs do not exist in this user
  /// namespace.
  private func setOwner(_ owner: uid_t, group: gid_t) throws -> Bool {
    try systemCall("set the owner of \(path)", tolerating: { $0 == EPERM || $0 == EINVAL }) {
      fchown(descriptor, owner, group)
    } != nil
  }

  private func adoptACL(of model: String) throws {
    #if os(Linux)
      let name = "system.posix_acl_access"
      var acl = [UInt8](repeating: 0, count: 1 << 16)
      func meansNone(_ code: Int32) -> Bool { code == ENODATA || code == ENOTSUP }
      let size = try systemCall("examine \(model)", tolerating: meansNone) { getxattr(model, name, &acl, acl.count) }
      // If `model` has no ACL, remove any that the new file has inherited from its directory.
      try systemCall("set the ACL of \(path)", tolerating: meansNone) {
        size.map { fsetxattr(descriptor, name, acl, $0, 0) } ?? fremovexattr(descriptor, name)
      }
    #endif
  }
}
