import TestSupport
import Testing

@Archivable private final class Team {
  var name = "a\u{1B}[31m\u{202E}"
  var founded = Date(timeIntervalSinceReferenceDate: 0.5)
  var members: [Team] = []
  var attachment = Data()
  weak var parent: Team?
}

@Suite struct DumpTests {
  private func sample() throws -> Data {
    let team = Team()
    let member = Team()
    team.members = [member, member]
    member.parent = team
    member.name = "b"
    let packed = try Child.python(
      "sys.stdout.buffer.write(gzip.compress(sys.stdin.buffer.read()))", input: Archiver().encode([7]))
    team.attachment = packed.data
    return try Archiver().encode(team)
  }

  @Test func jsonKeysStayDistinct() throws {
    let json = try archivectl("dump", "--json", "-", input: Data("{$id = a; $$id = b; id = c;}")).data
    #expect(try JSONDecoder().decode([String: String].self, from: json) == ["$$id": "a", "$$$id": "b", "id": "c"])
  }

  @Test func aDanglingReferenceIsPlaced() throws {
    let text = "{$archiver = a; $top = {}; $objects = ($null, {friends = (x);});}"
    let xml = try String(decoding: PlistValue(data: Data(text)).encoded(as: .xml), as: UTF8.self)
      .replacing("<string>x</string>", with: "<dict><key>CF$UID</key><integer>9</integer></dict>")
    #expect(try archivectl("dump", "-", input: Data(xml)).errors.contains(#"object 1, under "friends", has the UID 9"#))
  }

  @Test func dataIsShownInHexadecimal() throws {
    let plist = try PlistValue.array([.data(Data([0, 0x0F, 0xA0, 0xFF]))]).encoded(as: .binary)
    #expect(try archivectl("dump", "-", input: plist).text.contains("<4 bytes: 000fa0ff>"))
  }

  @Test func tree() throws {
    let expected = #"""
      # a keyed archive in a binary plist
      root: Team #1
        attachment: <a keyed archive in a binary plist, in gzip-compressed data>
          root: NSArray (1 item)
            [0] 7
        founded: NSDate 2001-01-01T00:00:00.500000Z
        members: NSArray (2 items)
          [0] Team #6
            attachment: <0 bytes>
            founded: NSDate 2001-01-01T00:00:00.500000Z
            members: NSArray (0 items)
            name: "b"
            parent: -> #1 (cycle)
          [1] -> #6 (shared)
        name: "a\u001b[31m\u202e"
        parent: nil

      """#
    #expect(try archivectl("dump", "-", input: sample()).text == expected)
  }

  @Test func json() throws {
    let json = try archivectl("dump", "--json", "-", input: sample()).data
    let query = #".root | [."$class", .members[0].name, .members[0].parent."$cycle", .attachment."$nested".root]"#
    #expect(try Child.run("jq", "-c", query, input: json).lines == [#"["Team","b",true,[7]]"#])
  }

  @Test func deepPlistsInsideEachOther() throws {
    let data = try (0..<9).reduce(Data()) { inner, _ in
      try (0..<120).reduce(PlistValue.data(inner)) { value, _ in .array([.array([.array([.array([value])])])]) }
        .encoded(as: .binary)
    }
    #expect(try archivectl("dump", "-", input: data).lines.count == 482)
  }

  @Test func aLongChainStaysReadableForJq() throws {
    let teams = (0..<500).map { _ in Team() }
    for (team, next) in zip(teams, teams.dropFirst()) { team.members = [next] }
    let json = try archivectl("dump", "--json", "-", input: Archiver().encode(teams[0])).data
    #expect(
      try Child.run("jq", #"[.. | objects | select(."$class" == "Team")] | length"#, input: json).lines == ["500"])
  }

  @Test(.enabled(if: Corpus.isPresent, "The corpus is absent"), arguments: try Corpus.files())
  func realFiles(file: Corpus.File) throws {
    #expect(try archivectl("dump", file.path).status == 0)
    let json = try Child([tool, "dump", "--json", file.path]).succeed().data
    #expect(try Child.run("jq", "type", input: json).lines.count == 1)
  }
}
