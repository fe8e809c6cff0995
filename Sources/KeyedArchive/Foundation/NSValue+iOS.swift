#if canImport(Darwin) && !os(macOS)
  import CoreGraphics

  // Foundation has these members on macOS and Linux. On iOS only UIKit has equivalents, and the archiver must not
  // depend on UIKit.
  extension NSValue {
    convenience init(point: CGPoint) {
      var point = point
      self.init(bytes: &point, objCType: "{CGPoint=dd}")
    }

    convenience init(size: CGSize) {
      var size = size
      self.init(bytes: &size, objCType: "{CGSize=dd}")
    }

    convenience init(rect: CGRect) {
      var rect = rect
      self.init(bytes: &rect, objCType: "{CGRect={CGPoint=dd}{CGSize=dd}}")
    }

    var pointValue: CGPoint { contents(replacing: .zero) }
    var sizeValue: CGSize { contents(replacing: .zero) }
    var rectValue: CGRect { contents(replacing: .zero) }

    /// Returns the struct inside this value. The caller must have checked that `objCType` is that of `Value`.
    private func contents<Value: BitwiseCopyable>(replacing placeholder: Value) -> Value {
      var value = placeholder
      withUnsafeMutablePointer(to: &value) { getValue($0, size: MemoryLayout<Value>.size) }
      return value
    }
  }
#endif
