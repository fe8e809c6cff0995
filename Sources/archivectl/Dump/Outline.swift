import ArchiveKit

/// A value as `dump` shows it: a tree in which each object appears once, and is a reference wherever it occurs again.
///
/// The parts of a container are built only as they are printed, so no more than one branch is ever in memory.
struct Outline {
  indirect enum Content {
    /// A value that is not a container.
    case leaf(PlistValue)
    /// A date, URL or the like, as people write it.
    case plain(String)
    case list(Parts<Outline>)
    case fields(Parts<(key: String, value: Outline)>)
    /// A dictionary whose keys are not all text.
    case pairs(Parts<(key: Outline, value: Outline)>)
    case reference(Int, note: Note)
    case nested(Document)
  }

  /// The members of a container, which are built on demand.
  struct Parts<Part> {
    let count: Int
    /// Builds one member. Call it once for each position, in order, since it records which objects have been shown.
    let part: (Int) throws -> Part

    func visit(_ body: (_ position: Int, Part) throws -> Void) throws {
      for position in 0..<count { try body(position, part(position)) }
    }
  }

  /// Why an object is shown as a reference.
  enum Note: String {
    case shared, cycle
    /// The object is too deep to show here, and follows at the end.
    case deferred
  }

  /// A whole archive or plist.
  struct Document {
    let format: String
    let root: Outline
    /// Builds the next object that was too deep to show in place. After printing the root, call it until it returns
    /// nil.
    let nextDeferred: () throws -> Outline?
  }

  var content: Content
  var className: String?
  /// The object's label, which is set if a reference elsewhere in the output points to it.
  var id: Int?
}
