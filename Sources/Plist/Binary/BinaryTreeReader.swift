/// Builds the `PlistValue` tree of a binary plist, without recursion.
///
/// A container, long string or long data value that is referenced repeatedly is built at most twice, and cached from
/// then on. So a file that would expand exponentially is measured, and refused, in linear time.
package struct BinaryTreeReader: ~Copyable {
  private enum Visit: UInt8 { case never, open, done }

  /// The size of a value when each shared part is counted once for every reference to it.
  private struct Extent {
    var values = 0
    var bytes = 0
  }

  /// The decoded keys of a dictionary, cached for other dictionaries that refer to the same key objects.
  private struct KnownKeys {
    let references: ByteView
    let keys: [PlistValue]
    let bytes: Int
  }

  /// A container whose members are being read.
  private struct Frame {
    let container: BinaryPlist.Object
    let firstValue: Int
    let extentBefore: Extent
    let isRepeat: Bool
    /// The index in `knownKeys` of a dictionary's keys, or nil if they are not cached.
    let keys: Int?
    var next = 0
    var height = 1
  }

  private let plist: BinaryPlist
  private let limits: ArchiveLimits
  private let valueBudget: Int
  private let byteBudget: Int
  private var visits: Buffer<Visit>
  private var frames = Buffer<Frame>()
  private var values = Buffer<PlistValue>()
  private var knownKeys = Buffer<KnownKeys>()
  /// A hash table from a dictionary's key references to an index in `knownKeys`. An unused slot holds -1.
  private var recentKeys = Buffer<Int32>(repeating: -1, count: 256)
  private var extent = Extent()
  private var shared: [Int32: (value: PlistValue, extent: Extent, height: Int)] = [:]

  package static func read(_ plist: BinaryPlist, limits: ArchiveLimits) throws -> PlistValue {
    var reader = BinaryTreeReader(plist, limits: limits)
    return try reader.run()
  }

  private init(_ plist: BinaryPlist, limits: ArchiveLimits) {
    self.plist = plist
    self.limits = limits
    valueBudget = limits.valueBudget(forSize: plist.bytes.count)
    byteBudget = limits.usableSize
    visits = Buffer(repeating: .never, count: plist.objectCount)
  }

  private mutating func run() throws -> PlistValue {
    try visit(plist.object(plist.topIndex))
    while frames.count > 0 {
      let top = frames.count - 1
      let container = frames[top].container
      let isDictionary = container.kind == .dictionary
      let end = isDictionary ? 2 * container.count : container.count
      var next = frames[top].next
      while next < end, frames.count == top + 1 {
        let index = try plist.reference(in: container, at: next)
        next += 1
        if let uid = try plist.shortUID(at: index) {
          extent.values += 1
          values.append(.uid(uid))
        } else {
          try visit(plist.object(index), isKey: isDictionary && next <= container.count)
        }
      }
      try charge(Extent())
      frames[top].next = next
      if frames.count == top + 1 { close() }
    }
    return values[0]
  }

  @inline(__always)
  private mutating func visit(_ object: BinaryPlist.Object, isKey: Bool = false) throws {
    if isKey, object.kind == .array || object.kind == .set || object.kind == .dictionary {
      throw BinaryPlist.damage("a dictionary key is a container", at: Int(object.start))
    }
    if object.kind == .asciiString, object.count < 32 {
      try charge(Extent(values: 1, bytes: 0))
      values.append(.string(try plist.string(object)))
    } else if object.count < 32, let leaf = try plist.leaf(object) {
      try charge(Extent(values: 1, bytes: 0))
      values.append(leaf)
    } else {
      try visitShareable(object)
    }
  }

  private mutating func visitShareable(_ object: BinaryPlist.Object) throws {
    let index = Int(object.index)
    guard visits[index] != .open else { throw BinaryPlist.damage("a container contains itself", at: Int(object.start)) }
    let isRepeat = visits[index] == .done
    if isRepeat, let known = shared[object.index] {
      try charge(known.extent)
      try checkDepth(frames.count + known.height, at: object)
      raiseParent(above: known.height)
      values.append(known.value)
    } else if let leaf = try plist.leaf(object) {
      let size = Extent(values: 1, bytes: object.count)
      try charge(size)
      visits[index] = .done
      if isRepeat { shared[object.index] = (leaf, size, 0) }
      values.append(leaf)
    } else {
      try checkDepth(frames.count + 1, at: object)
      visits[index] = .open
      let keys = object.kind == .dictionary ? findKeys(of: object) : nil
      frames.append(
        Frame(
          container: object, firstValue: values.count, extentBefore: extent, isRepeat: isRepeat, keys: keys,
          next: keys == nil ? 0 : object.count))
      try charge(Extent(values: keys == nil ? 1 : 1 + object.count, bytes: keys.map { knownKeys[$0].bytes } ?? 0))
    }
  }

  private mutating func close() {
    let frame = frames[frames.count - 1]
    frames.truncate(to: frames.count - 1)
    let value: PlistValue =
      switch frame.container.kind {
      case .dictionary: .dictionary(closeDictionary(frame))
      case .set: .set(values.takeSuffix(from: frame.firstValue))
      default: .array(values.takeSuffix(from: frame.firstValue))
      }
    visits[Int(frame.container.index)] = .done
    if frame.isRepeat {
      let size = Extent(
        values: extent.values - frame.extentBefore.values, bytes: extent.bytes - frame.extentBefore.bytes)
      shared[frame.container.index] = (value, size, frame.height)
    }
    raiseParent(above: frame.height)
    values.append(value)
  }

  private mutating func closeDictionary(_ frame: Frame) -> PlistDictionary {
    if let known = frame.keys {
      return PlistDictionary(distinctKeys: knownKeys[known].keys, values: values.takeSuffix(from: frame.firstValue))
    }
    let own = values.takeSuffix(from: frame.firstValue + frame.container.count)
    let dictionary = PlistDictionary(keys: values.takeSuffix(from: frame.firstValue), values: own, firstWins: true)
    if dictionary.count == frame.container.count, dictionary.keys.allSatisfy({ $0.string != nil }) {
      let references = plist.keyReferences(of: frame.container)
      recentKeys[Self.cacheSlot(of: references)] = Int32(knownKeys.count)
      let lengths = dictionary.keys.lazy.compactMap(\.string?.utf8.count).filter { $0 >= 32 }
      knownKeys.append(KnownKeys(references: references, keys: dictionary.keys, bytes: lengths.reduce(0, +)))
    }
    return dictionary
  }

  private func findKeys(of dictionary: BinaryPlist.Object) -> Int? {
    let references = plist.keyReferences(of: dictionary)
    let place = Int(recentKeys[Self.cacheSlot(of: references)])
    return place >= 0 && knownKeys[place].references.equals(references) ? place : nil
  }

  private static func cacheSlot(of references: ByteView) -> Int {
    (references.count &* 29 &+ Int(references.peek(3)) &* 7 &+ Int(references.peek(references.count - 1))) & 255
  }

  private mutating func raiseParent(above height: Int) {
    let parent = frames.count - 1
    if parent >= 0 { frames[parent].height = max(frames[parent].height, height + 1) }
  }

  /// Adds to the running totals, and throws if either exceeds its budget.
  @inline(__always)
  private mutating func charge(_ more: Extent) throws {
    extent.values += more.values
    extent.bytes += more.bytes
    if extent.values > valueBudget { throw limits.expansionError }
    if extent.bytes > byteBudget { throw limits.sizeError }
  }

  private func checkDepth(_ depth: Int, at object: BinaryPlist.Object) throws {
    if depth > limits.maxDepth { throw limits.depthError(at: "at byte \(object.start)") }
  }
}
