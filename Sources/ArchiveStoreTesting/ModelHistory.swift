import StoreSupport

/// Keeps a sample archive of each version of a model, and checks that all of them still load.
public enum ModelHistory {
  /// Records a sample of the model's current version if there is none, and checks that every recorded version loads.
  ///
  /// Call this from a test, and commit the files that it writes. An existing recording is never overwritten.
  ///
  /// - Parameters:
  ///   - sample: A value with every property set.
  ///   - directory: Where the recordings are kept, under names such as `Contact-v2.plist`. It is created if needed.
  ///   - unarchiver: The unarchiver that the app uses, so that the same trusted classes and limits apply.
  /// - Returns: The value that each recording loads as, keyed by file name without the extension, for further checks.
  /// - Throws: A ``TestFailure`` if a recording does not load, if the model ignores a property in the recording of its
  ///   current version, or if a property could not be archived once it holds a value. Errors from encoding `sample`,
  ///   from writing its file and from listing `directory` pass through unchanged.
  /// - Complexity: Reads and decodes every recording of the model, and writes at most one file.
  @discardableResult
  public static func check<Model>(_ sample: Model, in directory: String, unarchiver: Unarchiver = Unarchiver()) throws
    -> [String: Model]
  {
    let archiver = Archiver(format: .xml, trusting: unarchiver.trustedClasses, limits: unarchiver.limits)
    let outline = ModelOutline(Model.self)
    let prefix = outline.name.map { $0.isLetter || $0.isNumber ? String($0) : "_" }.joined() + "-v"
    let current = prefix + outline.version + ".plist"
    if try FileStatus(of: directory + "/" + current) == nil {
      try Files.makeDirectory(directory)
      try archiver.encode(sample).write(to: URL(filePath: directory + "/" + current), options: .atomic)
    }
    var loaded: [String: Model] = [:]
    var problems: [String] = outline.dormantProblems
    for file in try Files.names(in: directory).sorted() where file.hasPrefix(prefix) && file.hasSuffix(".plist") {
      do {
        let data = try OpenFile(existing: directory + "/" + file).drain(limits: unarchiver.limits)
        let model = try unarchiver.decode(Model.self, from: data)
        loaded[String(file.dropLast(".plist".count))] = model
        guard file == current else { continue }
        // A renamed property with a default loads without an error, and without its value.
        let lost = try unreadProperties(in: data, of: outline)
        guard !lost.isEmpty else { continue }
        let names = lost.joined(separator: ", ")
        problems.append("\(file): \(names) would no longer be read. Give a former name, or raise the version.")
      } catch {
        problems.append("\(file): \(error)")
      }
    }
    guard problems.isEmpty else { throw TestFailure(problems: problems) }
    return loaded
  }

  /// Returns the fields of an archive that the model ignores when it loads, each as `Class.field`.
  private static func unreadProperties(in data: Data, of outline: ModelOutline) throws -> [String] {
    let graph = try ArchiveGraph(data: data)
    let unread = try graph.objectIDs.flatMap { id -> [String] in
      guard case .object(let object) = try graph.node(.uid(id)) else { return [] }
      return object.fields.keys.compactMap(\.string).filter { outline.ignores($0, ofClass: object.className) }
        .map { "\(object.className).\($0)" }
    }
    return Set(unread).sorted()
  }
}
