// The generated code for the cases of an enum.
extension Model {
  /// The arguments of `_ArchiveSchema` that list the names of the cases, and the index of the fallback case.
  var caseArguments: [String] {
    let names = cases.enumerated().map {
      $1.condition.choosing($1.names, else: "[\"AK.absent.\($0)\"]", as: "[Swift.String]")
    }
    let fallbacks = cases.enumerated().filter(\.element.isFallback).map {
      $1.condition.choosing("\($0)", else: "nil", as: "Swift.Int?")
    }
    return ["cases: " + names.list] + (fallbacks.isEmpty ? [] : ["fallbacks: " + fallbacks.list])
  }

  var payloadFields: [Field] {
    cases.enumerated().flatMap { index, item in
      item.payload.map { part in
        // A case that holds `Never` is never stored, so use a placeholder type: the real ones need not be archivable.
        let type = item.isImpossible ? "Swift.Bool" : part.type
        let field = "_ArchiveField([\(part.key.quoted)], payload: _Payload.self, ofCase: \(index))"
        return (field, "typealias _Payload = \(type)\n", item.condition)
      }
    }
  }

  /// The body of the initialiser that decodes an enum.
  var caseReads: String {
    let branches = numberedCases.filter { !$0.item.isImpossible }.map { index, item, fields in
      let check = item.availability.map { "guard #available(\($0)) else { throw _reader.unknownCase }\n" }
      return item.condition.guarding("case \(index):\n" + (check ?? "") + read(item, fields: fields))
    }
    return
      "switch try _reader.selectedCase() {\n\(branches.joined(separator: "\n"))\ndefault: throw _reader.unknownCase\n}"
  }

  /// The body of the method that encodes an enum.
  var caseWrites: String {
    let overloaded = overloadedCases.map(\.name)
    var branches = numberedCases.filter { !overloaded.contains($0.item.name) }.map { index, item, fields in
      guard !item.isImpossible else { return item.condition.guarding("case .\(item.name): break") }
      let writes =
        item.isFallback
        ? fields.map { "try _writer.write(unknownCase: value\($0))" }
        : ["try _writer.select(case: \(index))"] + fields.map { "try _writer.write(value\($0), \($0))" }
      let pattern = "case .\(item.name)\(fields.map { "let value\($0)" }.arguments):"
      return item.condition.guarding(([pattern] + writes).joined(separator: "\n"))
    }
    if !overloaded.isEmpty {
      // The same case can be declared several times, in different branches of an `#if`.
      let signatures = numberedCases.filter { overloaded.contains($0.item.name) }.map { index, item, _ in
        item.condition.choosing("(\(item.signature.quoted), \(index))", else: "nil", as: "(Swift.String, Swift.Int)?")
      }
      branches.append("default: try _writer.write(overloadedCase: self, signatures: \(signatures.list))")
    }
    return cases.isEmpty ? "" : "switch self {\n\(branches.joined(separator: "\n"))\n}"
  }

  /// Each case with the positions of its payload among all fields.
  private var numberedCases: [(index: Int, item: Case, fields: Range<Int>)] {
    var next = 0
    return cases.enumerated().map { index, item in
      defer { next += item.payload.count }
      return (index, item, next..<next + item.payload.count)
    }
  }

  /// The code that decodes one case.
  ///
  /// For default values, it builds the case with those arguments left out and extracts them again. Copying the
  /// defaults' expressions would not be safe, since names in them can mean something else in the generated initialiser.
  private func read(_ item: Case, fields: Range<Int>) -> String {
    let values = zip(fields, item.payload).enumerated().map { position, value in
      let canBeLeftOut = value.1.label != nil || item.payload[position...].allSatisfy(\.hasDefault)
      return (
        index: value.0, label: value.1.label.map { "\($0.asArgumentLabel): " } ?? "", type: value.1.type,
        isDefaulted: value.1.hasDefault && canBeLeftOut
      )
    }
    let required = values.filter { !$0.isDefaulted }.map { "\($0.label)_reader.required(\($0.index))" }
    let attempt = required.isEmpty ? "" : "try "
    guard required.count < values.count else { return "self = \(attempt).\(item.name)\(required.arguments)" }
    let all = values.map {
      $0.label + ($0.isDefaulted ? "_reader.has(\($0.index)) ? (_reader.stored(\($0.index)) as \($0.type)) : " : "")
        + "value\($0.index)"
    }
    // The collection only wraps the case in an optional. Without it, the compiler warns that the switch's outcome is
    // known.
    return """
      switch \(attempt)Swift.CollectionOfOne(Self.\(item.name)(\(required.joined(separator: ", ")))).first {
      case .some(.\(item.name)\(fields.map { "let value\($0)" }.arguments)): self = try .\(item.name)\(all.arguments)
      default: throw _reader.unknownCase
      }
      """
  }
}

extension String {
  /// The identifier as an argument label, without backticks where it needs none, since the compiler would warn about
  /// them.
  fileprivate var asArgumentLabel: String {
    let plain = withoutBackticks
    let isWord = plain.allSatisfy { $0.isLetter && $0.isASCII }
    return isWord && plain != "inout" ? plain : self
  }
}
