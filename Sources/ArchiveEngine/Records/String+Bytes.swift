import StoreSupport

extension String {
  func startsWithBytes(of prefix: String) -> Bool {
    let count = prefix.utf8.count
    return ByteView.lending(self) { $0.count >= count && $0.slice(0, count: count).equals(text: prefix) }
  }

  /// Drops the first `count` UTF-8 bytes. `dropFirst` counts characters, and would take a prefix's final separator
  /// together with a combining mark that follows it.
  package func droppingBytes(_ count: Int) -> String {
    ByteView.lending(self) { String(decoding: $0.dropFirst(count).buffer, as: UTF8.self) }
  }
}
