// Thumbnails in a cache of one megabyte. Each expires after an hour, and the least recently used are evicted first.
import LMDBBackend

let url = CommandLine.arguments.dropFirst().first ?? "cache+lmdb:thumbnails-example?capacity=1000000&durability=relaxed"
let archives = try Archives(url: url, backends: [.lmdb, .cache])
let thumbnails = archives.collection("thumbnails", of: Data.self)

var rendered: [String] = []
@MainActor func thumbnail(of photo: String) throws -> Data {
  if let known = try thumbnails.load(forKey: photo) { return known }
  let image = Data(count: 20_000)
  rendered.append(photo)
  try thumbnails.save(image, forKey: photo, expiresIn: .seconds(3600))
  return image
}

for number in 0..<500 { _ = try [thumbnail(of: "cover"), thumbnail(of: "photo \(number)")] }

let size = try archives.keys().reduce(0) { try $0 + (archives.loadData(forKey: $1)?.count ?? 0) }
print(
  "The cover was rendered \(rendered.count { $0 == "cover" }) time; \(try thumbnails.count()) thumbnails take \(size) bytes"
)
