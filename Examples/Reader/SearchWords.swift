import Foundation

/// The words by which a text is found, without case or accents.
func searchWords(in text: String) -> [String] {
  let folded = text.folding(options: [.caseInsensitive, .diacriticInsensitive, .widthInsensitive], locale: nil)
  return folded.split { !$0.isLetter && !$0.isNumber }.flatMap { word in
    guard word.contains(where: \.isWrittenWithoutSpaces) else { return [String(word)] }
    // Nothing shows where a word starts, so each character starts a pair.
    return word.indices.map { String(word[$0...].prefix(2)) }
  }
}

extension Character {
  /// Chinese characters and Japanese kana.
  fileprivate var isWrittenWithoutSpaces: Bool {
    unicodeScalars.contains { $0.properties.isIdeographic || (0x3040...0x30FF).contains($0.value) }
  }
}
