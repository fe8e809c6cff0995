import StoreSupport

/// Fills an empty store from an export. The store refuses ordinary calls until the export's end has been checked.
package struct Import {
  private let destination: Destination
  private let header: ExportHeader
  private var stream: BlockStream.Reader
  private var blockCount = 0
  private var lastKey: String?

  /// Checks the destination and reads the export's header. `input` returns up to the given number of bytes, and an
  /// empty result only at the end.
  package init(into engine: Engine, from input: @escaping (Int) throws -> Data) throws {
    try engine.checkWritable()
    try engine.require(.records, for: "an import")
    // If this store has moved, throw `moved` now. A handle with `next` then retries on the next store, which only works
    // while nothing has been read from the stream.
    if try engine.sealID() != nil { try engine.checkIsInUse() }
    destination = Destination(engine)
    try destination.checkIsNoCache()
    // A block holds a few megabytes, plus one more value or reserved record that can have the maximum size.
    let maxBlockSize = max(engine.options.limits.maxSize, ArchiveLimits().maxSize) + (16 << 20)
    stream = try BlockStream.Reader(from: input, maxBlockSize: maxBlockSize)
    let firstBlock = try stream.readBlock()
    guard let header = try? JSONDecoder().decode(ExportHeader.self, from: firstBlock) else {
      throw ExportBlock.malformed
    }
    self.header = header
  }

  private var engine: Engine { destination.engine }

  /// Imports all blocks, or resumes an interrupted import. Returns the number of values in the export.
  package mutating func run(progress: ProgressHandler) throws -> Int {
    // Decrypt the first block before any write, so that wrong encryption keys leave the store untouched.
    var block = try readBlock()
    try beginOrResume()
    var recordCount = 0
    var valueCount = 0
    while true {
      try StoreCall.checkCancellation()
      try write(block.changes)
      valueCount += block.changes.valueCount
      recordCount += block.changes.count - block.changes.valueCount
      try progress(
        valueCount > 0 || header.recordCount <= 0
          ? TransferProgress(.values, done: valueCount, of: header.valueCount)
          : TransferProgress(.records, done: recordCount, of: header.recordCount))
      if let catalog = block.catalog {
        try stream.checkIsAtEnd()
        try destination.release(with: catalog)
        return valueCount
      }
      block = try readBlock()
    }
  }

  private mutating func readBlock() throws -> ExportBlock {
    blockCount += 1
    let block = try ExportBlock(decrypting(stream.readBlock()))
    // Require strictly ascending keys. That rules out duplicates, and lets one key record how far an import has come.
    for change in block.changes {
      guard lastKey?.precedesInBytes(change.key) != false else { throw ExportBlock.malformed }
      lastKey = change.key
    }
    return block
  }

  private func decrypting(_ block: Data) throws -> Data {
    guard header.isEncrypted else { return block }
    guard let cipher = engine.layers.cipher else {
      throw ArchiveError(
        .configuration, "the export is encrypted",
        remedy: "Import it into an encrypted+ store that has the key of its source.")
    }
    // Check this here, because with migrate=true the layer would accept a plaintext block.
    guard cipher.keyID(of: block) != nil else { throw ExportBlock.malformed }
    do {
      return try cipher.decode(block, forKey: header.label(ofBlock: blockCount))
    } catch var error as ArchiveError {
      error.message = "a block of the export cannot be decrypted: " + error.message
      throw error
    }
  }

  private func beginOrResume() throws {
    let earlier = try engine.moveState()
    if let earlier, earlier.phase == .importing {
      try destination.checkIsIdle()
      try destination.acquire(id: earlier.id, in: [.importing])
      if earlier.id == header.id, destination.position.lastKey != nil { return }
      // Start afresh. What the earlier import left can be removed, since the store has refused all use meanwhile.
      try destination.empty(ofValuesWhere: destination.hasSurelyWritten)
    } else {
      try Destination.checkIsInNoMove(earlier)
    }
    try destination.claim(id: header.id, in: .importing, replacing: earlier)
    try destination.acquire(id: header.id, in: [.importing])
    // A store without values can still have reserved records, such as a list of indexes.
    try destination.empty()
  }

  /// Writes a block's changes, except those that an earlier run has written.
  private func write(_ changes: [StoreBatch.Change]) throws {
    let writtenUpTo = destination.position.lastKey
    let unwritten = changes.drop { writtenUpTo?.precedesInBytes($0.key) == false }
    guard let last = unwritten.last else { return }
    let translated = try unwritten.map { change in
      guard !ReservedKey.contains(change.key), let data = change.data else { return change }
      let copy = try StoreBatch.Change(
        copying: (change.key, StoredValue(data)), from: [], to: engine.storage.capabilities)
      if let refusal = try engine.refusal(of: copy) { throw refusal }
      return copy
    }
    destination.position.lastKey = last.key
    try destination.write(destination.adopting(translated))
  }
}
