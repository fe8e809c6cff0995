/// Builds the value tree of a binary plist, without recursion.
///
/// A container or long leaf that is referenced repeatedly is built twice at most and shared from then on, so a file
/// that expands exponentially is measured, and refused, in linear time.
package struct BinaryTreeReader: ~Copyable {
  private enum Visit: UInt8 { case never, open, done }

  /// How much a value amounts to once every shared reference is followed.
  private struct Extent {
    var values = 0
    var bytes = 0
  }

  private struct Frame {
    let container: BinaryPlist.Object
    let firstValue: Int
    let extentBefore: Extent
    let isRepeat: Bool
    var next = 0
    var height = 1
  }

  private let plist: BinaryPlist
  private let limits: ArchiveLimits
  private let valueBudget: Int
  private let byteBudget: Int
  private var visits: Buffer<Visit>
  private var frames = Buffer<Frame>()
  private var builder = TreeBuilder()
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
        let position = isDictionary ? next / 2 + (next & 1) * container.count : next
        let child = try plist.object(plist.reference(in: container, at: position))
        if isDictionary, next & 1 == 0, child.kind == .array || child.kind == .set || child.kind == .dictionary {
          throw BinaryPlist.damage("a dictionary key is a container", at: Int(child.start))
        }
        next += 1
        try visit(child)
      }
      frames[top].next = next
      if frames.count == top + 1 { close() }
    }
    return builder.values[0]
  }

  @inline(__always)
  private mutating func visit(_ object: BinaryPlist.Object) throws {
    if object.kind == .uid {
      try charge(Extent(values: 1, bytes: 0))
      builder.values.append(.uid(UInt32(truncatingIfNeeded: try plist.uid(object))))
    } else if object.kind == .asciiString, object.count < 32 {
      try charge(Extent(values: 1, bytes: 0))
      builder.values.append(.string(try plist.string(object)))
    } else if object.count < 32, let leaf = try plist.leaf(object) {
      try charge(Extent(values: 1, bytes: 0))
      builder.values.append(leaf)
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
      builder.values.append(known.value)
    } else if let leaf = try plist.leaf(object) {
      let size = Extent(values: 1, bytes: object.count)
      try charge(size)
      visits[index] = .done
      if isRepeat { shared[object.index] = (leaf, size, 0) }
      builder.values.append(leaf)
    } else {
      try checkDepth(frames.count + 1, at: object)
      visits[index] = .open
      frames.append(
        Frame(container: object, firstValue: builder.values.count, extentBefore: extent, isRepeat: isRepeat))
      try charge(Extent(values: 1, bytes: 0))
    }
  }

  private mutating func close() {
    let frame = frames[frames.count - 1]
    frames.truncate(to: frames.count - 1)
    let value: PlistValue =
      switch frame.container.kind {
      case .dictionary: .dictionary(builder.closeDictionary(from: frame.firstValue, firstWins: true))
      case .set: .set(builder.closeArray(from: frame.firstValue))
      default: .array(builder.closeArray(from: frame.firstValue))
      }
    visits[Int(frame.container.index)] = .done
    if frame.isRepeat {
      let size = Extent(
        values: extent.values - frame.extentBefore.values, bytes: extent.bytes - frame.extentBefore.bytes)
      shared[frame.container.index] = (value, size, frame.height)
    }
    raiseParent(above: frame.height)
    builder.values.append(value)
  }

  private mutating func raiseParent(above height: Int) {
    let parent = frames.count - 1
    if parent >= 0 { frames[parent].height = max(frames[parent].height, height + 1) }
  }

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
