import TestSupport
import Testing

@Suite struct ConfigurationTests {
  @Test(arguments: [
    ("redis://x", "Valid schemes: cache, checked, defaults, documents"),
    ("lmdb:x?levle=1", "Valid options: create, durability"),
    ("zlib:x?level=10", "from 0 to 9"), ("file:x?format=json", "binary, xml"), ("file://host/x", "names a host"),
    ("lmdb+file:x", "only a layer"), ("defaults:a/b", "without slashes"), ("", "empty"),
    ("file:x?readonly", "name=value"),
  ])
  func mistakesAreExplained(url: String, hint: String) {
    let error = failure { try Archives(url: url) }
    #expect(error?.kind == .configuration && error?.description.contains(hint) == true, "\(error as Any)")
  }

  @Test func postgresNeedsItsTrait() {
    let error = failure { try Archives(url: "postgres://user:secret@host/db", backends: [.file]) }
    #expect(error?.remedy?.contains("trait Postgres") == true && error?.description.contains("secret") == false)
  }

  @Test(arguments: [
    "host=db password=secret", "postgres://u:a/b?secret=x@db/app", "postgres://db?user=me@x&password=secret",
  ])
  func aMistypedURLIsNotQuoted(url: String) throws {
    let error = try #require(
      failure {
        try Archives(
          url: url, backends: .standard.adding(Backend(scheme: "postgres", summary: "") { _ in MemoryStore() }))
      })
    #expect(error.kind == .configuration && !error.description.contains("secret"))
    #expect(
      failure { try StoreConfiguration(contentsOfFile: "postgres://u:secret@db") }?.description.contains("secret")
        == false)
  }

  @Test func pathsMayBeBareOrEscaped() throws {
    let scratch = try Scratch()
    try Archives(url: scratch["a 100%?"]).save(1, forKey: "n")
    #expect(try Archives(url: "file://\(scratch.path)/a%20100%25%3F").keys() == ["n"])
  }

  @Test(arguments: [
    #"{"url": "zlib+memory:", "options": {"level": 1, "readonly": true}}"#,
    "\u{FEFF}// mine\r\n{\"url\": \"zlib+memory:\", \"options\": {\"level\": \"1\", \"readonly\": true,},}",
    "<plist><dict><key>url</key><string>zlib+memory:</string><key>options</key><dict><key>level</key><integer>1</integer>"
      + "<key>readonly</key><true/></dict></dict></plist>",
    "/* a = b */ {options: {level: 1, readonly: true}, url: 'zlib+memory:'}",
    #"// note: mine\#n{ url = "zlib+memory:"; options = { level = 1; readonly = YES; }; }"#,
  ])
  func files(text: String) throws {
    let configuration = try StoreConfiguration(contentsOfFile: Scratch().write(Data(text), to: "store"))
    #expect(configuration.url == "zlib+memory:" && configuration.options["level"] == "1")
    #expect(failure { try Archives(configuration: configuration).save(1, forKey: "n") }?.kind == .readOnly)
  }

  @Test(arguments: [
    (#"{"uri": "secret"}"#, "Valid keys"), ("{\"url\": \"secret\"\n\"a\"}", "JSON is not valid"),
    (#"{"url": 1}"#, "wrong type"),
  ])
  func badFiles(text: String, hint: String) throws {
    let error = try #require(
      failure { try StoreConfiguration(contentsOfFile: Scratch().write(Data(text), to: "store")) })
    #expect(error.kind == .configuration && error.description.contains(hint) && !error.description.contains("secret"))
  }

  @Test(arguments: ["postgres://app:secret@db/app", "postgres://db/app?password=secret", "lmdb:data"])
  func printingShowsNoPassword(url: String) {
    let configuration = StoreConfiguration(url: url, options: ["password": "secret", "readonly": "true"])
    var dumped = ""
    dump(configuration, to: &dumped)
    #expect(!(dumped + String(reflecting: configuration)).contains("secret"))
    #expect("\(configuration)" == (url == "lmdb:data" ? url : "postgres:…") + ", password: …, readonly: true")
  }

  @Test func aBackendFromElsewhereRegistersInOneLine() throws {
    let shared = MemoryStore()
    let backends = BackendRegistry.standard.adding(Backend(scheme: "mine", summary: "") { _ in shared })
    try Archives(url: "zlib+mine:", backends: backends).save(1, forKey: "n")
    #expect(shared.read("n").map { DataFormat(detecting: $0.data) } == .zlib)
  }
}
