import ArchiveKit

/// A value as `dump` shows it: a tree, in which an object stands once and is otherwise referred to.
///
/// `Sendable` is spelt out because the compiler can run into a cycle when it infers that.
struct Outline: Sendable {
  indirect enum Content: Sendable {
    /// No container.
    case leaf(PlistValue)
    /// A date, URL or the like, as people write it.
    case plain(String)
    case list([Outline])
    case fields([(key: String, value: Outline)])
    /// A dictionary whose keys are not all text.
    case pairs([(key: Outline, value: Outline)])
    case reference(UInt32, note: Note)
    case nested(Document)
  }

  enum Note: String {
    case shared, cycle
    /// The object is too deep to show here, and follows at the end.
    case deferred
  }

  /// A whole archive or plist.
  struct Document: Sendable {
    let format: String
    let root: Outline
    var deferred: [Outline] = []
  }

  var content: Content
  var className: String?
  /// Set if something else refers to this.
  var id: UInt32?
}
