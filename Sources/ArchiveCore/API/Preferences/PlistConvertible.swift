#if canImport(CoreGraphics)
  import CoreGraphics
#endif

/// A type whose values can be stored directly as property list values, without being archived.
protocol PlistConvertible {
  /// The plist value, or nil if this particular value has none, such as an array of models or a nil optional.
  var plistValue: PlistValue? { get }
}

extension PlistValue {
  /// Converts a value, or its raw value, to a plist value. Returns nil if it would have to be archived.
  init?(plain value: Any) {
    if let convertible = value as? any PlistConvertible, let plist = convertible.plistValue {
      self = plist
    } else if let representable = value as? any RawRepresentable {
      self.init(plain: representable.rawValue)
    } else {
      return nil
    }
  }
}

extension PlistConvertible where Self: FixedWidthInteger {
  var plistValue: PlistValue? {
    Int64(exactly: self).map(PlistValue.integer) ?? .unsignedInteger(UInt64(clamping: self))
  }
}

extension Int: PlistConvertible {}
extension Int8: PlistConvertible {}
extension Int16: PlistConvertible {}
extension Int32: PlistConvertible {}
extension Int64: PlistConvertible {}
extension UInt: PlistConvertible {}
extension UInt8: PlistConvertible {}
extension UInt16: PlistConvertible {}
extension UInt32: PlistConvertible {}
extension UInt64: PlistConvertible {}

extension Bool: PlistConvertible { var plistValue: PlistValue? { .bool(self) } }
extension Double: PlistConvertible { var plistValue: PlistValue? { .real(self) } }
extension Float: PlistConvertible { var plistValue: PlistValue? { .real(Double(self)) } }
extension CGFloat: PlistConvertible { var plistValue: PlistValue? { .real(Double(self)) } }
extension String: PlistConvertible { var plistValue: PlistValue? { .string(self) } }
extension Date: PlistConvertible { var plistValue: PlistValue? { .date(self) } }
extension Data: PlistConvertible { var plistValue: PlistValue? { .data(self) } }

extension Optional: PlistConvertible {
  var plistValue: PlistValue? { flatMap { PlistValue(plain: $0) } }
}

extension Array: PlistConvertible {
  var plistValue: PlistValue? {
    let values = compactMap { PlistValue(plain: $0) }
    return values.count == count ? .array(values) : nil
  }
}

extension Dictionary: PlistConvertible where Key == String {
  var plistValue: PlistValue? {
    let values = compactMapValues { PlistValue(plain: $0) }
    let entries = values.sorted { $0.key < $1.key }.map { (PlistValue.string($0), $1) }
    return entries.count == count ? .dictionary(PlistDictionary(entries)) : nil
  }
}
