import Foundation

/// Compiles Swift source against the built `KeyedArchive`, with warnings as errors.
package enum Compiler {
  package static let plugin = ["-load-plugin-executable", Child.product("ArchiveMacros-tool") + "#ArchiveMacros"]

  package static func compile(_ source: String, in scratch: Scratch, flags: [String]) throws -> Child.Outcome {
    let file = try scratch.write(Data(("import KeyedArchive\n" + source).utf8), to: "main.swift")
    let options = ["-swift-version", "6", "-warnings-as-errors", "-diagnostic-style", "llvm"]
    return try Child(["swiftc", file, "-I", Child.product("Modules")] + options + plugin + flags).wait()
  }

  package static func run(_ source: String, flags: [String] = []) throws -> Child.Outcome {
    let scratch = try Scratch()
    let objects = try ["Plist", "KeyedArchive"].flatMap { module in
      let folder = Child.product(module + ".build")
      return try FileManager.default.contentsOfDirectory(atPath: folder).filter { name in
        // A source file that was removed leaves its object behind.
        try name.hasSuffix(".swift.o")
          && String(contentsOfFile: folder + "/sources", encoding: .utf8).contains("/" + name.dropLast(2))
      }.map { folder + "/" + $0 }
    }
    let built = try compile(source, in: scratch, flags: flags + objects + ["-o", scratch["program"]])
    return try built.status == 0 ? Child([scratch["program"]]).wait() : built
  }
}
