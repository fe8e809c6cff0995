/// The largest archive, in bytes, after which a thread keeps its writer or session for reuse. A decoding session must
/// also have read no more than this many values. These limits bound the memory that an idle thread holds.
var largestReusedArchive: Int { 16 << 10 }
