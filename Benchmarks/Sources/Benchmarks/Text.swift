import ArchiveKit

@Archivable private struct Post: Codable, Equatable { var body: String }

private struct PlainPost: Codable, Equatable { var body: String }

@Archivable private struct Comment { var number = 0 }

private let languages: KeyValuePairs = [
  "French": "L’été dernier nous sommes allés à la mer où les élèves ont passé des journées très agréables.",
  "Russian": "Вчера мы долго гуляли по старому городу а потом пили чай и говорили о новых книгах.",
  "Japanese": "今日は 天気が よいので、 公園まで 散歩を して、 友だちと 3時に コーヒーを 飲みます。",
  "Emoji": "See you at eight 🎉 and please bring the cake 🎂🎂 for all of us 👍🏽",
]

/// Returns about 2 KB of text made of a sentence's words. Their order is random, so that no short pattern repeats.
private func prose(from sentence: String) -> String {
  let words = sentence.split(separator: " ")
  let separator = sentence.hasSuffix("。") ? "" : " "
  var state: UInt64 = 1
  var text = ""
  while text.utf8.count < 2000 {
    state = state &* 6_364_136_223_846_793_005 &+ 1_442_695_040_888_963_407
    text += words[Int(state >> 33) % words.count] + separator
  }
  return text
}

func measureText() throws {
  Table.start("2 KB of text")
  for (language, sentence) in languages {
    try measureRecord("\(language), `@Archivable`", Post(body: prose(from: sentence)), atLeast: 1)
    try measureRecord("\(language), `Codable`", PlainPost(body: prose(from: sentence)), atLeast: 1)
  }
}

/// Measures how the coding of styled text scales. Each run has its own attribute object, and those differ in only one
/// field.
func measureStyledText() throws {
  Table.start("Ten times the runs of a styled text", columns: "Case | 10,000 runs | 1,000 | Ratio | Target")
  let texts = try [10_000, 1000].map { count in
    let runs = try (0..<count).map { number in
      var run = ArchivedText.Run("café ")
      run.otherAttributes["Comment"] = try ArchivedValue(Comment(number: number))
      return run
    }
    return ArchivedText(runs: runs)
  }
  try measureGrowth(of: "`ArchivedText`", texts)
  try measureGrowth(
    of: "`NSAttributedString`",
    texts.map { try Unarchiver().decode(NSAttributedString.self, from: Archiver().encode($0)) })
}

/// Compares the coding times of two texts: `values` has the large one first, and then the small one.
private func measureGrowth<Text>(of name: String, _ values: [Text]) throws {
  let archives = try values.map(Archiver().encode)
  check(try Unarchiver().decode(ArchivedText.self, from: archives[0]).runs.count == 10_000)
  let encoding = try race({ _ = try Archiver().encode(values[0]) }, { _ = try Archiver().encode(values[1]) })
  Table.cost("\(name), encode", encoding[0], over: "", encoding[1], atMost: 14)
  let decoding = try race(
    { _ = try Unarchiver().decode(Text.self, from: archives[0]) },
    { _ = try Unarchiver().decode(Text.self, from: archives[1]) })
  Table.cost("\(name), decode", decoding[0], over: "", decoding[1], atMost: 14)
}
