#include "daemon/tuning/findings.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <fstream>
#include <map>
#include <sstream>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace weft::daemon {
namespace {

namespace fs = std::filesystem;
using absl::StrCat;
using Words = std::vector<std::string>;

constexpr char kCpuDirectory[] = "sys/devices/system/cpu/";
// The shallowest sleeping states take about 2 µs.
constexpr int64_t kSlowWakeMicros = 10;

Words WordsOf(absl::string_view line) {
  return absl::StrSplit(line, absl::ByAnyChar(" \t"), absl::SkipEmpty());
}

int64_t NumberOr(absl::string_view text, int64_t otherwise) {
  int64_t number = 0;
  return absl::SimpleAtoi(text, &number) ? number : otherwise;
}

Cpus Without(Cpus cpus, const Cpus& others) {
  for (const int cpu : others) cpus.erase(cpu);
  return cpus;
}

std::string Name(const Cpus& cpus) {
  return StrCat(cpus.size() == 1 ? "CPU " : "CPUs ", FormatCpuList(cpus));
}

class Inspection {
 public:
  Inspection(const Cpus& cpus, fs::path root)
      : root_(std::move(root)),
        cpus_(cpus),
        online_(ReadCpus(StrCat(kCpuDirectory, "online"))),
        others_(Without(online_, cpus)),
        isolated_(ReadIsolated()),
        tickless_(ReadCpus(StrCat(kCpuDirectory, "nohz_full"))) {}

  std::vector<Finding> Run(const internal::CpuLimit& limit) && {
    if (limit.cpus > 0) {
      Add("quota",
          StrCat("A quota of ", limit.cpus, " CPUs stops every P once it is ",
                 "used up, as it has been in ", limit.throttled_periods,
                 " periods."),
          StrCat("Lift it in ", absl::CHexEscape(limit.source),
                 ", and limit the service by a cpuset."));
    }
    CheckIsolation();
    CheckSiblings();
    CheckInterrupts();
    CheckIrqbalance();
    CheckGovernors();
    CheckIdleStates();
    CheckMemory();
    CheckPlatform();
    return std::move(findings_);
  }

 private:
  std::string ReadBytes(const fs::path& path) const {
    std::ostringstream bytes;
    bytes << std::ifstream(root_ / path).rdbuf();
    return std::move(bytes).str();
  }
  std::string Read(const fs::path& path) const {
    return std::string(absl::StripAsciiWhitespace(ReadBytes(path)));
  }
  std::string ReadOfCpu(int cpu, absl::string_view path) const {
    return Read(StrCat(kCpuDirectory, "cpu", cpu, "/", path));
  }
  Words ReadLines(const fs::path& path) const {
    return absl::StrSplit(Read(path), '\n', absl::SkipEmpty());
  }
  Cpus ReadCpus(const fs::path& path) const {
    return ParseCpuList(Read(path)).value_or(Cpus());
  }

  Cpus ReadIsolated() const {
    Cpus isolated = ReadCpus(StrCat(kCpuDirectory, "isolated"));
    isolated.merge(ReadCpus("sys/fs/cgroup/cpuset.cpus.isolated"));
    // A container or an older kernel shows only the process's own partition.
    for (absl::string_view line : ReadLines("proc/self/cgroup")) {
      if (!absl::ConsumePrefix(&line, "0::/")) continue;
      for (fs::path group = std::string(line);; group = group.parent_path()) {
        const fs::path directory = "sys/fs/cgroup" / group;
        if (Read(directory / "cpuset.cpus.partition") == "isolated") {
          isolated.merge(ReadCpus(directory / "cpuset.cpus.effective"));
        }
        if (!group.has_relative_path()) break;
      }
    }
    return isolated;
  }

  // While the Ps take every CPU, there is no list to suggest.
  std::string OwnList() const {
    return others_.empty() ? "P_CPUS" : FormatCpuList(cpus_);
  }
  std::string OtherList() const {
    return others_.empty() ? "OTHER_CPUS" : FormatCpuList(others_);
  }

  void Add(const char* topic, std::string problem, std::string remedy) {
    findings_.push_back({topic, std::move(problem), std::move(remedy)});
  }

  void CheckIsolation() {
    if (online_.empty()) return;
    if (others_.empty()) {
      Add("housekeeping",
          "The Ps take every CPU, so the rest of the system runs on theirs.",
          "Split the CPUs into P_CPUS and OTHER_CPUS with taskset, a cpuset or "
          "Options::cpus.");
    }
    if (const Cpus shared = Without(cpus_, isolated_); !shared.empty()) {
      Add("isolation",
          StrCat("The kernel may put any task on ", Name(shared), "."),
          StrCat("Use an isolated cpuset partition, or boot with isolcpus=",
                 OwnList(), "."));
    }
    if (const Cpus ticking = Without(cpus_, tickless_); !ticking.empty()) {
      std::error_code ignored;
      const bool built =
          fs::exists(root_ / kCpuDirectory / "nohz_full", ignored);
      Add("tick",
          StrCat("The kernel's tick interrupts busy Ps on ", Name(ticking),
                 "."),
          StrCat("Boot ", built ? "" : "a kernel that has CONFIG_NO_HZ_FULL ",
                 "with nohz_full=", OwnList(),
                 ", which makes system calls dearer."));
    }
  }

  void CheckSiblings() {
    Cpus with_procs;
    Cpus with_others;
    for (const int cpu : cpus_) {
      const Cpus core =
          ParseCpuList(ReadOfCpu(cpu, "topology/thread_siblings_list"))
              .value_or(Cpus());
      for (const int sibling : Without(core, {cpu})) {
        if (cpus_.contains(sibling)) {
          with_procs.insert(cpu);
        } else if (!isolated_.contains(sibling)) {
          with_others.insert(sibling);
        }
      }
    }
    if (!with_procs.empty()) {
      Add("smt", StrCat("Ps share cores on ", Name(with_procs), "."),
          "Set Options::skip_smt_siblings, or boot with nosmt.");
    }
    if (!with_others.empty()) {
      Add("smt",
          StrCat("Other tasks may use the Ps' cores through ",
                 Name(with_others), "."),
          "Isolate those too and leave them idle, or boot with nosmt.");
    }
  }

  // Those that have come to a P's CPU and are still routed there.
  void CheckInterrupts() {
    const Words lines = ReadLines("proc/interrupts");
    if (lines.empty()) return;
    const Words columns = WordsOf(lines[0]);
    std::multimap<int64_t, std::string, std::greater<>> busiest;
    Cpus hit;
    for (const std::string& line : lines) {
      const Words words = WordsOf(line);
      if (words.size() < columns.size() + 2) continue;
      const int64_t irq = NumberOr(absl::StripSuffix(words[0], ":"), -1);
      Cpus routed =
          ReadCpus(StrCat("proc/irq/", irq, "/effective_affinity_list"));
      if (routed.empty()) {
        routed = ReadCpus(StrCat("proc/irq/", irq, "/smp_affinity_list"));
      }
      int64_t total = 0;
      for (size_t i = 0; i < columns.size(); ++i) {
        const int cpu = NumberOr(absl::StripPrefix(columns[i], "CPU"), -1);
        const int64_t count = NumberOr(words[i + 1], 0);
        if (count <= 0 || !cpus_.contains(cpu) || !routed.contains(cpu))
          continue;
        total += count;
        hit.insert(cpu);
      }
      if (total == 0) continue;
      busiest.emplace(total,
                      StrCat(irq, " (", absl::CHexEscape(words.back()), ")"));
    }
    if (busiest.empty()) return;
    Words named;
    for (const auto& [total, name] : busiest) {
      if (named.size() < 3) named.push_back(name);
    }
    Add("interrupts",
        StrCat("Devices interrupt ", Name(hit), ", most through IRQ ",
               absl::StrJoin(named, ", "), "."),
        StrCat("Write ", OtherList(),
               " to /proc/irq/IRQ/smp_affinity_list, or boot with irqaffinity=",
               OtherList(), "."));
  }

  void CheckIrqbalance() {
    std::error_code error;
    for (fs::directory_iterator entry(root_ / "proc", error), end;
         !error && entry != end; entry.increment(error)) {
      const fs::path process = "proc" / entry->path().filename();
      if (Read(process / "comm") != "irqbalance") continue;
      // It spares these two kinds unless it is told which to spare.
      Cpus exposed = Without(Without(cpus_, isolated_), tickless_);
      const std::string environment = ReadBytes(process / "environ");
      for (absl::string_view variable : absl::StrSplit(environment, '\0')) {
        if (absl::ConsumePrefix(&variable, "IRQBALANCE_BANNED_CPULIST=")) {
          exposed = Without(cpus_, ParseCpuList(variable).value_or(Cpus()));
        }
      }
      if (exposed.empty()) continue;
      return Add("irqbalance",
                 StrCat("irqbalance runs, and may move interrupts to ",
                        Name(exposed), "."),
                 StrCat("Stop it, or set IRQBALANCE_BANNED_CPULIST=", OwnList(),
                        " in its environment."));
    }
  }

  void CheckGovernors() {
    std::map<std::string, Cpus> users;
    for (const int cpu : cpus_) {
      users[ReadOfCpu(cpu, "cpufreq/scaling_governor")].insert(cpu);
    }
    for (const auto& [governor, cpus] : users) {
      if (governor.empty() || governor == "performance") continue;
      Add("frequency",
          StrCat("The governor ", absl::CHexEscape(governor), " may slow ",
                 Name(cpus), "."),
          StrCat("Write performance to /", kCpuDirectory,
                 "cpuN/cpufreq/scaling_governor."));
    }
  }

  // The longest wake-up that the kernel may choose for `cpu`.
  int64_t WakeLimit(int cpu, int64_t of_all) const {
    const std::string own = ReadOfCpu(cpu, "power/pm_qos_resume_latency_us");
    if (own == "n/a") return 0;
    const int64_t micros = NumberOr(own, 0);
    return micros == 0 ? of_all : std::min(micros, of_all);
  }

  void CheckIdleStates() {
    int32_t of_all = INT32_MAX;
    if (const std::string held = ReadBytes("dev/cpu_dma_latency");
        held.size() == sizeof(of_all)) {
      std::memcpy(&of_all, held.data(), sizeof(of_all));
    }
    Cpus sleepy;
    std::pair<int64_t, std::string> deepest;
    for (const int cpu : cpus_) {
      const int64_t limit = WakeLimit(cpu, of_all);
      for (int index = 0;; ++index) {
        const auto field = [&](const char* name) {
          return ReadOfCpu(cpu, StrCat("cpuidle/state", index, "/", name));
        };
        const int64_t micros = NumberOr(field("latency"), -1);
        if (micros < 0) break;
        if (micros <= kSlowWakeMicros || micros > limit ||
            field("disable") == "1") {
          continue;
        }
        sleepy.insert(cpu);
        deepest = std::max(deepest, {micros, field("name")});
      }
    }
    if (sleepy.empty()) return;
    Add("idle",
        StrCat("Waking from idle takes up to ", deepest.first, " us (",
               absl::CHexEscape(deepest.second), ") on ", Name(sleepy), "."),
        StrCat("Write ", kSlowWakeMicros, " to /", kCpuDirectory,
               "cpuN/power/pm_qos_resume_latency_us."));
  }

  void CheckMemory() {
    constexpr char kHugePages[] = "sys/kernel/mm/transparent_hugepage/enabled";
    if (absl::StrContains(Read(kHugePages), "[always]")) {
      Add("huge pages",
          "Transparent huge pages are always on, so page faults and khugepaged "
          "can stall a P.",
          StrCat("Write madvise to /", kHugePages, "."));
    }
    if (NumberOr(Read("proc/sys/kernel/numa_balancing"), 0) != 0) {
      Add("numa", "NUMA balancing unmaps pages to see who faults on them.",
          "Run sysctl kernel.numa_balancing=0.");
    }
    if (Read("sys/kernel/mm/ksm/run") == "1") {
      Add("ksm", "Same-page merging runs, and a write to a merged page faults.",
          "Write 2 to /sys/kernel/mm/ksm/run.");
    }
    if (ReadLines("proc/swaps").size() > 1) {
      Add("swap", "Swap is on, so touching a page may wait for it.",
          "Run swapoff -a, or lock the service's memory.");
    }
  }

  void CheckPlatform() {
    const std::string clock =
        Read("sys/devices/system/clocksource/clocksource0/current_clocksource");
    if (clock == "hpet" || clock == "acpi_pm" || clock == "jiffies") {
      Add("clock",
          StrCat("The clock source is ", clock, ", which is slow or coarse."),
          "See in dmesg why the kernel gave up the CPU's own counter.");
    }
    for (const std::string& line : ReadLines("proc/cpuinfo")) {
      if (!line.starts_with("flags")) continue;
      if (std::ranges::count(WordsOf(line), "hypervisor") == 0) return;
      return Add("hypervisor",
                 "This is a virtual machine: the host can pause a CPU, and "
                 "waking an idle one is slow.",
                 "Use dedicated host cores, or bare metal.");
    }
  }

  const fs::path root_;
  const Cpus cpus_;
  const Cpus online_;
  const Cpus others_;
  const Cpus isolated_;
  const Cpus tickless_;
  std::vector<Finding> findings_;
};

}  // namespace

std::vector<Finding> FindLatencyRisks(const Cpus& cpus,
                                      const internal::CpuLimit& limit,
                                      const fs::path& root) {
  return Inspection(cpus, root).Run(limit);
}

}  // namespace weft::daemon
