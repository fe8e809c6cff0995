import Foundation

// Looking at what has been written, and changing it.
extension BinaryPlistWriter {
  /// A text leaf with its marker and length, which are the same bytes for equal text. Valid until the next write.
  func encodedText(_ leaf: Reference) -> ByteView {
    let start = Int(offsets[Int(leaf)])
    let unitSize = output[start] & 0xF0 == 0x60 ? 2 : 1
    let shortCount = Int(output[start] & 15)
    guard shortCount == 15 else { return output.view.slice(start, count: 1 + shortCount * unitSize) }
    let width = 1 << Int(output[start + 1] & 15)
    let count = Int(output.view.bigEndian(at: start + 2, width: width))
    return output.view.slice(start, count: 2 + width + count * unitSize)
  }

  /// Nil unless the object is an integer that fits.
  func smallInteger(_ object: Reference) -> UInt32? {
    let start = Int(offsets[Int(object)])
    guard (0x10...0x12).contains(output[start]) else { return nil }
    let bytes = output.view.slice(start + 1, count: 1 << Int(output[start] & 15))
    return bytes.buffer.reduce(0) { $0 << 8 | UInt32($1) }
  }

  /// A writer with the same objects under the same references, which can be finished while this one goes on.
  package func duplicate() -> BinaryPlistWriter {
    var copy = BinaryPlistWriter()
    copy.output.truncate(to: 0)
    copy.output.append(output.view)
    copy.offsets.append(offsets, from: 0, count: offsets.count, step: 1)
    copy.containers.append(containers, from: 0, count: containers.count, step: 1)
    return copy
  }

  /// Gives containers other references. Those of a dictionary are all its keys, and then all its values.
  package mutating func replaceContents(of replaced: [Reference: [Reference]]) {
    let earlier = exchange(&containers, with: Buffer())
    var position = 0
    while position < earlier.count {
      let count = Int(earlier[position + 1] >> 2)
      if let references = replaced[earlier[position]] {
        containers.append(earlier[position])
        containers.append(UInt32(truncatingIfNeeded: references.count) << 2 | earlier[position + 1] & 3)
        for reference in references { containers.append(reference) }
      } else {
        containers.append(earlier, from: position, count: 2 + count, step: 1)
      }
      position += 2 + count
    }
  }
}
