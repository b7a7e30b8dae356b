// An input that does not begin as a trace is taken as a list of events with
// small fields, which gets much further into the state machines.

#include <cstdio>
#include <string>
#include <string_view>

#include "daemon/trace/invariants.h"
#include "daemon/trace/reader.h"
#include "observability/trace/chunks.h"
#include "observability/trace/wire.h"
#include "tests/fuzz/fuzz.h"

namespace {

namespace format = weft::internal::trace;

constexpr uint64_t kStart = 1 << 21;

std::string FromEvents(format::Cursor input) {
  std::string file;
  format::AppendPreamble(file);
  format::AppendChunk(file, format::ProcessInfo{1, kStart, 0, 0, 0, "", ""});
  const uint8_t ending = input.Byte();
  uint64_t time = 0;
  while (!input.empty()) {
    const uint8_t where = input.Byte();
    const uint8_t kind = input.Byte() % format::kEventShapes.size();
    time += (input.Byte() % 8) << 18;
    std::string events;
    const auto put = [&](uint64_t number) {
      char bytes[format::kMaxNumberSize];
      events.append(bytes, format::PutNumber(bytes, number));
    };
    events = {static_cast<char>(format::EventKind::kThread), 0};
    put((where >> 3) % 4);
    put(kind);
    put(time);
    for (int i = 0; i < format::kEventShapes[kind].numbers; ++i) {
      const uint8_t byte = input.Byte();
      put(byte < 0xc0 ? byte % 5 : uint64_t{1} << (byte % 64));
    }
    for (int i = 0; i < format::kEventShapes[kind].texts; ++i) {
      events += {1, static_cast<char>(input.Byte())};
    }
    // Mostly the shared stream and two Ps.
    constexpr uint8_t kStreams[] = {0, 0, 2, 3, 4, 4, 5, 5};
    format::AppendChunk(file, {kStreams[where % 8], 1, where >= 0xf0}, events);
  }
  if (ending % 4 != 0) format::AppendEnd(file, time * (ending % 4) / 2);
  return file;
}

}  // namespace

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  const bool raw = input.starts_with(format::kMagic);
  const auto trace = weft::daemon::ReadTrace(
      raw ? std::string(input) : FromEvents(format::Cursor(input)));
  FUZZ_CHECK(raw || trace.ok());
  if (!trace.ok()) return 0;
  const std::string broken = BrokenPromise(*trace);
  std::fputs(broken.c_str(), stderr);
  FUZZ_CHECK(broken.empty());
  return 0;
}
