@_exported import ArchiveCore

#if Encryption
  extension Backend {
    /// The layer `encrypted+`, which encrypts the values of any store with AES-256-GCM, using the keys in a file.
    ///
    /// Name the file in the URL, as in `encrypted+lmdb:///dir?keyfile=/etc/app/keys`. It has one key on each line. The
    /// first key encrypts, and all of them can decrypt. An open store notices changes to the file, so keys can be
    /// rotated while the program runs. The keys under which values are saved are not encrypted.
    ///
    /// Opening the store throws a `configuration` error if the key file is not named, cannot be read or parsed, or
    /// could be changed by every user. A load throws `unknownKey` if the value needs a key that the file lacks,
    /// `corrupt` if the stored bytes were changed, and `unprotected` if they are not encrypted and the URL lacks
    /// `migrate=true`.
    ///
    /// Each stored value grows by 52 bytes. The key file is checked for changes on each commit, and about once a
    /// millisecond while values are being read.
    public static let encrypted = encrypting(["keyfile": "the file of keys, as archivectl keygen prints them; required"]
    ) { settings in
      guard settings.options["keyfile"]?.contains(EncryptionKey.pattern) != true else {
        throw ArchiveError(
          .configuration, "keyfile holds a key, not a path", remedy: "Put the key in a file, and name that.")
      }
      guard let path = try settings.path("keyfile") else {
        throw ArchiveError(.configuration, "no encryption key was given", remedy: "Add keyfile=PATH to the URL.")
      }
      return try KeyRing(file: path)
    }

    /// Returns the layer `encrypted+` with keys that are passed in code, for example from a keychain or secrets
    /// manager.
    ///
    /// It works like the layer that reads a key file, but takes no `keyfile` option. With this layer among the
    /// backends, opening a URL that lacks `encrypted+` throws a `configuration` error, since that store would hold
    /// plaintext. If the configuration has a `next` store, only that store's URL needs the layer, so that an
    /// unencrypted store can be moved into an encrypted one.
    ///
    /// - Parameter keys: The encryption keys. The first encrypts, and all of them can decrypt. If there are none,
    ///   opening a store throws a `configuration` error.
    public static func encrypted(keys: [EncryptionKey]) -> Backend {
      var layer = encrypting([:]) { _ in try KeyRing(keys) }
      layer.isRequired = true
      return layer
    }

    /// Builds the layer from a source of keys and the URL options that this source needs.
    private static func encrypting(
      _ options: [String: String], keys: @escaping @Sendable (StoreSettings) throws -> KeyRing
    ) -> Backend {
      let common = [
        "indexes": "exposed allows indexes, whose values are not encrypted",
        "migrate": "true also reads values that were stored without this layer, until a rewrite",
      ]
      return Backend(
        transform: "encrypted",
        summary: "Encrypts the values of any store: encrypted+lmdb:///dir?keyfile=/etc/app/keys",
        options: options.merging(common) { $1 }
      ) { settings in
        try EncryptionTransform(
          ring: keys(settings), migrates: settings.flag("migrate") ?? false,
          allowsIndexes: settings.choice("indexes", ["exposed": true, "refused": false]) ?? false)
      }
    }
  }
#endif
