import Foundation

/// Splits a text into the words to index or search for, ignoring case and accents.
func searchWords(in text: String) -> [String] {
  let folded = text.folding(options: [.caseInsensitive, .diacriticInsensitive, .widthInsensitive], locale: nil)
  let spaced = folded.split { !$0.isLetter && !$0.isNumber || $0.isWrittenWithoutSpaces }
  let unspaced = folded.split { !$0.isWrittenWithoutSpaces }
  // Chinese and Japanese have no spaces to show where a word starts, so use the pair that starts at each character.
  let pairs = unspaced.flatMap { run in run.indices.map { run[$0...].prefix(2) } }
  return (spaced + pairs).map(String.init)
}

extension Character {
  /// Whether this is a Chinese character or Japanese kana.
  fileprivate var isWrittenWithoutSpaces: Bool {
    unicodeScalars.contains { $0.properties.isIdeographic || (0x3040...0x30FF).contains($0.value) }
  }
}
