extension String {
  /// Two lower-case digits for each byte, which sort as the bytes do.
  public init(hexadecimalOf bytes: Data) { self = bytes.hex }
}
