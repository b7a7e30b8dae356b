#include "daemon/trace/kernel_states.h"

#include <algorithm>
#include <utility>

namespace weft::daemon {
namespace {

// Each switch adds a stretch for each thread that wants the CPU. Past this
// many, the trace does not say who had it.
constexpr size_t kMaxQueue = 16;

}  // namespace

void KernelStates::Open(uint32_t thread, Nanos time, int32_t cpu,
                        bool runnable) {
  if (thread == 0) return;
  Close(thread, time);
  off_[thread] = {
      .begin = time, .thread = thread, .cpu = cpu, .runnable = runnable};
  if (!runnable) return;
  std::vector<uint32_t>& queue = queues_[cpu];
  if (queue.size() < kMaxQueue && std::ranges::count(queue, thread) == 0) {
    queue.push_back(thread);
  }
}

void KernelStates::Close(uint32_t thread, Nanos time) {
  const auto entry = off_.extract(thread);
  if (!entry) return;
  Trace::OffCpu& stretch = entry.mapped();
  stretch.begin = std::max<Nanos>(stretch.begin, 0);
  stretch.end = time;
  if (stretch.end > stretch.begin) trace_.off_cpu.push_back(stretch);
}

void KernelStates::Switch(const Stream& at) {
  const int32_t cpu = at.cpu(0);
  const uint32_t from = at.thread(1);
  const uint32_t to = at.thread(3);
  const uint32_t name = at.text(0);
  // If the switch to it was missed, it is unknown when that stretch ended.
  off_.erase(from);
  std::vector<uint32_t> queue = std::exchange(queues_[cpu], {});
  for (const uint32_t thread : queue) {
    const auto entry = off_.find(thread);
    if (entry == off_.end()) continue;
    Trace::OffCpu& stretch = entry->second;
    if (!stretch.runnable || stretch.cpu != cpu) continue;
    stretch.idle = name == 0;
    stretch.process = static_cast<uint32_t>(at.number(4));
    stretch.name = name != 0 ? name : at.idle_text();
    stretch.holder = from;
    if (thread != to) Open(thread, at.time(), cpu, true);
  }
  Close(to, at.time());
  Open(from, at.time(), cpu, at.number(2) != 0);
}

void KernelStates::Wake(const Stream& at) {
  Open(at.thread(1), at.time(), at.cpu(0), true);
}

void KernelStates::Forget(Nanos time) {
  std::vector<uint32_t> threads;
  threads.reserve(off_.size());
  for (const auto& [thread, stretch] : off_) threads.push_back(thread);
  std::ranges::sort(threads);
  for (const uint32_t thread : threads) Close(thread, time);
  // Not clear(), which may keep the room and so make the next call as slow.
  off_ = {};
  queues_ = {};
}

}  // namespace weft::daemon
