import TestSupport
import Testing

/// Type-checks the macro's output under the rules of Objective-C, against stubs of Foundation and of our own types.
@Suite(.enabled(if: Machine.isLinux, "The stubs would clash with Apple's Foundation")) struct InteropTests {
  private static let header = """
    @protocol NSObject
    @end
    __attribute__((objc_root_class))
    @interface NSObject <NSObject>
    - (nonnull instancetype)init __attribute__((objc_designated_initializer));
    @end
    @interface NSCoder : NSObject
    - (nullable id)decodeObjectOfClass:(nonnull Class)type forKey:(nonnull id)key
      __attribute__((availability(swift, unavailable)));
    @end
    @protocol NSCoding
    - (void)encodeWithCoder:(nonnull NSCoder *)coder;
    - (nullable instancetype)initWithCoder:(nonnull NSCoder *)coder;
    @end
    @protocol NSSecureCoding <NSCoding>
    @property (class, readonly) _Bool supportsSecureCoding;
    @end
    """

  private static let stubs = """
    import Foundation
    extension NSCoder { func failWithError(_ error: any Error) {} }
    public struct ArchiveRecord {}
    struct TypeNames { init(of: Any.Type, name: String?, formerNames: [String]) {} }
    public struct _FieldWriter { var above: Self { self } }
    public struct _FieldReader {}
    struct _ForeignRecord {
      let reader = _FieldReader()
      init(_ coder: NSCoder, for type: any Archivable.Type) throws {}
      func finish(_ object: AnyObject) throws {}
      static func encode(_ object: some Archivable & AnyObject, with coder: NSCoder) {}
    }
    """

  private func problems(in source: String) throws -> String {
    let scratch = try Scratch()
    try scratch.write(Data(Self.header.utf8), to: "Foundation.h")
    try scratch.write(Data(#"module Foundation { header "Foundation.h" }"#.utf8), to: "module.modulemap")
    let ours = try ["Macros", "Archivable", "ArchiveField"].map {
      try String(contentsOfFile: repository + "/Sources/KeyedArchive/Model/\($0).swift", encoding: .utf8)
    }
    let file = try scratch.write(Data(([Self.stubs, source] + ours).joined(separator: "\n").utf8), to: "main.swift")
    let options = ["-typecheck", "-swift-version", "6", "-Xfrontend", "-enable-objc-interop", "-I", scratch.path]
    return try Child(["swiftc", file] + options + Compiler.plugin).wait().errors
  }

  @Test func nestedPrivateAndGenericClassesCompile() throws {
    let source = """
      enum Outer { @Archivable class Nested: NSObject {} }
      @Archivable final class Below: Outer.Nested {}
      @Archivable private class Hidden: NSObject {}
      @Archivable class Generic<Value>: NSObject {}
      @Archivable class Plain {}
      @Archivable class Listed: NSObject, NSSecureCoding {}
      @Archivable class Heir: Listed { override init() { super.init() } }
      @Archivable class Late: Outer.Nested, NSSecureCoding { override init() { super.init() } }
      class Coder: NSCoder {
        @objc(decodeObjectOfClass:forKey:) func decodeObject(ofClass type: AnyClass, forKey key: Any) -> Any? { nil }
      }
      """
    #expect(try problems(in: source) == "")
  }

  @Test func theRulesAreInForce() throws {
    let source = "enum Outer { @Archivable class Nested: NSObject, NSSecureCoding {} }"
    #expect(try problems(in: source).contains("unstable name"))
  }
}
