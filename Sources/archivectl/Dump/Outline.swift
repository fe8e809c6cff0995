import ArchiveKit

/// A value as `dump` shows it: a tree, in which an object stands once and is otherwise referred to.
///
/// The parts of a container are made when they are printed, so that no more than one branch is ever in memory.
struct Outline {
  indirect enum Content {
    /// No container.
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

  struct Parts<Part> {
    let count: Int
    /// Call it once for each position, in order.
    let part: (Int) throws -> Part

    func visit(_ body: (_ position: Int, Part) throws -> Void) throws {
      for position in 0..<count { try body(position, part(position)) }
    }
  }

  enum Note: String {
    case shared, cycle
    /// The object is too deep to show here, and follows at the end.
    case deferred
  }

  /// A whole archive or plist.
  struct Document {
    let format: String
    let root: Outline
    /// Call it after the root has been printed, until it gives nil.
    let nextDeferred: () throws -> Outline?
  }

  var content: Content
  var className: String?
  /// Set if something else refers to this.
  var id: Int?
}
