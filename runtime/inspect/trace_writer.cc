#include "runtime/inspect/trace_writer.h"

#include <elf.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"
#include "runtime/inspect/function_names.h"
#include "runtime/inspect/image.h"

namespace weft::internal {
namespace {

using trace::EventKind;
using trace::EventRing;

#ifdef __x86_64__
constexpr uint64_t kMachine = EM_X86_64;
#else
constexpr uint64_t kMachine = EM_AARCH64;
#endif

constexpr int64_t kShortestPause = kMillisecond;
// Also about what a crash can lose.
constexpr int64_t kLongestPause = 20 * kMillisecond;

}  // namespace

TraceWriter::TraceWriter(Scheduler& scheduler, Sink& sink, Content content)
    : scheduler_(scheduler), sink_(sink), content_(std::move(content)) {}

TraceWriter::~TraceWriter() {
  if (has_events_) scheduler_.tracer.Release(Tracer::kEvents);
  if (has_samples_) content_.samples->Release();
}

uint32_t TraceWriter::CountStreams() const {
  return trace::kFirstProcStream + scheduler_.all_procs().size();
}

EventRing* TraceWriter::RingOf(uint32_t stream) const {
  const bool held = stream == trace::kSampleStream ? has_samples_ : has_events_;
  return held ? scheduler_.tracer.RingOf(stream) : nullptr;
}

absl::Status TraceWriter::Open() {
  if (content_.events) {
    absl::Status acquired = scheduler_.tracer.Acquire(Tracer::kEvents);
    if (!acquired.ok()) return acquired;
    has_events_ = true;
  }
  if (content_.samples != nullptr) {
    absl::Status acquired = content_.samples->Acquire();
    if (!acquired.ok()) return acquired;
    has_samples_ = true;
    content_.samples->CoverNewThreads();
  }
  last_drain_ = Now();
  const int64_t wanted = std::max(last_drain_ - content_.history,
                                  scheduler_.tracer.events_since());
  // It begins when every stream has begun.
  int64_t start = wanted;
  positions_.resize(CountStreams());
  const size_t blocks = content_.max_size / 2 / EventRing::kBlockSize /
                        (positions_.size() - trace::kFirstProcStream + 1);
  for (uint32_t stream = 0; stream < positions_.size(); ++stream) {
    if (EventRing* ring = RingOf(stream)) {
      positions_[stream] = ring->Find(wanted, blocks);
      start = std::max(start, positions_[stream].time);
    }
  }
  trace::AppendPreamble(out_);
  trace::AppendChunk(
      out_, trace::ProcessInfo{
                .pid = static_cast<uint64_t>(getpid()),
                .start = static_cast<uint64_t>(start),
                .start_unix_nanos = static_cast<uint64_t>(
                    absl::GetCurrentTimeNanos() - (Now() - start)),
                .slice_nanos = static_cast<uint64_t>(scheduler_.config.slice),
                .machine = kMachine,
                .service = scheduler_.config.service,
                .cause = content_.cause});
  return absl::OkStatus();
}

int64_t TraceWriter::Drain() {
  const int64_t began = Now();
  if (began >= next_module_check_) PutNewModules();
  if (has_samples_) content_.samples->CoverNewThreads();
  positions_.resize(CountStreams());
  size_t most = 1;
  for (uint32_t stream = 0; stream < positions_.size(); ++stream) {
    EventRing* ring = RingOf(stream);
    if (ring == nullptr) continue;
    size_t bytes = 0;
    ring->Read(positions_[stream], [&](const EventRing::Piece& piece) {
      Put({stream, piece.begins_block ? 1U : 0U, piece.dropped}, piece.events);
      bytes += piece.events.size();
    });
    most = std::max(most, bytes);
  }
  // Soon enough that the busiest ring is an eighth full.
  const double share = static_cast<double>(most) /
                       static_cast<double>(scheduler_.config.trace_buffer_size);
  const auto period =
      static_cast<double>(began - std::exchange(last_drain_, began));
  const auto pause = static_cast<int64_t>(
      std::clamp<double>(period / share / 8, kShortestPause, kLongestPause));
  PutSymbols(began + pause / 2);
  Flush();
  return began + pause - Now();
}

void TraceWriter::Snapshot(Stacks stacks) {
  std::vector<char> block(EventRing::kBlockSize);
  trace::Encoder out;
  out.Reset(block);
  const auto make_room = [&] {
    if (out.HasRoom()) return;
    Put({trace::kSnapshotStream, 1, 0}, out.written());
    out.Reset(block);
    if (Now() - last_drain_ >= kShortestPause) Drain();
  };
  for (const Processor* proc : scheduler_.procs()) {
    make_room();
    out.Put<EventKind::kProcState>(Now(), proc->index, proc->cpu().id,
                                   proc->thread_id(),
                                   proc->counters.activity.Get());
  }
  TakeCensus(scheduler_, stacks, [&](const Sighting& seen) {
    make_room();
    out.Put<EventKind::kFiberState>(
        Now(), seen.id, seen.state, seen.reason, std::max<int64_t>(seen.age, 0),
        out.Site(seen.site), out.Stack(seen.stack),
        seen.machine != nullptr ? seen.machine->tid.Get() : 0, seen.call + 1,
        seen.name);
  });
  Put({trace::kSnapshotStream, 1, 0}, out.written());
}

absl::Status TraceWriter::Close() {
  const int64_t end = Now();
  next_module_check_ = 0;
  Drain();
  PutSymbols(kNever);
  trace::AppendEnd(out_, end);
  Flush();
  return sink_.status();
}

void TraceWriter::Put(const trace::EventsHeader& header,
                      std::string_view events) {
  trace::AppendChunk(out_, header, events);
  if (content_.symbols) {
    trace::ForEachAddressIn(events, [this](uint64_t address) {
      if (addresses_.insert(address).second) unnamed_.push_back(address);
    });
  }
  if (out_.size() >= EventRing::kBlockSize) Flush();
}

void TraceWriter::PutNewModules() {
  next_module_check_ = After(kSecond);
  for (const trace::Module& module : ListModules()) {
    if (modules_.emplace(module.start, module.path).second) {
      trace::AppendChunk(out_, module);
    }
  }
}

// At least one batch, so that they all come in the end.
void TraceWriter::PutSymbols(int64_t until) {
  constexpr size_t kBatch = 256;
  while (!unnamed_.empty() && sink_.status().ok()) {
    const size_t left = unnamed_.size() - std::min(unnamed_.size(), kBatch);
    for (const auto& [address, symbol] :
         NameAddresses(std::span(unnamed_).subspan(left))) {
      if (!symbol.frames.empty()) trace::AppendChunk(out_, symbol);
    }
    unnamed_.resize(left);
    if (Now() >= until) return;
  }
}

void TraceWriter::Flush() {
  const std::string_view bytes =
      std::string_view(out_).substr(0, content_.max_size - written_);
  sink_.Write(bytes);
  written_ += bytes.size();
  out_.clear();
}

}  // namespace weft::internal
