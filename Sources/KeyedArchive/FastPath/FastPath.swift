/// Codes one type of root without a session, if its values are plain: numbers, text, dates, data, UUIDs, enums,
/// optionals, arrays, and `@Archivable` types of these that share no object. docs/decoder.md describes both paths.
///
/// It never reports an error of its own. Where it throws, the general path starts again and decides.
///
/// `@unchecked Sendable` because nothing in it changes after the initialiser.
final class FastPath: @unchecked Sendable {
  /// Thrown for a type, a value or an archive that is left to the general path.
  struct Declined: Error {}

  /// How deep values may nest. The general path puts deeper objects off, which changes their order in the archive.
  static var maxDepth: Int { 20 }

  /// False if the type can hold anything else.
  let coversRoot: Bool
  private let template: Template
  private let forms: FormTable

  init(root: AnyPlan) {
    template = root.template.object
    var builder = FormTable.Builder(template)
    coversRoot = (try? builder.add(root: root)) != nil
    forms = builder.finish()
  }

  /// Checks the whole archive first. So the models' code runs only for one that is in the archiver's own form.
  @inline(__always)
  func read<Value>(_ bytes: ByteView, plan: Plan<Value>, limits: ArchiveLimits) throws -> Value {
    let tape = try scan(bytes, limits: limits)
    return try BorrowedValue.lending(tape) { try plan.read($0.value.root, from: $0) }
  }

  private func scan(_ bytes: ByteView, limits: ArchiveLimits) throws -> Tape {
    let plist = try BinaryPlist(bytes)
    // The scanner's own limits are tighter than any that are not negative.
    guard plist.begins(with: template.leaves), limits.maxExpansion >= 0, limits.maxObjectDepth >= 0 else {
      throw Declined()
    }
    return try FormScanner.scan(plist, for: forms)
  }
}

/// The paths that an archiver or unarchiver may take. With `fast`, a call throws where it would take the other.
@_spi(Testing) public enum CodingPaths: Sendable {
  case both, fast, general
}
