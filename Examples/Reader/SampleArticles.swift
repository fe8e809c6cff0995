import Foundation

extension Article {
  /// Returns made-up articles in place of a download. They are published a minute apart, and the last one now.
  static func samples(count: Int) -> [Article] {
    let feeds = ["Cooking", "Science", "Sport", "Travel"]
    let openings = ["A guide to", "Second thoughts on", "The history of", "A morning in", "What is new in"]
    let places = ["Zürich", "São Paulo", "Kraków", "東京の下町", "the Alps", "Reykjavík", "Nairobi"]
    let now = Date()
    return (0..<count).map { number in
      Article(
        feed: feeds[number % feeds.count],
        title: "\(openings[number % openings.count]) \(places[number % places.count]), part \(number + 1)",
        published: now - 60 * Double(count - 1 - number))
    }
  }
}
