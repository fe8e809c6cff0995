/// The index values that one user's value has in one index. There is nearly always exactly one, which needs no array.
package struct IndexKeys: RandomAccessCollection, ExpressibleByArrayLiteral, Equatable, Sendable {
  /// The value, if there is exactly one.
  let only: IndexKey?
  /// The values, if there are two or more.
  private let several: [IndexKey]?

  package init(only key: IndexKey?) {
    only = key
    several = nil
  }

  package init(_ keys: [IndexKey]) {
    only = keys.count == 1 ? keys[0] : nil
    several = keys.count > 1 ? keys : nil
  }

  package init(arrayLiteral keys: IndexKey...) { self.init(keys) }

  package var startIndex: Int { 0 }
  package var endIndex: Int { if case .some = only { 1 } else { several?.count ?? 0 } }

  package subscript(position: Int) -> IndexKey {
    if let only, position == 0 { return only }
    return (several ?? [])[position]
  }
}
