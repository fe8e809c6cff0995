import Observation

/// One stored value for a user interface. It follows the store, and setting it saves it.
///
///     let volume = ObservedValue(Preference("volume", default: 0.5), in: archives)
///     volume.value = 0.8
@MainActor @Observable
public final class ObservedValue<Value> {
  /// False until the store has answered. Until then ``value`` is the default.
  public private(set) var isLoaded = false
  /// Why the last save failed, or else why the stored value cannot be read. Nil while all is well.
  public var error: (any Error)? { saveError ?? loadError }

  private var current: Value
  private var saveError: (any Error)?
  private var loadError: (any Error)?
  private let states: ArchiveObservation<StoredValue?>
  private let decode: (StoredValue?) throws -> Value
  private let saving: (Value) throws -> Call<Void, Void>
  /// The newest change that has not been started. Earlier ones are dropped.
  @ObservationIgnored private var unsaved: Result<Call<Void, Void>, any Error>?
  @ObservationIgnored private var saver: Task<Void, Never>?
  @ObservationIgnored private var follower: Task<Void, Never>?

  /// The value. A new one shows at once, and gives way to the stored one if it cannot be saved.
  public var value: Value {
    get { current }
    set {
      (current, unsaved) = (newValue, Result { try saving(newValue) })
      follower?.cancel()
      saver = saver ?? Task { await saveAll() }
    }
  }

  /// Holds a preference.
  public convenience init(_ preference: Preference<Value>, in archives: Archives) {
    self.init(preference.key, preference.defaultValue, archives) {
      try preference.value(of: $0, in: archives)
    } saving: {
      try archives.setting($0, for: preference)
    }
  }

  /// Holds what `load` gives for a key, or else `defaultValue`.
  public convenience init(key: String, default defaultValue: Value, in archives: Archives) {
    self.init(key, defaultValue, archives) {
      try archives.decode(Value.self, from: $0, forKey: key) ?? defaultValue
    } saving: {
      archives.writing(try archives.encode($0, forKey: key), forKey: key, if: nil)
    }
  }

  private init(
    _ key: String, _ initial: Value, _ archives: Archives, decode: @escaping (StoredValue?) throws -> Value,
    saving: @escaping (Value) throws -> Call<Void, Void>
  ) {
    (current, states, self.decode, self.saving) = (initial, archives.observation(of: key) { $0 }, decode, saving)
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
        try await change.get().run()
        saveError = nil
      } catch {
        saveError = error
      }
    }
    saver = nil
    // Starting afresh rules out a state from before the save.
    follow()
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
      (current, loadError, isLoaded) = (try decode(stored), nil, true)
    } catch {
      loadError = error
    }
  }
}
