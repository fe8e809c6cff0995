/// The values of an index that a query asks for. By default, all.
struct IndexBounds {
  var lower: IndexQuery.Bound?
  var upper: IndexQuery.Bound?

  static func equal(to value: some IndexValue) -> IndexBounds {
    let bound = IndexQuery.Bound(value)
    return IndexBounds(lower: bound, upper: bound)
  }
}

extension IndexBounds {
  init<Key: IndexValue>(_ range: some RangeExpression<Key>) throws {
    switch range {
    case let range as Range<Key>:
      self.init(lower: .init(range.lowerBound), upper: .init(range.upperBound, isIncluded: false))
    case let range as ClosedRange<Key>: self.init(lower: .init(range.lowerBound), upper: .init(range.upperBound))
    case let range as PartialRangeFrom<Key>: self.init(lower: .init(range.lowerBound))
    case let range as PartialRangeUpTo<Key>: self.init(upper: .init(range.upperBound, isIncluded: false))
    case let range as PartialRangeThrough<Key>: self.init(upper: .init(range.upperBound))
    default:
      throw ArchiveError(.unsupported, "the bounds of \(type(of: range)) are unknown", remedy: "Use ..< or ... .")
    }
  }
}
