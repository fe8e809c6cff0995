/// What the archiver writes for a type. The numbers are positions in a ``FormTable``.
enum StoredForm: BitwiseCopyable {
  case bool, float, double, text, data
  case integer(lowest: Int64, highest: UInt64)
  /// Nil is `$null`, or an object with the shape of `NSNull`.
  case optional(form: Int, nsNullShape: Int)
  case date(shape: Int)
  case uuid(shape: Int)
  /// `weight` is what a reader is charged for each element.
  case array(shape: Int, form: Int, weight: Int)
  /// An `@Archivable` struct.
  case record(shape: Int)
  /// An `@Archivable` class, whose objects must not be shared.
  case instance(shape: Int)
  /// An `@Archivable` enum.
  case choice(firstCase: Int, count: Int)

  // The others occur only under a key of an object.

  /// Exactly this text.
  case name(Int)
  /// The very same object as an earlier key of the record has.
  case repetition(ofPair: Int)
}

/// The stored forms of a root and of all that it holds. They are plain numbers, so scanning counts no references.
struct FormTable: ~Copyable {
  /// A key, or the name of a class or case.
  struct Name: BitwiseCopyable {
    /// Its object in every archive that begins with the template, or -1.
    let leaf: Int
    let start: Int
    let count: Int
  }

  /// An object's class and keys. `$class` follows the members.
  struct Shape: BitwiseCopyable {
    var className = 0
    var firstMember = 0
    var memberCount = 0
    /// The fields of the layout that get a token. For an enum they are those of one case.
    var firstField = 0
    var fieldCount = 0
  }

  struct Member: BitwiseCopyable {
    let key: Int
    /// Not used for Foundation's classes, whose forms say what they hold.
    var form = StoredForm.bool
    /// Its position among the layout's fields, or -1 if it is only checked.
    var field = -1
  }

  struct Case: BitwiseCopyable {
    let name: Int
    let position: Int
    /// -1 if it is stored as its bare name.
    let shape: Int
  }

  var templateLeafCount = 0
  var root = StoredForm.bool
  var forms = Buffer<StoredForm>()
  var shapes = Buffer<Shape>()
  var members = Buffer<Member>()
  var cases = Buffer<Case>()
  var names = Buffer<Name>()
  /// The names as a plist has them, each with its marker and length.
  var nameBytes = Buffer<UInt8>()

  @inline(__always)
  func bytes(ofName name: Int) -> ByteView { nameBytes.view.slice(names[name].start, count: names[name].count) }
}
