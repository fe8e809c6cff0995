import Foundation

/// A growable array with one owner. It checks bounds like `Array`, but skips the uniqueness check on each write.
@usableFromInline
package struct Buffer<Element>: ~Copyable {
  @usableFromInline var base: UnsafeMutablePointer<Element>
  @usableFromInline var capacity = 0
  @usableFromInline var length = 0

  @inlinable
  package init() {
    // This dummy address is never dereferenced while the capacity is zero.
    base = UnsafeMutableRawPointer(bitPattern: 64).unsafelyUnwrapped.assumingMemoryBound(to: Element.self)
  }

  @inlinable
  package init(repeating value: Element, count: Int) {
    self.init()
    append(value, times: count)
  }

  @inlinable
  deinit {
    guard capacity > 0 else { return }
    base.deinitialize(count: length)
    free(base)
  }

  @inlinable package var count: Int { length }

  @inlinable
  package subscript(index: Int) -> Element {
    @inline(__always) unsafeAddress {
      precondition(UInt(bitPattern: index) < UInt(bitPattern: length))
      return UnsafePointer(base + index)
    }
    @inline(__always) unsafeMutableAddress {
      precondition(UInt(bitPattern: index) < UInt(bitPattern: length))
      return base + index
    }
  }

  @inlinable @inline(__always)
  package mutating func reserve(additional: Int) {
    if _slowPath(capacity &- length < additional) { grow(by: additional) }
  }

  @inlinable @inline(never)
  mutating func grow(by additional: Int) {
    // `realloc` moves a large block by remapping its pages, without a copy, so large buffers can grow in small steps.
    let wanted = max(length + additional, capacity < 4 << 20 ? capacity * 2 : capacity + capacity / 8, 16)
    guard let memory = realloc(capacity > 0 ? base : nil, wanted * MemoryLayout<Element>.stride) else {
      fatalError("Out of memory")
    }
    base = memory.bindMemory(to: Element.self, capacity: wanted)
    capacity = wanted
    if wanted * MemoryLayout<Element>.stride >= 2 << 20 {
      preferHugePages(memory, size: wanted * MemoryLayout<Element>.stride)
    }
  }

  @inlinable @inline(__always)
  package mutating func append(_ element: consuming Element) {
    reserve(additional: 1)
    (base + length).initialize(to: element)
    length &+= 1
  }

  @inlinable
  package mutating func append(_ element: Element, times: Int) {
    precondition(times >= 0)
    reserve(additional: times)
    (base + length).initialize(repeating: element, count: times)
    length &+= times
  }

  /// Appends `count` elements of another buffer, taking every `step`th one from `start` on.
  @inlinable @inline(__always)
  mutating func append(_ other: borrowing Buffer, from start: Int, count: Int, step: Int) {
    precondition(start >= 0 && step > 0 && count >= 0 && (count == 0 || start + (count - 1) * step < other.length))
    reserve(additional: count)
    let source = other.base + start
    let target = base + length
    for index in 0..<count { (target + index).initialize(to: source[index &* step]) }
    length &+= count
  }

  @inlinable @inline(__always)
  package mutating func truncate(to count: Int) {
    precondition(count >= 0 && count <= length)
    (base + count).deinitialize(count: length &- count)
    length = count
  }

  /// Removes the elements from `start` on, and returns them as an array.
  @inlinable
  package mutating func takeSuffix(from start: Int) -> [Element] {
    precondition(start >= 0 && start <= length)
    let taken = length - start
    length = start
    let first = base + start
    // Array literals avoid the type metadata lookup that every other way of making an array performs.
    return switch taken {
    case 0: []
    case 1: [first.move()]
    case 2: [first.move(), (first + 1).move()]
    default:
      Array(unsafeUninitializedCapacity: taken) { target, count in
        target.baseAddress?.moveInitialize(from: first, count: taken)
        count = taken
      }
    }
  }
}

/// Asks Linux to back a block of memory with 2 MiB pages, which by default it does only on request.
///
/// Filling fresh memory is ten times as fast with such pages. This is only a hint, so a failure is ignored.
@usableFromInline
func preferHugePages(_ memory: UnsafeMutableRawPointer, size: Int) {
  #if os(Linux)
    // `madvise` needs a range that starts at a page boundary. The range must also include malloc's header, or the
    // mapping would be split in two and `realloc` could not remap it.
    let lead = Int(UInt(bitPattern: memory) % UInt(getpagesize()))
    _ = madvise(memory - lead, lead + size, MADV_HUGEPAGE)
  #endif
}

extension Buffer where Element: BitwiseCopyable {
  /// Appends two elements with one check for room.
  @inlinable @inline(__always)
  package mutating func append(_ first: Element, _ second: Element) {
    reserve(additional: 2)
    (base + length).initialize(to: first)
    (base + length + 1).initialize(to: second)
    length &+= 2
  }

  /// Appends `count` elements whose bytes are all zero, which must be a valid `Element`. Up to eight are cleared with a
  /// fixed number of stores, which avoids a call to `memset`.
  @inlinable @inline(__always)
  package mutating func appendZeros(_ count: Int) {
    precondition(count >= 0)
    reserve(additional: count + 8)
    let end = UnsafeMutableRawPointer(base + length)
    end.initializeMemory(as: UInt8.self, repeating: 0, count: 8 * MemoryLayout<Element>.stride)
    if _slowPath(count > 8) {
      end.initializeMemory(as: UInt8.self, repeating: 0, count: count &* MemoryLayout<Element>.stride)
    }
    length &+= count
  }

  @inlinable @inline(__always)
  package mutating func replaceAll(with other: borrowing Buffer) {
    length = 0
    guard other.length > 0 else { return }
    reserve(additional: other.length)
    UnsafeMutableRawPointer(base).copyMemory(from: other.base, byteCount: other.length &* MemoryLayout<Element>.stride)
    length = other.length
  }
}

extension Array {
  /// Creates an array of `count` elements by calling `element` with each index. Unlike `append`, this does not look up
  /// type metadata for each element in unspecialised generic code.
  @inlinable @inline(__always)
  package init(count: Int, making element: (Int) throws -> Element) rethrows {
    // With a capacity of zero, the initialiser below writes to the storage that all empty arrays share, which would be
    // a data race.
    guard count > 0 else {
      self.init()
      return
    }
    try self.init(unsafeUninitializedCapacity: count) { target, done in
      guard let base = target.baseAddress else { return }
      while done < count {
        (base + done).initialize(to: try element(done))
        done &+= 1
      }
    }
  }
}

extension Buffer where Element == UInt8 {
  /// A view of the contents, valid until the buffer next changes.
  @inlinable package var view: ByteView { ByteView(base, count: length) }

  @inlinable @inline(__always)
  package mutating func append(_ bytes: ByteView) {
    reserve(additional: bytes.count)
    UnsafeMutableRawPointer(base + length).copyMemory(from: bytes.base, byteCount: bytes.count)
    length &+= bytes.count
  }

  mutating func append(literal: StaticString) { append(ByteView(literal)) }

  mutating func append(text: String) { ByteView.lending(text) { append($0) } }

  mutating func append(scalar: Unicode.Scalar) { UTF8.encode(scalar) { append($0) } }

  /// Stores two words as 16 little-endian bytes, and keeps the first `count` of those bytes.
  ///
  /// The returned view covers the earlier contents and all 16 bytes, so the caller can load whole words near the end.
  @inline(__always)
  mutating func append(words first: UInt64, _ second: UInt64, keeping count: Int) -> ByteView {
    precondition(UInt(bitPattern: count) <= 16)
    reserve(additional: 16)
    let end = UnsafeMutableRawPointer(base + length)
    end.storeBytes(of: first.littleEndian, as: UInt64.self)
    end.storeBytes(of: second.littleEndian, toByteOffset: 8, as: UInt64.self)
    let view = ByteView(base, count: length &+ 16)
    length &+= count
    return view
  }

  /// Appends the low `width` bytes of `value`, the most significant first.
  @inlinable @inline(__always)
  package mutating func appendBigEndian(_ value: UInt64, width: Int) {
    precondition(width >= 1 && width <= 8)
    reserve(additional: 8)
    let aligned = value &<< UInt64(truncatingIfNeeded: 64 &- 8 &* width)
    UnsafeMutableRawPointer(base + length).storeBytes(of: aligned.bigEndian, as: UInt64.self)
    length &+= width
  }

  /// Passes `fill` room for `size` more bytes, and appends as many as `fill` says that it wrote.
  package mutating func append(upTo size: Int, filledBy fill: (UnsafeMutablePointer<UInt8>) throws -> Int) rethrows {
    reserve(additional: size)
    let written = try fill(base + length)
    precondition(written >= 0 && written <= size)
    length += written
  }

  /// Returns the contents as `Data` and leaves the buffer empty. Above 4 KiB the memory is handed over without a copy.
  package mutating func takeData() -> Data {
    defer { length = 0 }
    guard length > 4096 else { return view.data }
    // glibc keeps a large block for reuse only if one of that size has been freed before. So a nearly full block is not
    // shrunk: the next archive of the same size would get fresh pages, which costs a fifth of its encoding time.
    let isNearlyFull = length >= capacity - capacity / 4
    guard let memory = isNearlyFull ? UnsafeMutableRawPointer(base) : realloc(base, length) else { return view.data }
    capacity = 0
    return Data(bytesNoCopy: memory, count: length, deallocator: .free)
  }
}
