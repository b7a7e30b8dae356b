#include "ebpf/probes.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "ebpf/loading.h"
#include "ebpf/maps.h"
#include "ebpf/sched.skel.h"
#include "observability/histogram.h"
#include "observability/labels.h"
#include "observability/segment.h"

namespace weft::ebpf {
namespace {

using internal::ProcCounters;

static_assert(kDelayBuckets == internal::kLatencyBuckets);
static_assert(kDrops == kDropNames.size());

std::string_view SyscallName(int number) {
  static const auto* const kNames = new std::map<int, std::string_view>{
      {-1, "none"},
#include "ebpf/syscalls.inc"
  };
  const auto found = kNames->find(number);
  return found != kNames->end() ? found->second : "unknown";
}

Episodes ToEpisodes(const Tally& tally) {
  return {static_cast<int64_t>(tally.count), static_cast<int64_t>(tally.nanos)};
}

ProcReading ToReading(const ProcRow& row) {
  constexpr std::array<std::string_view, kFirstNamedTaker> kKinds = {
      "self", "kernel", "idle", "process"};
  ProcReading reading;
  std::ranges::copy(row.delays, reading.delays.counts.begin());
  reading.delays.sum_nanos = static_cast<int64_t>(row.delay_nanos);
  reading.migrations = static_cast<int64_t>(row.migrations);
  for (size_t slot = 0; slot < kTakerSlots; ++slot) {
    const TakerRow& taker = row.takers[slot];
    if (slot >= kFirstNamedTaker && taker.last_harm == 0) continue;
    const auto* command = reinterpret_cast<const char*>(taker.command);
    reading.takers.push_back({kKinds[std::min<size_t>(slot, kTakerUnnamed)],
                              {command, strnlen(command, kCommandSize)},
                              ToEpisodes(taker.tally)});
  }
  return reading;
}

std::vector<CallKey> CallKeys(int calls) {
  std::vector<CallKey> keys;
  CallKey next{};
  while (bpf_map_get_next_key(calls, keys.empty() ? nullptr : &keys.back(),
                              &next) == 0) {
    keys.push_back(next);
  }
  return keys;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Probes>> Probes::Load() {
  const absl::StatusOr<uint32_t> pid_namespace = PrepareToLoad();
  if (!pid_namespace.ok()) return pid_namespace.status();
  sched_bpf* skeleton = sched_bpf__open();
  if (skeleton == nullptr) return LoadFailure(errno);
  std::unique_ptr<Probes> probes(new Probes(skeleton));

  std::ranges::copy(internal::kLatencyBounds, skeleton->rodata->delay_bounds);
  skeleton->rodata->busy_activity = static_cast<int>(internal::Activity::kBusy);
  skeleton->rodata->pid_namespace = *pid_namespace;
  int result = libbpf_num_possible_cpus();
  if (result > 0) {
    result = bpf_map__set_max_entries(skeleton->maps.waiters, result);
  }
  if (result == 0) result = sched_bpf__load(skeleton);
  if (result == 0) result = sched_bpf__attach(skeleton);
  if (result != 0) return LoadFailure(-result);
  return probes;
}

Probes::~Probes() { sched_bpf__destroy(skeleton_); }

void Probes::Watch(std::span<const Target> targets) {
  const absl::MutexLock lock(&mutex_);
  // Removal comes first, as a new target may have an old one's PID.
  const size_t removed = std::erase_if(targets_, [&](const auto& known) {
    if (std::ranges::count(targets, known.first, &Target::id) > 0) return false;
    Remove(known.second);
    return true;
  });
  if (removed > 0) RemoveOrphanedCalls();
  for (const Target& target : targets) Add(target);
}

void Probes::Add(const Target& target) {
  const auto [entry, is_new] = targets_.try_emplace(target.id, target);
  Target& known = entry->second;
  for (uint32_t p = is_new ? 0 : known.procs; p < target.procs; ++p) {
    const uint64_t counters = target.segment_address +
                              offsetof(internal::Segment, procs) +
                              (p * sizeof(ProcCounters));
    const ProcKey key = {target.id, p};
    ProcRow row{};
    row.holder_address = counters + offsetof(ProcCounters, thread_id);
    row.activity_address = counters + offsetof(ProcCounters, activity);
    if (bpf_map_update_elem(bpf_map__fd(skeleton_->maps.procs), &key, &row,
                            BPF_NOEXIST) != 0) {
      ++refusals_[kDropProcs];
    }
  }
  known.procs = std::max(known.procs, target.procs);
  const ProcessRow row = {.id = target.id, .may_be_blocked = 0};
  if (is_new && bpf_map_update_elem(bpf_map__fd(skeleton_->maps.processes),
                                    &target.pid, &row, BPF_ANY) != 0) {
    ++refusals_[kDropProcesses];
  }
}

void Probes::Remove(const Target& target) {
  bpf_map_delete_elem(bpf_map__fd(skeleton_->maps.processes), &target.pid);
  for (ProcKey key = {target.id, 0}; key.p < target.procs; ++key.p) {
    bpf_map_delete_elem(bpf_map__fd(skeleton_->maps.procs), &key);
  }
}

void Probes::RemoveOrphanedCalls() {
  const int calls = bpf_map__fd(skeleton_->maps.calls);
  for (const CallKey& key : CallKeys(calls)) {
    if (!targets_.contains(key.proc.id)) bpf_map_delete_elem(calls, &key);
  }
}

Reading Probes::Read() const {
  const absl::MutexLock lock(&mutex_);
  Reading reading;
  const int procs = bpf_map__fd(skeleton_->maps.procs);
  for (const auto& [id, target] : targets_) {
    ProcRow row{};
    for (ProcKey key = {id, 0};
         key.p < target.procs && bpf_map_lookup_elem(procs, &key, &row) == 0;
         ++key.p) {
      reading.procs[id].push_back(ToReading(row));
    }
  }
  const int calls = bpf_map__fd(skeleton_->maps.calls);
  for (const CallKey& key : CallKeys(calls)) {
    std::vector<ProcReading>& rows = reading.procs[key.proc.id];
    Tally tally{};
    if (key.proc.p < rows.size() &&
        bpf_map_lookup_elem(calls, &key, &tally) == 0) {
      Episodes& sum = rows[key.proc.p].blocked[SyscallName(key.syscall)];
      sum.count += ToEpisodes(tally).count;
      sum.nanos += ToEpisodes(tally).nanos;
    }
  }
  for (size_t i = 0; i < kDrops; ++i) {
    reading.drops[i] =
        refusals_[i] + static_cast<int64_t>(skeleton_->bss->drops[i]);
  }
  return reading;
}

}  // namespace weft::ebpf
