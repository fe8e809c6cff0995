/// The result of exporting a store.
public struct ExportReport: Sendable {
  /// The number of values written to the export, including expired ones that were still stored.
  public internal(set) var exportedCount = 0
  /// The names of the files, subfolders and links that other programs keep in the store's folder, which were not
  /// exported.
  public internal(set) var leftBehind: [String] = []

  package init() {}
}

extension Engine {
  /// Writes one state of the store to `output` as an export. If this throws, the stream lacks its last block, so no
  /// import accepts it as complete.
  ///
  /// With `checksValues`, this throws at the first value that fails `checkIsSound` within `limits`.
  package func export(
    to output: @escaping (Data) throws -> Void, limits: ArchiveLimits, checksValues: Bool, progress: ProgressHandler
  )
    throws -> ExportReport
  {
    var report = ExportReport()
    report.leftBehind = try checkCanBeCarried()
    let cipher = layers.cipher
    try storage.withBestState { state in
      var catalog = try catalog(in: state)
      catalog.move = nil
      let header = ExportHeader(
        id: storage.environment.makeIdentifier(), isEncrypted: cipher != nil,
        recordCount: try storage.keepsRecords ? state.count(in: Contents.recordScansOfAnyFormat) : 0,
        valueCount: try state.count(in: KeyScan()))
      var stream = try BlockStream.Writer(to: output)
      try stream.write(JSONEncoder().encode(header))
      var blockCount = 0
      func write(_ block: ExportBlock) throws {
        blockCount += 1
        let plain = try block.encoded()
        try stream.write(cipher?.encode(plain, forKey: header.label(ofBlock: blockCount)) ?? plain)
      }
      let reader = ContentReader(source: self, destination: nil, limits: limits, checksValues: checksValues)
      try reader.readAll(in: state, progress: progress) { reading in
        if let obstacle = reading.obstacles.first { throw obstacle }
        try write(ExportBlock(changes: reading.changes))
        report.exportedCount += reading.changes.valueCount
        report.leftBehind += reading.leftBehind
      }
      try write(ExportBlock(catalog: catalog))
    }
    report.leftBehind.sort()
    return report
  }
}
