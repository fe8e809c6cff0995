/// The shortcut for coding one root type without an `EncodingSession` or a `DecodingSession`. It serves types made only
/// of numbers, text, dates, data, UUIDs, enums, optionals, arrays, and `@Archivable` types of these that share no
/// object.
///
/// Its errors do not reach the user: unless a test has chosen `CodingPaths.fast`, whenever it throws the caller starts
/// again on the general path, which either succeeds or reports the problem. docs/decoder.md describes both paths.
///
/// `@unchecked Sendable` is safe because nothing in it changes after the initialiser.
final class FastPath: @unchecked Sendable {
  /// Thrown for a type, a value or an archive that only the general path can handle.
  struct Declined: Error {}

  /// How deep `@Archivable` values may nest. The general path postpones deeper objects, which changes their order in
  /// the archive, and the two paths must write the same bytes.
  static var maxDepth: Int { 20 }

  /// Whether the fast path supports the root type and every type that it can hold.
  let coversRoot: Bool
  private let template: Template
  private let forms: FormTable

  init(root: AnyPlan) {
    template = root.template.object
    var builder = FormTable.Builder(template)
    coversRoot = (try? builder.add(root: root)) != nil
    forms = builder.finish()
  }

  /// Decodes an archive. It checks the whole archive first, so the model's code runs only if the archive has exactly
  /// the form that the archiver writes.
  @inline(__always)
  func read<Value>(_ bytes: ByteView, plan: Plan<Value>, limits: ArchiveLimits) throws -> Value {
    let tape = try scan(bytes, limits: limits)
    return try BorrowedValue.lending(tape) { try plan.read($0.value.root, from: $0) }
  }

  private func scan(_ bytes: ByteView, limits: ArchiveLimits) throws -> Tape {
    let plist = try BinaryPlist(bytes)
    // `FormScanner` has fixed limits, which are tighter than any that the caller can set except negative ones.
    guard plist.begins(with: template.leaves), limits.maxExpansion >= 0, limits.maxObjectDepth >= 0 else {
      throw Declined()
    }
    return try FormScanner.scan(plist, for: forms)
  }
}

/// Which coding paths an archiver or unarchiver may take, for tests that compare them. With `fast`, a call throws where
/// it would otherwise fall back to the general path.
@_spi(Testing) public enum CodingPaths: Sendable {
  case both, fast, general
}
