extension Expiry {
  /// Damage can move a deadline into the past. Its value is then in no listing, so only the records can show that.
  func verify(in inspection: Inspection) throws {
    guard inspection.engine.storage.keepsRecords else { return }
    var cursor = Cursor(Self.byKey.all)
    while let records = try cursor.next(in: inspection.state) {
      var timed: [(key: String, time: Int64)] = []
      for record in records {
        let key = Self.byKey.key(of: record.key)
        if let time = try inspection.value(of: record)?.data.number() {
          timed.append((key, time))
        } else if record.isReadable {
          inspection.damaged.append(Self.damagedDeadline(ofKey: key))
        }
      }
      let scheduled = try inspection.state.readEach(timed.map { Self.byTime[$1, $0] })
      for ((key, _), record) in zip(timed, scheduled) where record.soundValue == nil {
        inspection.damaged.append(
          ArchiveError(.corrupt, "the value's deadline is not scheduled", remedy: "Save the key again.", key: key))
      }
    }
  }

  func beginCopy(from source: Inspection, to destination: Engine?) throws { try verify(in: source) }

  func annotate(_ copies: inout [Change], of entries: [StoredEntry], from source: Inspection) throws {
    guard source.engine.storage.mayHoldRecords else { return }
    var damaged: [String: Int] = [:]
    for (position, record) in try source.state.readEach(entries.map { Self.byKey[$0.key] }).enumerated() {
      if let time = record.soundValue?.data.number() {
        copies[position].notes.append(Deadline.at(time))
      } else if !record.isReadable || record.soundValue != nil {
        damaged[entries[position].key] = position
      }
    }
    // The names of the other records hold each deadline too, so damage need not make a value last for ever.
    var cursor = Cursor(Self.byTime.all)
    while !damaged.isEmpty, let records = try cursor.nextKeys(in: source.state) {
      for (time, key) in records.map(Self.byTime.timeAndKey) {
        if let position = damaged.removeValue(forKey: key) { copies[position].notes.append(Deadline.at(max(time, 0))) }
      }
    }
  }

  func keys(outdatedBy copies: [Change], in state: any StoreSnapshot) throws -> [String] {
    let records = try state.readEach(copies.map { Self.byKey[$0.key] })
    return zip(copies, records).filter { $0.note(Deadline.self)?.time != $1.soundValue?.data.number() }.map(\.0.key)
  }
}
