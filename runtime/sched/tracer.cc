#include "runtime/sched/tracer.h"

#include <new>

#include "absl/strings/str_format.h"
#include "runtime/memory/pages.h"
#include "runtime/sched/scheduler.h"

namespace weft::internal {

using trace::EventRing;
using trace::kFirstProcStream;
using trace::kSampleStream;
using trace::kSharedStream;

constinit std::atomic<int> traced_schedulers{0};

absl::Status Tracer::Acquire(Kind kind) {
  const std::lock_guard hold(mutex_);
  if (users_[kind] == 0) {
    if (kind == kSamples ? !Open(kSampleStream)
                         : !Open(kSharedStream) || !OpenProcStreams()) {
      if (kind == kEvents) CloseEventStreams();
      return absl::ResourceExhaustedError(
          absl::StrFormat("no memory for trace buffers of %d KiB (see "
                          "Options::trace_buffer_size)",
                          scheduler_.config.trace_buffer_size >> 10));
    }
    if (kind == kEvents) {
      traced_schedulers.fetch_add(1);
      events_since_.Set(Now());
    }
  }
  ++users_[kind];
  return absl::OkStatus();
}

void Tracer::Release(Kind kind) {
  const std::lock_guard hold(mutex_);
  if (--users_[kind] > 0) return;
  if (kind == kSamples) return Close(kSampleStream);
  traced_schedulers.fetch_sub(1);
  CloseEventStreams();
}

// A P that gets no ring has its events counted as dropped.
void Tracer::CoverNewProcs() {
  const std::lock_guard hold(mutex_);
  if (users_[kEvents] > 0) OpenProcStreams();
}

bool Tracer::OpenProcStreams() {
  return std::ranges::all_of(scheduler_.all_procs(), [this](Processor* proc) {
    return Open(kFirstProcStream + proc->index);
  });
}

void Tracer::CloseEventStreams() {
  for (const Processor* proc : scheduler_.all_procs()) {
    Close(kFirstProcStream + proc->index);
  }
  Close(kSharedStream);
}

// The ring's own fields take the place of one more block.
size_t Tracer::MappingSize() const {
  return EventRing::kBlockSize +
         RoundUp(scheduler_.config.trace_buffer_size, EventRing::kBlockSize);
}

bool Tracer::Open(uint32_t stream) {
  if (RingOf(stream) != nullptr) return true;
  const int node =
      stream >= kFirstProcStream
          ? scheduler_.all_procs()[stream - kFirstProcStream]->node().memory
          : -1;
  auto* memory = static_cast<char*>(MapPages(MappingSize(), node));
  if (memory == nullptr) return false;
  Attach(stream,
         new (memory) EventRing(
             std::span(memory, MappingSize()).subspan(EventRing::kBlockSize)));
  return true;
}

void Tracer::Close(uint32_t stream) {
  EventRing* ring = RingOf(stream);
  if (ring == nullptr) return;
  Attach(stream, nullptr);
  UnmapPages(ring, MappingSize());
}

// Once this returns, no writer uses the ring that was there.
void Tracer::Attach(uint32_t stream, EventRing* ring) {
  rings_[stream].store(ring);
  if (stream >= kFirstProcStream) {
    Processor& proc = *scheduler_.all_procs()[stream - kFirstProcStream];
    proc.lock.Visit();
    proc.trace_ring = ring;
    proc.lock.EndVisit();
  } else {
    OpenStream& open = stream == kSharedStream ? shared : samples;
    const std::lock_guard hold(open.lock);
    open.ring = ring;
  }
}

void Tracer::ReportDelay(Delay delay) {
  if (delay_limit_.exchange(kNever) == kNever) return;
  delayed_fiber_.Set(delay.fiber);
  delay_.store(delay.nanos);
  delay_seen.Notify();
}

std::optional<Tracer::Delay> Tracer::TakeDelay() {
  const int64_t nanos = delay_.exchange(0);
  if (nanos == 0) return std::nullopt;
  return Delay{delayed_fiber_.Get(), nanos};
}

}  // namespace weft::internal
