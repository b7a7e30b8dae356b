// Makes trace files for tests:
//
//   TraceBuilder b;
//   TraceBuilder::Events& p0 = b.Proc(0);
//   p0.Put<kCreate>(10, /*fiber=*/7, /*parent=*/0, p0.Site("a.cc", 3));
//   p0.Put<kRun>(20, 7, 10);
//   p0.Put<kPark>(50, 7, WaitReason::kSleep, p0.Stack({b.Function("Nap")}));
//   Trace trace = b.Read(/*end=*/100);
//
// Times are since the start of the trace, and may be negative.

#ifndef WEFT_DAEMON_TRACE_TESTING_H_
#define WEFT_DAEMON_TRACE_TESTING_H_

#include <elf.h>

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "daemon/trace/reader.h"
#include "observability/trace/chunks.h"
#include "observability/trace/events.h"

namespace weft::daemon {

class TraceBuilder {
 public:
  using EventKind = internal::trace::EventKind;

  static constexpr int64_t kStart = int64_t{1} << 50;

  // One stream. A slot holds for the next event.
  class Events {
   public:
    Events(std::string& out, uint32_t stream, uint32_t thread)
        : out_(out), header_{stream, 1, 0}, thread_(thread) {
      encoder_.Reset(block_);
    }

    // The fields are as format.h lists them.
    template <EventKind kKind, typename... Fields>
    Events& Put(Nanos time, Fields... fields) {
      encoder_.SetThread(thread_);
      encoder_.Put<kKind>(kStart + time, Field(fields)...);
      if (!encoder_.HasRoom()) Drop(0);
      return *this;
    }

    // The thread of the events that follow.
    Events& On(uint32_t thread) {
      thread_ = thread;
      return *this;
    }

    uint32_t Stack(const std::vector<uintptr_t>& addresses) {
      return encoder_.Stack(addresses);
    }

    uint32_t Site(std::string_view file, uint32_t line,
                  std::string_view function = "Spawner") {
      encoder_.Put<EventKind::kSite>(0, 1, line, file, function);
      return 1;
    }

    // Writes out the events so far.
    void Flush() {
      const std::string_view events = encoder_.written().substr(flushed_);
      if (events.empty() && header_.dropped == 0) return;
      AppendChunk(out_, header_, events);
      flushed_ += events.size();
      header_.begins_block = header_.dropped = 0;
    }

    // Begins a new block, before which `count` events are missing.
    void Drop(uint64_t count) {
      Flush();
      encoder_.Reset(block_);
      flushed_ = 0;
      header_ = {header_.stream, 1, count};
    }

   private:
    template <typename T>
    static auto Field(const T& field) {
      if constexpr (std::is_convertible_v<T, std::string_view>) {
        return std::string_view(field);
      } else {
        return field;
      }
    }

    std::string& out_;
    internal::trace::EventsHeader header_;
    uint32_t thread_;
    std::vector<char> block_ = std::vector<char>(size_t{1} << 16);
    size_t flushed_ = 0;
    internal::trace::Encoder encoder_;
  };

  explicit TraceBuilder(std::string service = "service",
                        std::string cause = "") {
    internal::trace::AppendPreamble(out_);
    Add(internal::trace::ProcessInfo{42, kStart, 1'700'000'000'000'000'000,
                                     10'000'000, EM_X86_64, std::move(service),
                                     std::move(cause)});
  }
  TraceBuilder(const TraceBuilder&) = delete;

  // P number `p` is on thread 100 + p until told otherwise.
  Events& Proc(uint32_t p) {
    return Stream(internal::trace::kFirstProcStream + p, 100 + p);
  }
  Events& Shared() { return Stream(internal::trace::kSharedStream); }
  Events& Samples() { return Stream(internal::trace::kSampleStream); }
  Events& Snapshot() { return Stream(internal::trace::kSnapshotStream); }
  Events& Kernel() { return Stream(internal::trace::kKernelStream); }

  // A Module or a Symbol.
  template <typename Chunk>
  void Add(const Chunk& chunk) {
    AppendChunk(out_, chunk);
  }

  // A new address, which has this name.
  uintptr_t Function(const std::string& name, const std::string& file = "",
                     uint64_t line = 0) {
    address_ += 16;
    Add(internal::trace::Symbol{address_, {{name, file, line}}});
    return address_;
  }

  // Writes out every stream's events, and returns the file so far.
  const std::string& Flush() {
    for (auto& [id, events] : streams_) events.Flush();
    return out_;
  }

  std::string Bytes(Nanos end) {
    std::string bytes = Flush();
    internal::trace::AppendEnd(bytes, kStart + end);
    return bytes;
  }

  Trace Read(Nanos end) { return ReadTrace(Bytes(end)).value(); }

 private:
  Events& Stream(uint32_t id, uint32_t thread = 0) {
    return streams_.try_emplace(id, out_, id, thread).first->second;
  }

  std::string out_;
  std::map<uint32_t, Events> streams_;
  uintptr_t address_ = 0x1000;
};

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_TRACE_TESTING_H_
