/// A thread keeps a writer or a session for its next call only after an archive of up to so many bytes, from which up to
/// so many values were read. That bounds its memory.
var largestReusedArchive: Int { 16 << 10 }
