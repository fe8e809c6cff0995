import CLinux
import Foundation
import Plist

extension OpenFile {
  /// Gives this new file or directory the owner, group, permissions and ACL of another, as far as that is permitted.
  ///
  /// Where the group cannot be kept, its rights are dropped instead of passing to another group.
  public func adoptAccess(of model: String) throws {
    guard let old = try FileStatus(of: model) else { return }
    let own = try status()
    let isSame = old.owner == own.owner && old.group == own.group
    let keepsGroup =
      try isSame || setOwner(old.owner, group: old.group) || old.group == own.group || setOwner(.max, group: old.group)
    var permissions = keepsGroup ? old.permissions : old.permissions & ~0o070 | (old.permissions & 0o007) << 3
    // The right to search a directory is none to run a file.
    if old.isDirectory, !own.isDirectory { permissions &= ~0o111 }
    // Without rights for the group, the mask disables whatever an ACL grants.
    if permissions & 0o070 != 0 { try adoptACL(of: model) }
    if permissions != own.permissions {
      try systemCall("set the permissions of \(path)") { fchmod(descriptor, permissions) }
    }
  }

  /// What root creates inside a user's store belongs to that user, who could not go on otherwise.
  func adoptOwner(of directory: String) throws {
    guard geteuid() == 0, let status = try FileStatus(of: directory), status.owner != 0 else { return }
    _ = try setOwner(status.owner, group: status.group)
  }

  /// False if that is forbidden, or if this user namespace has no such identifiers.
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
      // The new file may have inherited one from its directory.
      try systemCall("set the ACL of \(path)", tolerating: meansNone) {
        size.map { fsetxattr(descriptor, name, acl, $0, 0) } ?? fremovexattr(descriptor, name)
      }
    #endif
  }
}
