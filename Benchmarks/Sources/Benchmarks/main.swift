// Usage: Benchmarks [GROUP...]. Run it through `make bench`, which starts the server and makes the scratch folder.
import ArchiveKit

let environment = ProcessInfo.processInfo.environment
guard let folder = environment["XDG_CONFIG_HOME"], let postgres = environment["BENCH_POSTGRES_URL"],
  let pooled = environment["BENCH_PGBOUNCER_URL"]
else {
  print("Run make bench.")
  exit(2)
}
if CommandLine.arguments.dropFirst().first == Echo.flag { try Echo.serve(Array(CommandLine.arguments.dropFirst(2))) }
if CommandLine.arguments.dropFirst().first == OrderWriter.flag {
  try OrderWriter.serve(Array(CommandLine.arguments.dropFirst(2)))
}
let workload = try Workload(folder: folder)
let groups: KeyValuePairs<String, () throws -> Void> = [
  "coding": { try measureCoding(count: 10_000) },
  "one": { try measureCoding(count: 1) },
  "many": { try measureCoding(count: 100_000) },
  "record": {
    Table.start("One record of many kinds of values")
    try measureRecord("An invoice", Invoice(id: UUID()))
  },
  "text": measureText,
  "styled": measureStyledText,
  "scaling": measureScaling,
  "graphs": measureGraphs,
  "parsing": measureParsing,
  "lmdb": workload.measureLMDB,
  "sqlite": workload.measureSQLite,
  "files": workload.measureFiles,
  "zlib": workload.measureZlib,
  "postgres": { try workload.measurePostgres(url: postgres) },
  "service": { try measureService(postgres: postgres, pooled: pooled) },
  "scans": { try workload.measureScans(postgres: postgres) },
  "keys": { try workload.measureManyKeys(postgres: postgres) },
  "indexes": workload.measureIndexes,
  "orders": workload.measureOrders,
  "queries": workload.measureQueries,
  "growth": workload.measureGrowth,
  "observers": { try workload.measureObservers(postgres: postgres) },
  "cache": workload.measureCache,
  "protection": workload.measureProtection,
  "moving": { try measureMoves(in: folder, postgres: postgres) },
  "backends": { try workload.compareBackends(postgres: postgres) },
]
let wanted = CommandLine.arguments.dropFirst()
guard wanted.allSatisfy(groups.map(\.key).contains) else {
  print("The groups are: \(groups.map(\.key).joined(separator: " "))")
  exit(2)
}
for (name, measure) in groups where wanted.isEmpty || wanted.contains(name) { try measure() }
