/// Records what an `encode(with:)` writes when it passes its coder on to the `encode(with:)` of an `NSArray` or
/// `NSSet`.
///
/// On Linux these collections write their members only to an `NSKeyedArchiver`, which cannot be subclassed, and
/// silently drop them with any other coder. So the method is run a second time with a real `NSKeyedArchiver`, whose
/// delegate replaces each object with a placeholder.
final class CollectionRecorder: NSObject, NSKeyedArchiverDelegate {
  private var objects: [String: Any] = [:]
  private var graph = ArchiveGraph()

  /// Runs `body` with an `NSKeyedArchiver`. Returns nil if no collection wrote its members, and always on Apple's
  /// platforms.
  static func recording(of body: (NSCoder) -> Void) throws -> CollectionRecorder? {
    #if canImport(ObjectiveC)
      return nil
    #else
      let recorder = CollectionRecorder()
      let archiver = NSKeyedArchiver(requiringSecureCoding: false)
      archiver.delegate = recorder
      body(archiver)
      recorder.graph = try ArchiveGraph(data: archiver.encodedData)
      return recorder.graph.top["NS.objects"] == nil ? nil : recorder
    #endif
  }

  /// Pushes the recorded keys and values on the session's stack. Foundation may have left out conditional references,
  /// so the caller supplies them in `conditionals`, by stored key.
  func write(to session: EncodingSession, conditionals: [String: AnyObject]) throws {
    for case (.string(let key), let value) in graph.top.sortedEntries where conditionals[key] == nil {
      session.put(key, try leaf(for: value, in: session))
    }
    for (key, object) in conditionals.sorted(by: { $0.key < $1.key }) {
      session.put(key, try session.conditional(object).leaf)
    }
  }

  private func leaf(for value: PlistValue, in session: EncodingSession) throws -> Leaf {
    switch value {
    case .uid:
      guard case .value(.string(let placeholder)) = try graph.node(value) else { return session.null.leaf }
      return try session.coder.leaf(for: objects[placeholder], in: session)
    case .array(let members):
      let start = session.stack.count
      for member in members { session.stack.append(try leaf(for: member, in: session)) }
      return session.plist.array(popping: &session.stack, from: start)
    default: return try session.copy(value, from: nil)
    }
  }

  func archiver(_ archiver: NSKeyedArchiver, willEncode object: Any) -> Any? {
    let placeholder = "AK.object.\(objects.count)"
    objects[placeholder] = object
    return placeholder
  }

  #if !canImport(ObjectiveC)
    // On Linux the protocol has no optional methods, so these must be present.
    func archiver(_ archiver: NSKeyedArchiver, didEncode object: Any?) {}
    func archiver(_ archiver: NSKeyedArchiver, willReplace object: Any?, withObject newObject: Any?) {}
    func archiverWillFinish(_ archiver: NSKeyedArchiver) {}
    func archiverDidFinish(_ archiver: NSKeyedArchiver) {}
  #endif
}
