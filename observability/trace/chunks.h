// Writing and reading a trace file's chunks. Each struct's fields are in the
// order in which the file holds them.

#ifndef WEFT_OBSERVABILITY_TRACE_CHUNKS_H_
#define WEFT_OBSERVABILITY_TRACE_CHUNKS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "observability/trace/format.h"
#include "observability/trace/wire.h"

namespace weft::internal::trace {

struct ProcessInfo {
  uint64_t pid = 0;  // In its own PID namespace.
  // The trace covers the time from here. Earlier events only say what state
  // things were in by then.
  uint64_t start = 0;
  uint64_t start_unix_nanos = 0;
  uint64_t slice_nanos = 0;
  uint64_t machine = 0;  // ELF's e_machine, which numbers the system calls.
  std::string service;
  std::string cause;  // Why a flight recorder saved it, in words.
};

// A mapping of code.
struct Module {
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t bias = 0;  // An address in memory, less the ELF file's for it.
  uint64_t file_offset = 0;
  std::string build_id;  // In hexadecimal.
  std::string path;
};

struct Frame {
  std::string function;
  std::string file;   // Empty if unknown.
  uint64_t line = 0;  // 0 if unknown.
};

struct Symbol {
  uint64_t address = 0;
  // A count, then each. Those that were inlined come before their callers.
  std::vector<Frame> frames;
};

struct EventsHeader {
  uint64_t stream = 0;
  // 1 if the events begin a block, and 0 if they go on with the stream's last.
  uint64_t begins_block = 0;
  uint64_t dropped = 0;  // Events of the stream that are missing before these.
};

// The magic and the version.
void AppendPreamble(std::string& out);
void AppendChunk(std::string& out, const ProcessInfo& process);
void AppendChunk(std::string& out, const Module& module);
void AppendChunk(std::string& out, const Symbol& symbol);
void AppendChunk(std::string& out, const EventsHeader& header,
                 std::string_view events);
void AppendEnd(std::string& out, uint64_t time);

// Returns what follows the preamble, or says why this is no trace to read.
absl::StatusOr<std::string_view> SkipPreamble(std::string_view file);

struct Chunk {
  ChunkKind kind;  // Unchecked.
  std::string_view payload;
  bool whole;  // If not, `payload` is as much as there is.
};

// Takes the first chunk off `bytes`. Gives nothing, and takes nothing, if they
// end within its kind and length. Fails if the length is over kMaxChunkSize.
absl::StatusOr<std::optional<Chunk>> TakeChunk(std::string_view& bytes);

// Each has failed if `!payload.ok()` afterwards.
ProcessInfo ReadProcessInfo(Cursor& payload);
Module ReadModule(Cursor& payload);
Symbol ReadSymbol(Cursor& payload);
EventsHeader ReadEventsHeader(Cursor& payload);

}  // namespace weft::internal::trace

#endif  // WEFT_OBSERVABILITY_TRACE_CHUNKS_H_
