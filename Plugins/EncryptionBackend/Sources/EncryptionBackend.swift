@_exported import ArchiveCore

#if Encryption
  extension Backend {
    /// `encrypted+lmdb:///dir?keyfile=/etc/app/keys`: encrypts the values of any store with the keys in a file.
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

    /// The same layer, with keys from a keychain or a secrets manager. The first encrypts, and all decrypt.
    ///
    /// With this layer among the backends, a URL that lacks `encrypted+` is refused, since it would store plaintext.
    /// With `next`, that goes for the next store, so that a plain one can be moved into it.
    public static func encrypted(keys: [EncryptionKey]) -> Backend {
      var layer = encrypting([:]) { _ in try KeyRing(keys) }
      layer.isRequired = true
      return layer
    }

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
