#if canImport(Darwin) && !os(macOS)
  import CoreGraphics

  // Foundation has these members on macOS and Linux. On iOS only UIKit has their like, and the archiver must not need it.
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

    /// The caller has checked that this value's `objCType` is that of `Value`.
    private func contents<Value: BitwiseCopyable>(replacing placeholder: Value) -> Value {
      var value = placeholder
      withUnsafeMutablePointer(to: &value) { getValue($0, size: MemoryLayout<Value>.size) }
      return value
    }
  }
#endif
