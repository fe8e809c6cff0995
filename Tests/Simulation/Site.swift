import ArchiveKit
import StoreWorkload

/// A simulated store, with the layers and the kind of backend that the seed has picked for it.
struct Site {
  let server = SimulatedStore.Server()
  private let scheme: String
  private var layers: String
  private var options = ""

  init(scheme: String, hasAllFeatures: Bool, random: inout SeededGenerator) {
    self.scheme = scheme
    layers = random.pick(["", "", "", "zlib+", "checked+", "encrypted+", "zlib+encrypted+"])
    if layers.contains("zlib"), hasAllFeatures, random.below(2) == 0 { options += "&dictionary=true" }
    #if !Encryption
      layers = layers.replacing("encrypted+", with: "")
    #endif
    if layers.contains("encrypted") { options += "&indexes=exposed" }
    server.isRemote = hasAllFeatures && random.below(5) < 2
  }

  var summary: String { "\(server.isRemote ? "remote " : "")\(layers)\(scheme):\(options)" }

  func url(capacity: Int? = nil, isReadOnly: Bool = false) -> String {
    let url = "\(layers)\(scheme):?readonly=\(isReadOnly)\(options)"
    return capacity.map { "cache+\(url)&capacity=\($0)" } ?? url
  }

  /// Returns `backends` with one more backend, which opens `store` for this site's URL.
  func adding(_ store: any ArchiveStore, to backends: BackendRegistry) -> BackendRegistry {
    backends.adding(Backend(scheme: scheme, summary: "") { _ in store })
  }
}
