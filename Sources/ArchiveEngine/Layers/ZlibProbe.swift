/// Decompresses stored bytes in order to tell values that the zlib layer wrote from compressed data that an app saved.
package struct ZlibProbe: Sendable {
  /// Creates the zlib transform. Nil if this program does not have that layer.
  private let makeTransform: (@Sendable () throws -> any ValueTransform)?
  /// Whether this handle was opened with the zlib layer.
  let isLayerInUse: Bool

  package init(makeTransform: (@Sendable () throws -> any ValueTransform)? = nil, isLayerInUse: Bool = false) {
    self.makeTransform = makeTransform
    self.isLayerInUse = isLayerInUse
  }

  /// Returns the decompressed bytes. Nil if `data` is not a zlib stream, is damaged or needs one of the layer's
  /// dictionaries, or if the program lacks the layer.
  package func contents(of data: Data) -> Data? {
    DataFormat(detecting: data) == .zlib ? try? makeTransform?().decode(data, forKey: "") : nil
  }

  /// Whether `data`, a zlib stream, seems to have been written by the zlib layer although this handle lacks it.
  func showsMissingLayer(_ data: Data) -> Bool {
    guard !isLayerInUse else { return false }
    guard let contents = contents(of: data) else { return true }
    return contents.claimsToBePlist || MissingLayer(formOf: contents) != nil
  }
}
