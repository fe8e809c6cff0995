import Foundation

/// Tells the developer on standard error about a likely mistake that is no reason for a call to fail.
package func printWarning(_ text: String) {
  // For the same reason, a warning that cannot be written is dropped.
  try? FileHandle.standardError.write(contentsOf: Data("ArchiveKit: warning: \(text)\n".utf8))
}
