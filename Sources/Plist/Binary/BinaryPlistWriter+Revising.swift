import Foundation

// Methods that read back objects which have already been written, or change them.
extension BinaryPlistWriter {
  /// The encoded bytes of a string object, including its marker and length. Equal strings have equal bytes. The view is
  /// valid until the next write.
  package func encodedText(_ leaf: Reference) -> ByteView {
    let start = Int(offsets[Int(leaf)])
    let unitSize = output[start] & 0xF0 == 0x60 ? 2 : 1
    let shortCount = Int(output[start] & 15)
    guard shortCount == 15 else { return output.view.slice(start, count: 1 + shortCount * unitSize) }
    let width = 1 << Int(output[start + 1] & 15)
    let count = Int(output.view.bigEndian(at: start + 2, width: width))
    return output.view.slice(start, count: 2 + width + count * unitSize)
  }

  /// The value of a written object if it is an integer of up to four bytes, and otherwise nil.
  func smallInteger(_ object: Reference) -> UInt32? {
    let start = Int(offsets[Int(object)])
    guard (0x10...0x12).contains(output[start]) else { return nil }
    let bytes = output.view.slice(start + 1, count: 1 << Int(output[start] & 15))
    return bytes.buffer.reduce(0) { $0 << 8 | UInt32($1) }
  }

  /// Returns a copy that has the same objects under the same references, so that it can be finished while this writer
  /// continues.
  package func duplicate() -> BinaryPlistWriter {
    var copy = BinaryPlistWriter()
    copy.output.truncate(to: 0)
    copy.output.append(output.view)
    copy.offsets.append(offsets, from: 0, count: offsets.count, step: 1)
    copy.containers.append(containers, from: 0, count: containers.count, step: 1)
    return copy
  }

  /// Replaces the members of the given containers. For a dictionary, list all its keys and then all its values.
  package mutating func replaceContents(of replaced: [Reference: [Reference]]) {
    let earlier = exchange(&containers, with: Buffer())
    var position = 0
    while position < earlier.count {
      let count = Int(earlier[position + 1] >> 2)
      if let references = replaced[earlier[position]] {
        enqueue(earlier[position], kind: earlier[position + 1] & 3, references: references)
      } else {
        containers.append(earlier, from: position, count: 2 + count, step: 1)
      }
      position += 2 + count
    }
    // A container that is already in the output is queued again. Its earlier bytes stay, but nothing refers to them.
    for (container, references) in replaced.sorted(by: { $0.key < $1.key }) where offsets[Int(container)] != 0 {
      let marker = output[Int(offsets[Int(container)])]
      offsets[Int(container)] = 0
      enqueue(container, kind: UInt32(marker - 0xA0) >> 4, references: references)
    }
  }

  private mutating func enqueue(_ container: Reference, kind: UInt32, references: [Reference]) {
    containers.append(container)
    containers.append(UInt32(truncatingIfNeeded: references.count) << 2 | kind)
    for reference in references { containers.append(reference) }
  }
}
