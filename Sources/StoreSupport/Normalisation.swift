import Plist

extension String {
  package var isASCII: Bool { ByteView.lending(self) { $0.isASCII } }

  package var isComposed: Bool { isASCII || composed.hasSameBytes(as: self) }

  /// The NFC spelling, by the very tables that `==` uses. Foundation's tables are older.
  ///
  /// The standard library has no documented way to get it. `AssumptionTests` checks the underscored one.
  package var composed: String {
    if isASCII { return self }
    var bytes: [UInt8] = []
    _withNFCCodeUnits { bytes.append($0) }
    return String(decoding: bytes, as: UTF8.self)
  }
}
