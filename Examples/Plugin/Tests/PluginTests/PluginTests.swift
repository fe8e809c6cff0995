import ArchiveStoreTesting
import Base64Layer
import OneFileBackend
import Testing

@Test func theBackendKeepsEveryPromise() throws {
  let report = try StoreConformance.run([.oneFile], url: "onefile:{folder}/store", helper: "ConformanceHelper")
  // What the suite could not check is left for tests of your own.
  print(report)
  #expect(report.passed.contains("kills"))
}

@Test func theLayerKeepsEveryPromise() throws {
  try StoreConformance.run(layer: .base64)
}

@Test func theyWorkTogether() throws {
  try StoreConformance.run([.oneFile, .base64], url: "base64+onefile:{folder}/store", helper: "ConformanceHelper")
}
