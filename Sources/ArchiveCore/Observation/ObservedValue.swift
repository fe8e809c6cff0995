import Observation

/// One stored value for a user interface. It follows the store, and setting it saves it.
///
///     let volume = ObservedValue(Preference("volume", default: 0.5), in: archives)
///     volume.value = 0.8
@MainActor @Observable
public final class ObservedValue<Value> {
  /// What the program can have made a new value from.
  private enum Basis {
    case nothing
    /// It has read the default or an earlier value, while the stored one was not known.
    case standIn
    case knownValue
  }

  /// False until the store has answered. Until then ``value`` is the default.
  public private(set) var isLoaded = false
  /// Why the last save failed, or else why the stored value cannot be read. Nil while all is well.
  public var error: (any Error)? { saveError ?? loadError }

  private var current: Value
  private var saveError: (any Error)?
  private var loadError: (any Error)?
  private let states: ArchiveObservation<StoredValue?>
  private let decode: (StoredValue?) throws -> Value
  private let encode: (Value) throws -> StoreBatch.Change
  private let archives: Archives
  private let initial: Value
  @ObservationIgnored private var basis = Basis.nothing
  /// The newest change that has not been started. Earlier ones are dropped.
  @ObservationIgnored private var unsaved: Result<StoreBatch.Change, any Error>?
  @ObservationIgnored private var saver: Task<Void, Never>?
  @ObservationIgnored private var follower: Task<Void, Never>?

  /// The value. A new one shows at once, and gives way to the stored one if it cannot be saved.
  ///
  /// An edit never replaces a stored value that has not been loaded, or cannot be: its save fails with `conflict`.
  public var value: Value {
    get {
      if basis == .nothing { basis = .standIn }
      return current
    }
    set {
      if basis == .nothing { basis = .knownValue }
      current = newValue
      unsaved = Result { try encode(newValue) }
      follower?.cancel()
      saver = saver ?? Task { await saveAll() }
    }
  }

  /// Holds a preference.
  public convenience init(_ preference: Preference<Value>, in archives: Archives) {
    self.init(preference.key, preference.defaultValue, archives) {
      try preference.value(of: $0, in: archives)
    } encode: {
      try preference.change(to: $0, in: archives)
    }
  }

  /// Holds what `load` gives for a key, or else `defaultValue`.
  public convenience init(key: String, default defaultValue: Value, in archives: Archives) {
    self.init(key, defaultValue, archives) {
      try archives.decode(Value.self, from: $0, forKey: key) ?? defaultValue
    } encode: {
      StoreBatch.Change(key: key, data: try archives.encode($0, forKey: key))
    }
  }

  private init(
    _ key: String, _ initial: Value, _ archives: Archives, decode: @escaping (StoredValue?) throws -> Value,
    encode: @escaping (Value) throws -> StoreBatch.Change
  ) {
    self.initial = initial
    current = initial
    states = archives.observation(of: key) { $0 }
    self.decode = decode
    self.encode = encode
    self.archives = archives
    follow()
  }

  deinit { follower?.cancel() }

  /// Waits until the last change is stored, and throws if it is not.
  public func flush() async throws {
    await saver?.value
    if let saveError { throw saveError }
  }

  private func saveAll() async {
    while let change = unsaved.take() {
      do {
        try await save(change.get())
        saveError = nil
      } catch  where error.isSuspension {
        // The edit stays on screen, and is saved once the store is resumed, unless a newer one has replaced it.
        unsaved = unsaved ?? change
        // Nothing cancels this task, so the sleep cannot fail.
        try? await Task.sleep(for: .milliseconds(200))
      } catch {
        saveError = error
      }
    }
    saver = nil
    // Starting afresh rules out a state from before the save.
    follow()
  }

  private func save(_ change: StoreBatch.Change) async throws {
    let condition: WriteCondition? = basis == .standIn ? .absent : nil
    do {
      try await archives.writing(Change(change), if: condition).run()
    } catch var error as ArchiveError where error.kind == .conflict && condition != nil {
      error.message = "the value was edited while the stored one was not loaded, so the stored one was kept"
      error.remedy =
        loadError == nil ? "Wait for isLoaded before editing." : "It cannot be read. To replace it, remove it first."
      throw error
    }
    basis = .knownValue
  }

  private func follow() {
    follower = Task { [weak self, states] in
      repeat {
        do {
          for try await stored in states where !Task.isCancelled { self?.show(stored) }
          return
        } catch {
          self?.loadError = error
          if (error as? ArchiveError)?.kind == .closed { return }
        }
      } while (try? await Task.sleep(for: .seconds(1))) != nil
    }
  }

  private func show(_ stored: StoredValue?) {
    do {
      current = try decode(stored)
      loadError = nil
      isLoaded = true
      basis = .knownValue
    } catch {
      if !isLoaded { current = initial }
      if basis == .knownValue { basis = .nothing }
      loadError = error
    }
  }
}
