/// A rule that the manual promises of every store, or requires of a backend or a layer. A `Check` tests each one.
struct Promise: Codable, Equatable, Sendable {
  /// The name in the tables of `docs/conformance.md`.
  let name: String
  let text: String
  /// The methods that a backend's author should look at if the promise is broken.
  let methods: String

  private init(_ name: String, _ text: String, see methods: String) {
    self.name = name
    self.text = text
    self.methods = methods
  }

  /// What the suite can never check, with the reasons. Every report lists these.
  static let beyondTheSuite = [
    "a server's durability and lost connections: the suite cannot crash a server or cut a network",
    "readsAtOnce, and waits that StoreCall can cancel: they change only how long a caller waits",
    "a backup that fails or is killed, and the repairs of a RecordKeepingTransform: the suite does not bring those about",
    "errors that quote no value and no password: the suite cannot bring about a backend's own errors",
  ]

  // MARK: Every store

  static let values = Promise(
    "values", "A read gives the bytes that were last written under its key, or nil if there are none.",
    see: "read, contains, apply")
  static let keys = Promise(
    "keys", "Any 1 to 1,024 bytes of text without control characters are a key, and no two are confused.",
    see: "how apply, read and keys(in:) store a key")
  static let listing = Promise(
    "listing", "A page has the users' keys of its range, in the order of their UTF-8 bytes.", see: "keys(in:)")
  static let conditions = Promise(
    "conditions", "A batch is applied if all its conditions hold. Otherwise it throws conflict and writes nothing.",
    see: "apply, and the revisions that read gives")
  static let persistence = Promise(
    "persistence", "A store that is opened again holds exactly what it held.",
    see: "what apply stores, and how open reads it back")
  static let sharing = Promise(
    "sharing", "Every open handle sees a write as soon as it has returned.",
    see: "what read, keys(in:) and apply keep in memory")
  static let manyKeys = Promise(
    "many keys", "A batch and a page can have over a thousand keys.", see: "apply, keys(in:)")
  static let largeValues = Promise(
    "large values", "A value of tens of megabytes comes back whole, or its write throws limit.",
    see: "the lengths in apply and read")
  static let randomHistories = Promise(
    "random histories", "After any writes, compactions and reopenings, the store holds what a dictionary would.",
    see: "the methods in the history")
  static let atomicBatches = Promise(
    "atomic batches", "No reader sees part of a batch, or an earlier batch after a later one.",
    see: "the locks or transactions of apply, read and keys(in:)")
  static let racingWriters = Promise(
    "racing writers",
    "Checking a batch's conditions and making its changes are one step, among all threads and handles.",
    see: "the lock or transaction of apply, and that read gives bytes and revision of one moment")
  static let racingOpens = Promise(
    "racing opens", "Opening and closing a handle harm no write of another.",
    see: "what open and close repair or remove, which needs the writers' lock")
  static let workload = Promise(
    "workload", "Every feature of Archives gives the answers that a dictionary would.",
    see: "the last call in the history")

  // MARK: Capabilities

  static let snapshots = Promise(
    "snapshots", "A snapshot lends one whole state, which later writes do not change.",
    see: "withSnapshot, and the state that it lends")
  static let exclusiveWrites = Promise(
    "exclusive writes", "An exclusive write sees the latest state, and keeps all other writers out, but no reader.",
    see: "applyExclusively, and the lock of apply")
  static let transactions = Promise(
    "transactions", "Concurrent transactions have a serial order.", see: "withSnapshot, applyExclusively")
  static let reservedRecords = Promise(
    "reserved records", "Reserved keys are stored like any others, and only scans under their prefix show them.",
    see: "apply, read, keys(in:), and the snapshot's keys(in:)")
  static let flags = Promise(
    "flags", "A flag is false only while no state that was read had such a record.",
    see: "mayHoldReservedRecords, mayHaveMoveMark")
  static let hints = Promise("hints", "A hint follows each write, once that is visible.", see: "hints")
  static let backup = Promise(
    "backup", "A backup is one whole state, with every write that had returned.", see: "backup")
  static let compaction = Promise(
    "compaction", "Compaction changes no value, for any handle.", see: "compact, and how other handles notice it")
  static let racingCompaction = Promise(
    "racing compaction", "Compaction loses no write that is made meanwhile, and readers go on seeing whole batches.",
    see: "compact, and the lock that it shares with apply")
  static let nativeValues = Promise(
    "native values", "A native change is held as a plist value, and any other as bytes.",
    see: "isNative in apply and read")
  static let sharedFolder = Promise(
    "shared folder", "A store in a shared folder knows which files it has written.",
    see: "origin(ofKey:), unlistedItems")
  static let remote = Promise(
    "remote stores",
    "A remote store checks ranges, reports failed conditions truly, and keeps tentative states and reservations sound.",
    see: "isRemote, and the methods that it brings")

  // MARK: Settings and files

  static let declaredCapabilities = Promise(
    "declared capabilities", "A Backend declares the capabilities that its stores have.",
    see: "capabilities, of the Backend and of the store")
  static let lateCreation = Promise(
    "late creation", "Nothing is created before the first write.", see: "open, and the methods that read")
  static let mustExist = Promise(
    "create=false", "With create=false, opening throws configuration unless the store exists.",
    see: "StoreSettings.mustExist in open")
  static let readOnly = Promise(
    "readonly", "With readonly=true, a store reads the latest state and changes nothing.",
    see: "StoreSettings.isReadOnly in open and close")
  static let sizeLimit = Promise(
    "max_size", "The size limit is for each of a user's values, and not for a file, a batch or a reserved record.",
    see: "the uses of StoreSettings.limits")
  static let privateFiles = Promise(
    "private files", "Only the user can read each file and directory that a store creates.",
    see: "how apply, compact and backup create files; Files and OpenFile do it right")
  static let closing = Promise("closing", "A store that is closed and released has no file open.", see: "close")
  static let damage = Promise(
    "damage", "Damage is reported, and nothing is dropped or overwritten in order to recover.",
    see: "how open and read treat a bad checksum, and unlistedDamage")

  // MARK: Other processes and the disk

  static let otherProcesses = Promise(
    "other processes", "A write that has returned is visible to other processes.",
    see: "what apply keeps in memory, and what read does")
  static let racingProcesses = Promise(
    "racing processes", "Writers in different processes exclude each other, and readers see only their whole batches.",
    see: "the locks of apply and applyExclusively, which must hold among processes")
  static let hintsFromProcesses = Promise(
    "hints from processes", "A hint follows each write of another process.", see: "hints")
  static let kills = Promise(
    "kills", "A writer that is killed leaves all of a batch or none, and the store writable.",
    see: "the order of the writes in the last step, its locks, and how open recovers")
  static let durability = Promise(
    "durability", "A write that has returned survives a power cut, and no write survives in part.",
    see: "the syncs in apply and compact, of each file and of its directory")
  static let relaxedDurability = Promise(
    "relaxed durability", "With durability=relaxed, a power cut may lose recent writes, but corrupts nothing.",
    see: "the syncs that apply leaves out; a file needs one before it replaces another")
  static let failingCalls = Promise(
    "failing calls", "A failed system call gives an error or does no harm. Only outcomeUnknown may have written.",
    see: "the errors in apply, compact, open and read; afterCommitPoint gives the right kind")

  // MARK: Layers

  static let layerForwarding = Promise(
    "layer forwarding", "A layer passes on revisions, damage reports, backup, compact and close.",
    see: "the layer's methods of those names")
  static let layerErrors = Promise(
    "layer errors", "A layer passes on the errors of the store below, with their kinds.", see: "apply, read")
  static let layerSizeLimit = Promise(
    "layer size limit", "A layer saves nothing that is too large to load.",
    see: "the layer's writes, which must throw limit for a value that grows past settings.limits.maxSize")
  static let layerCapabilities = Promise(
    "layer capabilities", "A layer declares only what works over the store below it.", see: "capabilities, isRemote")
  static let layerDamagedBytes = Promise(
    "layer damage",
    "A transform throws corrupt for bytes that it cannot decode, and for any change if it detects damage.",
    see: "decode, detectsDamage")
}
