/// What the archiver writes for one type, and so what ``FormScanner`` expects to find. A `form`, `shape`, case or name
/// in a payload is a position in the matching buffer of a ``FormTable``.
enum StoredForm: BitwiseCopyable {
  case bool, float, double, text, data
  case integer(lowest: Int64, highest: UInt64)
  /// An optional of `form`. Nil is stored as `$null`, or as an object with the shape of `NSNull`.
  case optional(form: Int, nsNullShape: Int)
  case date(shape: Int)
  case uuid(shape: Int)
  /// An array of `form`. `weight` is how much each element counts against `FormScanner`'s budget.
  case array(shape: Int, form: Int, weight: Int)
  /// An `@Archivable` struct.
  case record(shape: Int)
  /// An `@Archivable` class, whose objects must not be shared.
  case instance(shape: Int)
  /// An `@Archivable` enum.
  case choice(firstCase: Int, count: Int)

  // The remaining forms occur only as the value of an object's key.

  /// Exactly the text of this name.
  case name(Int)
  /// The same plist object as the object's value at an earlier position, as a renamed property has under its former
  /// key.
  case repetition(ofPair: Int)
}

/// The stored forms of a root type and of all types that it holds, for ``FormScanner``. They refer to each other by
/// position, so that scanning needs no reference counting.
struct FormTable: ~Copyable {
  /// A key, or the name of a class or case.
  struct Name: BitwiseCopyable {
    /// The name's object index in every archive that begins with the `Template`, or -1 if the template lacks it.
    let leaf: Int
    /// Where the name's bytes start in `nameBytes`.
    let start: Int
    let count: Int
  }

  /// The class and keys of an object. In the archive, the key `$class` follows the members' keys.
  struct Shape: BitwiseCopyable {
    var className = 0
    var firstMember = 0
    var memberCount = 0
    /// The range of `RecordLayout.fields` whose values get a `Token`. For an enum they are the payloads of one case.
    var firstField = 0
    var fieldCount = 0
  }

  /// One key of an object, and the form of its value.
  struct Member: BitwiseCopyable {
    let key: Int
    /// The form of the value. It is unused for Foundation's classes, where the enclosing form (such as `.date`) implies
    /// it.
    var form = StoredForm.bool
    /// The member's index in `RecordLayout.fields`, or -1 if it is only checked, as a version is.
    var field = -1
  }

  struct Case: BitwiseCopyable {
    let name: Int
    let position: Int
    /// The case's position in `shapes`, or -1 if the case is stored as just its name.
    let shape: Int
  }

  var templateLeafCount = 0
  var root = StoredForm.bool
  var forms = Buffer<StoredForm>()
  var shapes = Buffer<Shape>()
  var members = Buffer<Member>()
  var cases = Buffer<Case>()
  var names = Buffer<Name>()
  /// The names in their binary plist encoding, each with its marker and length.
  var nameBytes = Buffer<UInt8>()

  @inline(__always)
  func bytes(ofName name: Int) -> ByteView { nameBytes.view.slice(names[name].start, count: names[name].count) }
}
