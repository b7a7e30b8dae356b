#include "runtime/control/neighbours.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <string>
#include <tuple>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "runtime/topology/kernel_file.h"

namespace weft::internal {
namespace {

// A busy P leaves an equally busy neighbour half of the CPU.
constexpr double kCrowded = 0.35;
constexpr double kQuiet = 0.15;

}  // namespace

CpuNanos ParseBusyTimes(std::string_view proc_stat) {
  // The columns of user, nice, system, irq and softirq time.
  constexpr std::array<size_t, 5> kBusyColumns = {1, 2, 3, 6, 7};
  const int64_t tick = kSecond / sysconf(_SC_CLK_TCK);
  CpuNanos busy;
  for (absl::string_view line : absl::StrSplit(
           absl::string_view(proc_stat.data(), proc_stat.size()), '\n')) {
    if (!absl::ConsumePrefix(&line, "cpu")) continue;
    const std::vector<absl::string_view> fields = absl::StrSplit(line, ' ');
    int cpu = 0;
    if (fields.size() <= kBusyColumns.back() ||
        !absl::SimpleAtoi(fields[0], &cpu)) {
      continue;
    }
    int64_t nanos = 0;
    for (const size_t column : kBusyColumns) {
      int64_t ticks = 0;
      if (absl::SimpleAtoi(fields[column], &ticks)) {
        nanos += std::clamp<int64_t>(ticks, 0, kNever / 8 / tick) * tick;
      }
    }
    busy[cpu] = nanos;
  }
  return busy;
}

bool AvoidNeighbours(std::span<Cpu> procs, std::span<const Cpu> usable,
                     const CpuLoads& foreign, std::minstd_rand& random) {
  bool moved = false;
  for (Cpu& proc : procs) {
    const auto here = foreign.find(proc.id);
    if (here == foreign.end() || here->second < kCrowded) continue;
    const Cpu* best = nullptr;
    std::tuple<bool, bool, uint64_t> best_rank;
    for (const Cpu& cpu : usable) {
      const auto load = foreign.find(cpu.id);
      if (load == foreign.end() || load->second > kQuiet ||
          std::ranges::contains(procs, cpu)) {
        continue;
      }
      const bool shares_core = std::ranges::any_of(
          procs, [&](const Cpu& other) { return other.core == cpu.core; });
      // At random among equals, or a neighbour like us would make the same
      // move.
      const std::tuple rank(shares_core, cpu.node != proc.node,
                            uint64_t{random()});
      if (best == nullptr || rank < best_rank) {
        best = &cpu;
        best_rank = rank;
      }
    }
    if (best == nullptr) break;
    proc = *best;
    moved = true;
  }
  return moved;
}

CpuLoads NeighbourMeter::Measure(const Scheduler& scheduler) {
  const CpuNanos before =
      std::exchange(busy_, ParseBusyTimes(ReadKernelFile("/proc/stat").text));
  const int64_t now = Now();
  const int64_t elapsed = now - std::exchange(measured_at_, now);

  CpuNanos ours;
  std::map<pid_t, int64_t> previous = std::exchange(thread_times_, {});
  scheduler.machines.ForEach([&](const Machine& machine) {
    const pid_t tid = machine.tid.Get();
    const int64_t used = machine.CpuTime();
    if (used == 0) return;
    thread_times_[tid] = used;
    ours[machine.pinned_cpu()] += used - previous[tid];
  });

  CpuLoads foreign;
  for (const auto& [cpu, busy] : busy_) {
    const auto earlier = before.find(cpu);
    if (earlier == before.end()) continue;
    foreign[cpu] = static_cast<double>(busy - earlier->second - ours[cpu]) /
                   static_cast<double>(elapsed);
  }
  return foreign;
}

}  // namespace weft::internal
