import Plist

extension String {
  package var isASCII: Bool { ByteView.lending(self) { $0.isASCII } }

  /// Whether the string is already in Unicode Normalisation Form C (NFC).
  package var isComposed: Bool { isASCII || composed.hasSameBytes(as: self) }

  /// The string in Unicode Normalisation Form C (NFC).
  ///
  /// This uses the standard library's Unicode tables, so that it agrees with `==`. Foundation's tables are older. The
  /// standard library has no documented call for NFC, so `AssumptionTests` checks that `_withNFCCodeUnits` works.
  package var composed: String {
    if isASCII { return self }
    var bytes: [UInt8] = []
    _withNFCCodeUnits { bytes.append($0) }
    return String(decoding: bytes, as: UTF8.self)
  }
}
