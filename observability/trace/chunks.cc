#include "observability/trace/chunks.h"

#include <array>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"

namespace weft::internal::trace {
namespace {

void Append(std::string& out, uint64_t number) {
  std::array<char, kMaxNumberSize> bytes{};
  out.append(bytes.data(), PutNumber(bytes.data(), number));
}

// A name from a template can be of any length, but a chunk cannot.
void Append(std::string& out, std::string_view text) {
  text = text.substr(0, 4 * kMaxText);
  Append(out, text.size());
  out += text;
}

template <typename... Fields>
std::string Encode(const Fields&... fields) {
  std::string out;
  (Append(out, fields), ...);
  return out;
}

void AppendChunk(std::string& out, ChunkKind kind, std::string_view head,
                 std::string_view tail = {}) {
  out += static_cast<char>(kind);
  Append(out, head.size() + tail.size());
  out.append(head).append(tail);
}

}  // namespace

void AppendPreamble(std::string& out) {
  out += kMagic;
  out += static_cast<char>(kVersion);
}

void AppendChunk(std::string& out, const ProcessInfo& process) {
  AppendChunk(out, ChunkKind::kProcess,
              Encode(process.pid, process.start, process.start_unix_nanos,
                     process.slice_nanos, process.machine, process.service,
                     process.cause));
}

void AppendChunk(std::string& out, const Module& module) {
  AppendChunk(out, ChunkKind::kModule,
              Encode(module.start, module.end, module.bias, module.file_offset,
                     module.build_id, module.path));
}

void AppendChunk(std::string& out, const Symbol& symbol) {
  const size_t count = std::min(symbol.frames.size(), kMaxFrames);
  std::string payload = Encode(symbol.address, count);
  for (size_t i = 0; i < count; ++i) {
    const Frame& frame = symbol.frames[i];
    payload += Encode(frame.function, frame.file, frame.line);
  }
  AppendChunk(out, ChunkKind::kSymbol, payload);
}

void AppendChunk(std::string& out, const EventsHeader& header,
                 std::string_view events) {
  AppendChunk(out, ChunkKind::kEvents,
              Encode(header.stream, header.begins_block, header.dropped),
              events);
}

void AppendEnd(std::string& out, uint64_t time) {
  AppendChunk(out, ChunkKind::kEnd, Encode(time));
}

absl::StatusOr<std::string_view> SkipPreamble(std::string_view file) {
  if (file.empty()) return absl::InvalidArgumentError("the file is empty");
  if (!file.starts_with(kMagic) || file.size() == kMagic.size()) {
    return absl::InvalidArgumentError("this is not a Weft trace");
  }
  const auto version = static_cast<uint8_t>(file[kMagic.size()]);
  if (version != kVersion) {
    return absl::UnimplementedError(absl::StrFormat(
        "the trace has format version %d, and this program reads version %d",
        version, kVersion));
  }
  return file.substr(kMagic.size() + 1);
}

absl::StatusOr<std::optional<Chunk>> TakeChunk(std::string_view& bytes) {
  Cursor cursor(bytes);
  const auto kind = static_cast<ChunkKind>(cursor.Byte());
  const uint64_t length = cursor.Number();
  if (!cursor.ok() && bytes.size() <= kMaxNumberSize) return std::nullopt;
  if (!cursor.ok() || length > kMaxChunkSize) {
    return absl::DataLossError("a chunk is longer than the limit of 1 MiB");
  }
  const std::string_view payload = cursor.rest().substr(0, length);
  bytes = cursor.rest().substr(payload.size());
  return Chunk{kind, payload, payload.size() == length};
}

ProcessInfo ReadProcessInfo(Cursor& payload) {
  return {payload.Number(),           payload.Number(),
          payload.Number(),           payload.Number(),
          payload.Number(),           std::string(payload.Text()),
          std::string(payload.Text())};
}

Module ReadModule(Cursor& payload) {
  return {payload.Number(),
          payload.Number(),
          payload.Number(),
          payload.Number(),
          std::string(payload.Text()),
          std::string(payload.Text())};
}

Symbol ReadSymbol(Cursor& payload) {
  Symbol symbol{payload.Number(), {}};
  const uint64_t count = payload.Number();
  if (count > kMaxFrames) payload.Fail();
  for (uint64_t i = 0; i < count && payload.ok(); ++i) {
    symbol.frames.push_back({std::string(payload.Text()),
                             std::string(payload.Text()), payload.Number()});
  }
  return symbol;
}

EventsHeader ReadEventsHeader(Cursor& payload) {
  return {payload.Number(), payload.Number(), payload.Number()};
}

}  // namespace weft::internal::trace
