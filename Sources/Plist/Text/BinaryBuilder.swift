import Foundation

/// Converts a text plist to a binary one while it is parsed. Going through a `PlistValue` tree would take many times
/// the text's size in memory.
struct BinaryBuilder: ~Copyable, PlistBuilder {
  typealias Value = BinaryPlistWriter.Reference

  private var writer = BinaryPlistWriter(sharingAtMost: 1 << 15)
  private var stack = Buffer<Value>()
  private var emptyArray: Value?
  private var emptyDictionary: Value?

  private let longestLeaf: Int

  /// Creates a builder that truncates strings and data to `longestLeaf` bytes.
  init(longestLeaf: Int) { self.longestLeaf = longestLeaf }

  var count: Int { stack.count }
  var last: Value { stack[stack.count - 1] }

  mutating func push(leaf: consuming PlistValue) {
    switch leaf {
    case .string(let text) where text.utf8.count > longestLeaf:
      stack.append(writer.string(String(decoding: text.utf8.prefix(longestLeaf), as: UTF8.self)))
    case .data(let data) where data.count > longestLeaf: stack.append(writer.leaf(.data(data.prefix(longestLeaf))))
    case let whole: stack.append(writer.leaf(whole))
    }
  }

  mutating func push(again value: Value) { stack.append(value) }

  mutating func closeArray(from start: Int) {
    let isEmpty = stack.count == start
    let array = (isEmpty ? emptyArray : nil) ?? writer.array(popping: &stack, from: start)
    if isEmpty { emptyArray = array }
    stack.append(array)
  }

  mutating func closeDictionary(from start: Int, mayBeUID: Bool) {
    dropRepeatedKeys(from: start)
    if mayBeUID, stack.count == start + 2, writer.encodedText(stack[start]).equals("VCF$UID"),
      let uid = writer.smallInteger(last)
    {
      stack.truncate(to: start)
      stack.append(writer.uid(uid))
      return
    }
    let isEmpty = stack.count == start
    let dictionary = (isEmpty ? emptyDictionary : nil) ?? writer.dictionary(popping: &stack, from: start)
    if isEmpty { emptyDictionary = dictionary }
    stack.append(dictionary)
  }

  mutating func finish() throws -> Data {
    let top = last
    stack = Buffer()
    return try writer.finish(top: top, limits: ArchiveLimits(maxSize: .max))
  }

  private mutating func dropRepeatedKeys(from start: Int) {
    func key(_ pair: UInt32) -> ByteView { writer.encodedText(stack[start + 2 * Int(pair)]) }
    let pairs = 0..<UInt32((stack.count - start) / 2)
    if pairs.count <= 12, pairs.allSatisfy({ later in (0..<later).allSatisfy { !key($0).equals(key(later)) } }) {
      return
    }
    // The sort is stable, so among equal keys the last one in the text comes last, and is the one that is kept.
    let order = pairs.sorted { key($0).precedes(key($1)) }
    var isDropped = [Bool](repeating: false, count: pairs.count)
    for (pair, next) in zip(order, order.dropFirst()) { isDropped[Int(pair)] = key(pair).equals(key(next)) }
    var end = start
    for pair in isDropped.indices where !isDropped[pair] {
      stack[end] = stack[start + 2 * pair]
      stack[end + 1] = stack[start + 2 * pair + 1]
      end += 2
    }
    stack.truncate(to: end)
  }
}

extension BinaryPlist {
  /// Converts a property list in any format to binary. Binary input is returned unchecked.
  ///
  /// Blank text and a lone OpenStep value are refused, as by `PlistValue.init(document:limits:)`. A caller that needs
  /// only the structure can pass `longestLeaf`, to truncate the strings and data of a text plist to that many bytes.
  package static func data(ofDocument data: Data, limits: ArchiveLimits, longestLeaf: Int = .max) throws -> Data {
    try limits.checkSize(data.count)
    let format = DataFormat(detecting: data)
    guard format != .binary else { return data }
    let binary = try ByteView.lending(data) {
      try readText($0, as: format, limits: limits) { BinaryBuilder(longestLeaf: longestLeaf) }
    }
    if format == .openStep, try !ByteView.lending(binary, to: { try BinaryPlist($0).isRootContainer }) {
      throw DataFormat.plainText.notAPlistError
    }
    return binary
  }

  private var isRootContainer: Bool {
    get throws { try [.array, .dictionary].contains(object(topIndex).kind) }
  }
}
