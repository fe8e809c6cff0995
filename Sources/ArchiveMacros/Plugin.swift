import SwiftSyntaxMacros

// The entry point of the compiler plugin. The toolchain ships SwiftSyntax without the module SwiftCompilerPlugin, so
// the `#else` branch is a minimal version of the entry point that that module provides.
#if canImport(SwiftCompilerPlugin)
  import SwiftCompilerPlugin

  @main
  struct Plugin: CompilerPlugin {
    let providingMacros: [any Macro.Type] = [ArchivableMacro.self, InteropArchivableMacro.self, MarkerMacro.self]
  }
#else
  @_spi(PluginMessage) import SwiftCompilerPluginMessageHandling

  @main
  struct Plugin: PluginProvider {
    static func main() throws {
      try CompilerPluginMessageListener(connection: StandardIOMessageConnection(), provider: Plugin()).main()
    }

    func resolveMacro(moduleName: String, typeName: String) throws -> any Macro.Type {
      switch typeName {
      case "ArchivableMacro": ArchivableMacro.self
      case "InteropArchivableMacro": InteropArchivableMacro.self
      case "MarkerMacro": MarkerMacro.self
      default: throw MacroExpansionErrorMessage("\(moduleName) has no macro \(typeName)")
      }
    }
  }
#endif
