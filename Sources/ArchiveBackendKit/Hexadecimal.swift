extension String {
  /// Creates a string with two lower-case hexadecimal digits for each byte.
  ///
  /// Such strings sort in the same order as their bytes.
  ///
  /// - Complexity: O(*n*), where *n* is the number of bytes.
  public init(hexadecimalOf bytes: Data) { self = bytes.hex }
}
