// A real cgroup quota, in the guest.

#include <algorithm>
#include <cstdlib>
#include <string>

#include "daemon/trace/reader.h"
#include "ebpf/kernel_recorder.h"
#include "gtest/gtest.h"
#include "tests/integration/daemon/child.h"
#include "tests/integration/daemon/weftd.h"
#include "tests/vm/guest_cgroup.h"

namespace weft::testing {
namespace {

TEST(Quota, ShowsAsThrottling) {
  const internal::GuestCgroup cgroup("throttled");
  const Child load({kLoad, "overload"}, {.set_up = [&] {
                     cgroup.Enter();
                     setenv("WEFTMAXPROCS", "1", 1);
                   }});
  const Weftd weftd({PidFlag(load)});
  const std::string throttled = "weft_cgroup_throttled_seconds_total";
  const std::string idle = "weft_kernel_displaced_seconds_total by=idle";
  const Metrics before = weftd.ScrapeWith(idle);
  EXPECT_EQ(before.Sum(throttled), 0);

  cgroup.SetQuota(0.2);
  Metrics after;
  const auto growth = [&](const std::string& selector) {
    return after.Sum(selector) - before.Sum(selector);
  };
  // The alert's signal, at four times its threshold. The kernel's view is of a
  // P that waits beside an idle CPU.
  EXPECT_TRUE(Eventually([&] {
    after = weftd.Scrape();
    const double elapsed = growth("weft_proc_seconds_total");
    return growth(throttled) / elapsed > 0.2 && growth(idle) / elapsed > 0.2;
  })) << after.text;
  EXPECT_EQ(after.Sum("weft_cgroup_quota_cpus"), 0.2);
  EXPECT_GT(after.Sum("weft_cgroup_throttled_periods_total"), 0);
}

TEST(Quota, ShowsInATraceAsWaitingForAnIdleCpu) {
  const internal::GuestCgroup cgroup("traced");
  cgroup.SetQuota(0.2);
  const Child spinner([&] {
    cgroup.Enter();
    while (true) asm volatile("");
  });
  const auto recorder = ebpf::KernelRecorder::Start(spinner.pid());
  ASSERT_TRUE(recorder.ok()) << recorder.status();
  std::string bytes;
  internal::trace::AppendPreamble(bytes);
  AppendChunk(bytes, internal::trace::ProcessInfo{});
  EXPECT_TRUE(Eventually([&] {
    (*recorder)->Drain(bytes);
    const daemon::Trace trace = daemon::ReadTrace(bytes).value();
    return std::ranges::any_of(trace.off_cpu, [](const auto& off) {
      return off.runnable && off.idle && off.end - off.begin > 30'000'000;
    });
  }));
}

}  // namespace
}  // namespace weft::testing
