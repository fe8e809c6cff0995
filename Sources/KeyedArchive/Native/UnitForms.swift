extension NativeClass {
  static let units = [measurement, unit, linear] + dimensions.map { dimension($0) }

  private static let dimensions: [Dimension.Type] = [
    Dimension.self, UnitAcceleration.self, UnitAngle.self, UnitArea.self, UnitConcentrationMass.self,
    UnitDispersion.self, UnitDuration.self, UnitElectricCharge.self, UnitElectricCurrent.self,
    UnitElectricPotentialDifference.self, UnitElectricResistance.self, UnitEnergy.self, UnitFrequency.self,
    UnitFuelEfficiency.self, UnitIlluminance.self, UnitInformationStorage.self, UnitLength.self, UnitMass.self,
    UnitPower.self, UnitPressure.self, UnitSpeed.self, UnitTemperature.self, UnitVolume.self,
  ]

  private static let measurement = NativeClass(["NSMeasurement"], twin: Measurement<Unit>.self) { fields in
    try NSMeasurement(doubleValue: fields.required("NS.value"), unit: fields.required("NS.unit"))
  } write: { measurement, sink in
    try sink.put("NS.value", measurement.doubleValue)
    try sink.put("NS.unit", measurement.unit)
  }

  private static let unit = NativeClass(["NSUnit"], otherNames: ["Unit"]) { fields in
    try Unit(symbol: fields.required("NS.symbol"))
  } write: {
    try $1.put("NS.symbol", $0.symbol)
  }

  private static let linear = NativeClass(
    ["NSUnitConverterLinear", "NSUnitConverter"], otherNames: ["UnitConverterLinear"]
  ) { fields in
    try UnitConverterLinear(
      coefficient: fields.required("NS.coefficient"), constant: fields.optional("NS.constant") ?? 0)
  } write: { converter, sink in
    try sink.put("NS.coefficient", converter.coefficient)
    try sink.put("NS.constant", converter.constant)
  }

  private static func dimension(_ type: Dimension.Type) -> NativeClass {
    // On Linux the unit classes have no "NS" prefix. Write Apple's name, and accept both.
    let name = "\(type)".hasPrefix("NS") ? String("\(type)".dropFirst(2)) : "\(type)"
    let ancestry = ["NS" + name] + (type == Dimension.self ? [] : ["NSDimension"]) + ["NSUnit"]
    var native = NativeClass(ancestry, otherNames: [name]) { fields in
      guard let converter = try fields.read("NS.converter", { try converter(StoredFields($0, in: fields.session)) })
      else { throw fields.invalid("NS.converter", "is missing") }
      return type.init(symbol: try fields.required("NS.symbol"), converter: converter)
    } write: { unit, sink in
      try sink.put("NS.symbol", unit.symbol)
      if let linear = unit.converter as? UnitConverterLinear {
        try sink.put("NS.converter", linear)
        return
      }
      guard reciprocals.contains(where: { Swift.type(of: $0) == Swift.type(of: unit.converter) }) else {
        throw ArchiveError(.unsupported, "the unit has a converter of its own", remedy: "Convert to a standard unit.")
      }
      let converter = try sink.session.object(ancestry: ["NSUnitConverterReciprocal", "NSUnitConverter"]) {
        try $0.put("NS.reciprocalValue", unit.converter.baseUnitValue(fromValue: 1))
      }
      sink.session.put("NS.converter", converter.leaf)
    }
    native.type = type
    return native
  }

  /// The reciprocal converters of the standard units. Foundation has no public way to create one, so these are reused.
  private static let reciprocals = [
    UnitFuelEfficiency.litersPer100Kilometers, .milesPerGallon, .milesPerImperialGallon,
  ]
  .map(\.converter).filter { !($0 is UnitConverterLinear) }

  private static func converter(_ fields: StoredFields) throws -> UnitConverter {
    guard let value: Double = try fields.optional("NS.reciprocalValue") ?? fields.optional("NS.reciprocal") else {
      return try PlanCache.plan(for: UnitConverterLinear.self).decode(fields.node, from: fields.session)
    }
    guard let known = reciprocals.first(where: { abs($0.baseUnitValue(fromValue: 1) - value) < 0.01 }) else {
      throw ArchiveError(.unsupported, "the unit has a reciprocal converter that Foundation cannot make")
    }
    return known
  }
}

extension Measurement: BuiltInArchiving {}

extension Measurement: TwinValue {
  init(_ object: NSMeasurement) throws {
    guard let unit = object.unit as? UnitType else {
      throw ArchiveError(.typeMismatch, "expected a \(UnitType.self), found a \(type(of: object.unit))")
    }
    self.init(value: object.doubleValue, unit: unit)
  }

  var object: NSMeasurement { NSMeasurement(doubleValue: value, unit: unit) }

  var hasCodableForm: Bool { (unit as? Dimension).map { $0.converter is UnitConverterLinear } ?? true }
}
