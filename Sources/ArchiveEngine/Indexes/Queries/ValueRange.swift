/// The values of an index from `lower` up to, but not including, `upper`.
///
/// No encoded value is a prefix of another. So a single value, all text with a prefix, and all pairs with one first
/// part can each be written as such a range.
package struct ValueRange: Sendable {
  let lower: IndexKey
  let upper: IndexKey
  /// Whether `lower` is the only value in the range.
  let isOneValue: Bool

  /// All values but NaN.
  package static let all = ValueRange(startingWith: IndexKey(bytes: [IndexKey.ordinary]))

  package init(only value: IndexKey) {
    lower = value
    upper = value.afterAllThatStartWithIt
    isOneValue = true
  }

  package init(startingWith start: IndexKey) {
    lower = start
    upper = start.afterAllThatStartWithIt
    isOneValue = false
  }

  package init(startingWithText text: String) {
    // Leave out the zero that ends the text.
    self.init(startingWith: IndexKey(bytes: text.indexKey.bytes.dropLast()))
  }

  package init(from lower: IndexKey? = nil, upTo upper: IndexKey? = nil) {
    self.lower = lower ?? Self.all.lower
    self.upper = upper ?? Self.all.upper
    isOneValue = false
  }

  package init(from lower: IndexKey? = nil, through last: IndexKey) {
    self.lower = lower ?? Self.all.lower
    upper = last.afterAllThatStartWithIt
    isOneValue = lower == last
  }

  /// Returns the intersection of the two ranges, or nil if it is empty.
  func overlap(with other: ValueRange) -> ValueRange? {
    if isOneValue { return other.contains(lower) ? self : nil }
    if other.isOneValue { return other.overlap(with: self) }
    let start = lower.precedes(other.lower) ? other.lower : lower
    let end = upper.precedes(other.upper) ? upper : other.upper
    return start.precedes(end) ? ValueRange(from: start, upTo: end) : nil
  }

  @inline(__always)
  func contains(_ value: IndexKey) -> Bool { !value.precedes(lower) && value.precedes(upper) }
}

extension IndexKey {
  /// The lowest key that sorts after every key with this prefix.
  fileprivate var afterAllThatStartWithIt: IndexKey {
    var next = bytes
    while next.last == .max { next.removeLast() }
    guard let last = next.popLast() else { return IndexKey(bytes: [.max]) }
    next.append(last + 1)
    return IndexKey(bytes: next)
  }
}
