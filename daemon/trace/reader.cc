#include "daemon/trace/reader.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "daemon/trace/replay.h"
#include "daemon/trace/stream.h"
#include "daemon/trace/tables.h"
#include "observability/segment.h"

namespace weft::daemon {
namespace {

namespace format = internal::trace;

// Indices have 32 bits, and each entry of a table takes at least one byte.
constexpr size_t kMaxFileSize = UINT32_MAX;
constexpr const char* kTooLarge = "the trace is larger than the limit of 4 GiB";

// The chunks after the first.
struct Contents {
  std::map<uint32_t, std::vector<Stream::Piece>> streams;
  std::optional<Nanos> end;
  uint32_t last_stream = format::kSharedStream;
  size_t event_bytes = 0;
};

bool AddEvents(format::Cursor& payload, Contents& contents) {
  const format::EventsHeader header = format::ReadEventsHeader(payload);
  if (!payload.ok() ||
      header.stream >= format::kFirstProcStream + internal::kMaxProcs) {
    return false;
  }
  const auto id = static_cast<uint32_t>(header.stream);
  std::vector<Stream::Piece>& pieces = contents.streams[id];
  if (id != format::kKernelStream &&
      std::exchange(contents.last_stream, id) != id && !pieces.empty()) {
    pieces.back().settled = true;
  }
  pieces.push_back({header, payload.rest()});
  contents.event_bytes += payload.rest().size();
  return true;
}

bool AddChunk(const format::Chunk& chunk, Tables& tables, Contents& contents,
              Trace& trace) {
  format::Cursor payload(chunk.payload);
  switch (chunk.kind) {
    case format::ChunkKind::kEvents:
      return AddEvents(payload, contents);
    case format::ChunkKind::kModule:
      if (format::Module module = format::ReadModule(payload); payload.ok()) {
        trace.modules.push_back(std::move(module));
      }
      return payload.ok();
    case format::ChunkKind::kSymbol:
      if (format::Symbol symbol = format::ReadSymbol(payload); payload.ok()) {
        const uint32_t location = tables.Location(symbol.address);
        trace.locations[location].frames = std::move(symbol.frames);
      }
      return payload.ok();
    case format::ChunkKind::kEnd:
      if (const uint64_t time = payload.Number(); payload.ok()) {
        contents.end = std::max<Nanos>(ToTime(time, trace.process.start), 0);
      }
      return payload.ok();
    default:
      return false;
  }
}

Contents ReadChunks(std::string_view rest, size_t file_size, Tables& tables,
                    Trace& trace) {
  Contents contents;
  while (!contents.end) {
    const size_t offset = file_size - rest.size();
    const auto chunk = format::TakeChunk(rest);
    const bool added = chunk.ok() && chunk->has_value() &&
                       AddChunk(**chunk, tables, contents, trace);
    if (chunk.ok() && (!chunk->has_value() || !(*chunk)->whole)) {
      trace.damage = "the file was cut short";
      return contents;
    }
    if (!added) {
      trace.damage = absl::StrCat("the chunk at byte ", offset, " is broken");
      return contents;
    }
  }
  if (!rest.empty()) trace.damage = "more bytes follow the end of the trace";
  return contents;
}

void FindModules(Trace& trace) {
  std::map<uint64_t, int32_t> by_end;
  for (int32_t index = 0; const format::Module& module : trace.modules) {
    by_end[module.end] = index++;
  }
  for (Trace::Location& location : trace.locations) {
    const auto module = by_end.upper_bound(location.address);
    if (module != by_end.end() &&
        trace.modules[module->second].start <= location.address) {
      location.module = module->second;
    }
  }
}

absl::StatusOr<std::string> ReadBytes(const std::string& path) {
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return absl::ErrnoToStatus(errno, "cannot open it");
  const absl::Cleanup closer = [fd] { close(fd); };
  struct stat status{};
  const size_t expected = fstat(fd, &status) == 0 ? status.st_size : 0;
  std::string bytes;
  std::array<char, size_t{1} << 16> buffer;
  while (const ssize_t size = read(fd, buffer.data(), buffer.size())) {
    if (size < 0 && errno == EINTR) continue;
    if (size < 0) return absl::ErrnoToStatus(errno, "cannot read it");
    bytes.append(buffer.data(), size);
    // There is no need to read all of what is no trace.
    if (bytes.size() > format::kMagic.size() &&
        !format::SkipPreamble(bytes).ok()) {
      break;
    }
    if (std::max(bytes.size(), expected) > kMaxFileSize) {
      return absl::InvalidArgumentError(kTooLarge);
    }
    bytes.reserve(expected);
  }
  return bytes;
}

}  // namespace

absl::StatusOr<Trace> ReadTrace(std::string_view bytes) {
  absl::StatusOr<std::string_view> rest = format::SkipPreamble(bytes);
  if (!rest.ok()) return rest.status();
  if (bytes.size() > kMaxFileSize) return absl::InvalidArgumentError(kTooLarge);
  const auto first = format::TakeChunk(*rest);
  if (!first.ok()) return first.status();
  if (!first->has_value() || !(*first)->whole) {
    return absl::DataLossError("the file was cut short before any event");
  }
  Trace trace;
  format::Cursor payload((*first)->payload);
  trace.process = format::ReadProcessInfo(payload);
  if ((*first)->kind != format::ChunkKind::kProcess || !payload.ok()) {
    return absl::DataLossError("the trace's first chunk is broken");
  }

  Tables tables(trace);
  Contents contents = ReadChunks(*rest, bytes.size(), tables, trace);
  // So that the largest table is seldom copied. Unused pages cost nothing.
  trace.spans.reserve(contents.event_bytes / 4);
  std::vector<Stream> streams;
  streams.reserve(contents.streams.size());
  for (auto& [id, pieces] : contents.streams) {
    streams.emplace_back(id, std::move(pieces), trace.process.start, tables);
  }
  Replay(streams, contents.end, trace);
  if (trace.damage.empty() &&
      std::ranges::any_of(streams, &Stream::malformed)) {
    trace.damage = "some of its events are broken";
  }
  FindModules(trace);
  return trace;
}

absl::StatusOr<Trace> ReadTraceFile(const std::string& path) {
  const absl::StatusOr<std::string> bytes = ReadBytes(path);
  absl::StatusOr<Trace> trace = bytes.ok() ? ReadTrace(*bytes) : bytes.status();
  if (trace.ok()) return trace;
  return absl::Status(trace.status().code(),
                      absl::StrCat(absl::Utf8SafeCHexEscape(path), ": ",
                                   trace.status().message()));
}

}  // namespace weft::daemon
