/// Looks into compressed bytes, to tell the values of the zlib layer from such bytes that an app has saved.
package struct ZlibProbe: Sendable {
  /// Nil if the program lacks the layer.
  private let makeTransform: (@Sendable () throws -> any ValueTransform)?
  /// Whether the handle has the layer.
  let isLayerInUse: Bool

  package init(makeTransform: (@Sendable () throws -> any ValueTransform)? = nil, isLayerInUse: Bool = false) {
    self.makeTransform = makeTransform
    self.isLayerInUse = isLayerInUse
  }

  /// Nil for other bytes, and for a stream that is damaged or needs one of the layer's dictionaries.
  package func contents(of data: Data) -> Data? {
    DataFormat(detecting: data) == .zlib ? try? makeTransform?().decode(data, forKey: "") : nil
  }

  /// Whether a compressed value shows that the handle lacks the layer.
  func showsMissingLayer(_ data: Data) -> Bool {
    guard !isLayerInUse else { return false }
    guard let contents = contents(of: data) else { return true }
    return contents.claimsToBePlist || MissingLayer(formOf: contents) != nil
  }
}
