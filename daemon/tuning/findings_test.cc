#include "daemon/tuning/findings.h"

#include <fstream>
#include <map>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"

namespace weft::daemon {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using Files = std::map<std::string, std::string>;

const std::string kCpu = "sys/devices/system/cpu/";

// The Ps are on CPUs 2 and 3. CPU 4 is offline, and 6 is 2's sibling.
Files TunedHost() {
  Files files = {
      {kCpu + "online", "0-3,5-6"},
      {kCpu + "isolated", "2-3,6"},
      {kCpu + "nohz_full", "2-3"},
      {kCpu + "cpu0/cpufreq/scaling_governor", "powersave"},
      {kCpu + "cpu2/topology/thread_siblings_list", "2,6"},
      {kCpu + "cpu3/topology/thread_siblings_list", "3"},
      {"proc/interrupts",
       "      CPU0 CPU1 CPU2 CPU3 CPU5 CPU6\n"
       "  24:    9    0    5    0    0    0 PCI-MSI 1-edge eth0-rx\n"
       "  25:    0    0    0    0    9    0 PCI-MSI 2-edge silent\n"
       "  26:    0    0    0   70    0    0 PCI-MSI 3-edge nvme\x1b\n"
       " LOC:   99   99   99   99   99   99 Local timer interrupts\n"
       " ERR:    0"},
      {"proc/irq/24/effective_affinity_list", "0"},
      {"proc/irq/24/smp_affinity_list", "0-6"},
      {"proc/irq/25/effective_affinity_list", "3"},
      {"proc/irq/26/smp_affinity_list", "1"},
      {"proc/7/comm", "irqbalance"},
      {"proc/self/cgroup", "0::/weft/service"},
      {"proc/swaps", "Filename Type Size Used Priority"},
      {"proc/sys/kernel/numa_balancing", "0"},
      {"proc/cpuinfo", "model name : no hypervisor\nflags : fpu tsc"},
      {"sys/kernel/mm/ksm/run", "0"},
      {"sys/kernel/mm/transparent_hugepage/enabled", "always [madvise] never"},
      {"sys/devices/system/clocksource/clocksource0/current_clocksource",
       "tsc"}};
  for (const std::string cpu : {"cpu2/", "cpu3/"}) {
    files.insert({{kCpu + cpu + "cpufreq/scaling_governor", "performance"},
                  {kCpu + cpu + "power/pm_qos_resume_latency_us", "0"},
                  {kCpu + cpu + "cpuidle/state0/latency", "2"},
                  {kCpu + cpu + "cpuidle/state1/latency", "133"},
                  {kCpu + cpu + "cpuidle/state1/name", "C6"},
                  {kCpu + cpu + "cpuidle/state1/disable", "1"}});
  }
  return files;
}

// One line for each finding. An empty text stands for no file.
std::string Inspect(Files changes, const Cpus& cpus = {2, 3},
                    const internal::CpuLimit& limit = {}) {
  const fs::path root = testing::TempDir() + "/host";
  fs::remove_all(root);
  changes.merge(TunedHost());
  for (const auto& [path, text] : changes) {
    if (text.empty()) continue;
    fs::create_directories((root / path).parent_path());
    const bool binary = text.contains('\0');
    std::ofstream(root / path) << text << (binary ? "" : "\n");
  }
  std::string lines;
  for (const Finding& finding : FindLatencyRisks(cpus, limit, root)) {
    absl::StrAppend(&lines, finding.topic, ": ", finding.problem, " ",
                    finding.remedy, "\n");
  }
  return lines;
}

auto IsOnly(const std::string& pattern) {
  return testing::AllOf(testing::MatchesRegex(pattern + ".*"),
                        testing::MatchesRegex("[^\n]*\n"));
}

TEST(Findings, NoneOnATunedHostOrOneThatCannotBeRead) {
  EXPECT_EQ(Inspect({}), "");
  EXPECT_THAT(FindLatencyRisks({0}, {}, "/absent"), testing::IsEmpty());
}

TEST(Findings, EachSettingGivesItsOwn) {
  const std::vector<std::array<std::string, 3>> cases = {
      {kCpu + "isolated", "2,6", "isolation: .* CPU 3\\. .*isolcpus=2-3"},
      {kCpu + "isolated", "2-3", "smt: Other .* CPU 6\\."},
      {kCpu + "nohz_full", "(null)", "tick: .* CPUs 2-3\\. Boot with"},
      {kCpu + "nohz_full", "", "tick: .*CONFIG_NO_HZ_FULL"},
      {kCpu + "cpu3/topology/thread_siblings_list", "2-3", "smt: Ps share"},
      {kCpu + "cpu3/cpufreq/scaling_governor", "schedutil",
       "frequency: .*schedutil may slow CPU 3\\."},
      {kCpu + "cpu2/cpuidle/state1/disable", "0",
       "idle: .*133 us \\(C6\\) on CPU 2\\."},
      {"proc/irq/24/effective_affinity_list", "2",
       "interrupts: .* CPU 2, .* 24 \\(eth0-rx\\)\\. Write 0-1,5-6 "},
      {"proc/7/environ", "A=1\0IRQBALANCE_BANNED_CPULIST=2\0"s,
       "irqbalance: .* CPU 3\\."},
      {"proc/swaps", "Filename Type\n/swap file", "swap: "},
      {"proc/sys/kernel/numa_balancing", "1", "numa: "},
      {"proc/cpuinfo", "flags : fpu hypervisor lm", "hypervisor: "},
      {"sys/kernel/mm/ksm/run", "1", "ksm: "},
      {"sys/kernel/mm/transparent_hugepage/enabled", "[always] madvise never",
       "huge pages: "},
      {"sys/devices/system/clocksource/clocksource0/current_clocksource",
       "hpet", "clock: .*hpet"}};
  for (const auto& [path, text, pattern] : cases) {
    EXPECT_THAT(Inspect({{path, text}}), IsOnly(pattern)) << path;
  }
  EXPECT_THAT(Inspect({}, {2, 3}, {1.5, "/a/cpu.max", 7, 0}),
              IsOnly("quota: .*1\\.5 CPUs.* 7 periods.*/a/cpu.max"));
}

TEST(Findings, NameTheBusiestInterruptsFirstAndAsText) {
  EXPECT_THAT(Inspect({{"proc/irq/24/effective_affinity_list", "2"},
                       {"proc/irq/26/smp_affinity_list", "0-3"}}),
              testing::HasSubstr("CPUs 2-3, most through IRQ 26 (nvme\\x1b), "
                                 "24 (eth0-rx)."));
}

TEST(Findings, KnowEachWayToIsolate) {
  const std::string group = "sys/fs/cgroup/weft/cpuset.cpus.";
  EXPECT_EQ(Inspect({{kCpu + "isolated", ""},
                     {"sys/fs/cgroup/cpuset.cpus.isolated", "2-3,6"}}),
            "");
  Files files = {{kCpu + "isolated", "6"},
                 {group + "partition", "isolated"},
                 {group + "effective", "2-3"}};
  EXPECT_EQ(Inspect(files), "");
  files[group + "partition"] = "isolated invalid (Parent is not a root)";
  EXPECT_THAT(Inspect(files), IsOnly("isolation: "));
  files[kCpu + "nohz_full"] = "2";
  EXPECT_THAT(Inspect(files), testing::HasSubstr("move interrupts to CPU 3."));
}

TEST(Findings, KnowEachWayToForbidADeepIdleState) {
  const auto with = [](const std::string& path, const std::string& text) {
    return Inspect({{kCpu + "cpu2/cpuidle/state1/disable", "0"}, {path, text}});
  };
  const std::string own = kCpu + "cpu2/power/pm_qos_resume_latency_us";
  EXPECT_EQ(with(own, "n/a"), "");
  EXPECT_EQ(with(own, "132"), "");
  EXPECT_THAT(with(own, "133"), IsOnly("idle: "));
  EXPECT_EQ(with("dev/cpu_dma_latency", "\1\0\0\0"s), "");
  EXPECT_THAT(with("dev/cpu_dma_latency", "\0\1\0\0"s), IsOnly("idle: "));
}

TEST(Findings, SuggestNoListWhileThePsTakeEveryCpu) {
  EXPECT_THAT(Inspect({}, {0, 1, 2, 3, 5, 6}),
              testing::MatchesRegex("housekeeping: .*isolcpus=P_CPUS.*"));
}

}  // namespace
}  // namespace weft::daemon
