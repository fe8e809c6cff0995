import Observation

/// An observable stored value for a user interface. It stays up to date with the store, and setting it saves it.
///
///     let volume = ObservedValue(Preference("volume", default: 0.5), in: archives)
///     volume.value = 0.8
@MainActor @Observable
public final class ObservedValue<Value> {
  /// What the app may have based an edit on. This decides whether the edit may overwrite the stored value.
  private enum Basis {
    /// The stored value is not known, and the app has not read `value` in that state.
    case nothing
    /// The app has read the default or an outdated value while the stored one was not known. An edit is saved only if
    /// the key is absent.
    case placeholder
    /// The stored value is known, or the app has set `value` without reading it. An edit is saved unconditionally.
    case knownValue
  }

  /// Whether the stored value has been loaded. Until then, ``value`` starts from the default.
  public private(set) var isLoaded = false
  /// The error of the last save if it failed, or else the error that keeps the stored value from loading, or nil.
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
  /// The latest edit whose save has not started. A newer edit replaces it.
  @ObservationIgnored private var unsaved: Result<StoreBatch.Change, any Error>?
  @ObservationIgnored private var saver: Task<Void, Never>?
  /// Tries `unsaved` again while the store is suspended.
  @ObservationIgnored private var retrier: Task<Void, any Error>?
  @ObservationIgnored private var follower: Task<Void, Never>?

  /// The current value. Setting it encodes the new value at once, and saves it in the background.
  ///
  /// A new value is visible immediately. If saving fails, the stored value comes back and ``error`` says why.
  ///
  /// If you read this property while the stored value is not loaded or cannot be decoded, and then set it, the edit
  /// does not overwrite a stored value: its save fails with `conflict`.
  public var value: Value {
    get {
      if basis == .nothing { basis = .placeholder }
      return current
    }
    set {
      if basis == .nothing { basis = .knownValue }
      current = newValue
      unsaved = Result { try encode(newValue) }
      follower?.cancel()
      startSaving()
    }
  }

  /// Creates an observed value for a preference, and starts loading it in the background.
  public convenience init(_ preference: Preference<Value>, in archives: Archives) {
    self.init(preference.key, preference.defaultValue, archives) {
      try preference.value(of: $0, in: archives)
    } encode: {
      try preference.change(to: $0, in: archives)
    }
  }

  /// Creates an observed value for a key, and starts loading it in the background.
  ///
  /// The value is `defaultValue` while the key has no value and no fallback.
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

  /// Waits until the last value that was set has been saved.
  ///
  /// - Throws: The error of the last save, if it failed. That is one of the errors of `save`, or the `conflict`
  ///   described under ``value``. If it is `suspended`, the edit is kept, and saved once the store is resumed.
  public func flush() async throws {
    startSaving()
    await saver?.value
    let isWaitingForResumption = saver == nil && unsaved != nil
    if isWaitingForResumption { throw ArchiveError.suspendedStore }
    if let saveError { throw saveError }
  }

  private func startSaving() {
    guard unsaved != nil, saver == nil else { return }
    retrier?.cancel()
    saver = Task { await saveAll() }
  }

  private func saveAll() async {
    while let change = unsaved.take() {
      do {
        try await save(change.get())
        saveError = nil
      } catch  where error.isSuspension {
        // The edit stays on screen, and is saved once the store is resumed, unless a newer one has replaced it.
        unsaved = unsaved ?? change
        saver = nil
        retrier = Task {
          try await Task.sleep(for: .milliseconds(200))
          startSaving()
        }
        return
      } catch {
        saveError = error
      }
    }
    saver = nil
    // Start a new observation, so that a state from before the save cannot arrive and undo the edit on screen.
    follow()
  }

  private func save(_ change: StoreBatch.Change) async throws {
    let condition: WriteCondition? = basis == .placeholder ? .absent : nil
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
