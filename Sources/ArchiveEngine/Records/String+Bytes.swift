import StoreSupport

extension String {
  func startsWithBytes(of prefix: String) -> Bool {
    let count = prefix.utf8.count
    return ByteView.lending(self) { $0.count >= count && $0.slice(0, count: count).equals(text: prefix) }
  }

  /// `dropFirst` would count a separator and a combining mark after it as one character.
  package func droppingBytes(_ count: Int) -> String {
    ByteView.lending(self) { String(decoding: $0.dropFirst(count).buffer, as: UTF8.self) }
  }
}
