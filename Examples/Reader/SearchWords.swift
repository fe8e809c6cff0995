import Foundation

/// The words by which a text is found, without case or accents.
func searchWords(in text: String) -> [String] {
  let folded = text.folding(options: [.caseInsensitive, .diacriticInsensitive, .widthInsensitive], locale: nil)
  let spaced = folded.split { !$0.isLetter && !$0.isNumber || $0.isWrittenWithoutSpaces }
  let unspaced = folded.split { !$0.isWrittenWithoutSpaces }
  // Without spaces nothing shows where a word starts, so each character starts a pair.
  let pairs = unspaced.flatMap { run in run.indices.map { run[$0...].prefix(2) } }
  return (spaced + pairs).map(String.init)
}

extension Character {
  /// Chinese characters and Japanese kana.
  fileprivate var isWrittenWithoutSpaces: Bool {
    unicodeScalars.contains { $0.properties.isIdeographic || (0x3040...0x30FF).contains($0.value) }
  }
}
