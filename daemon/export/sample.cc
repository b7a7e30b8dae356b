#include "daemon/export/sample.h"

#include <cstdint>
#include <string>

#include "daemon/trace/testing.h"
#include "observability/labels.h"

namespace weft::daemon {

std::string SampleTrace() {
  using enum internal::trace::EventKind;
  using internal::Activity;
  using internal::WaitReason;
  constexpr Nanos kMs = 1'000'000;
  constexpr uint64_t kBoss = 1;
  constexpr uint64_t kHelper = 2;
  constexpr uint64_t kOdd = 3;

  TraceBuilder b("</script><h2>service");
  const uintptr_t work = b.Function("Work", "src/work.cc", 7);
  const uintptr_t take = b.Function("Take", "src/queue.cc", 21);
  const uintptr_t save = b.Function("Save", "src/disk.cc", 33);

  TraceBuilder::Events& p0 = b.Proc(0);
  p0.Put<kGrant>(0, 100).Put<kPlace>(0, 0, 4).Put<kActivity>(0,
                                                             Activity::kBusy);
  p0.Put<kCreate>(0, kBoss, 0, p0.Site("src/main.cc", 4));
  p0.Put<kName>(0, kBoss, "boss").Put<kRun>(0, kBoss, 0);
  p0.Put<kTaskBegin>(2 * kMs, kBoss, 1, "checkout");
  p0.Put<kCreate>(5 * kMs, kHelper, kBoss, p0.Site("src/main.cc", 42));
  p0.Put<kName>(5 * kMs, kHelper, "helper");
  p0.Put<kRegionBegin>(10 * kMs, kBoss, "outer");
  p0.Put<kRegionBegin>(12 * kMs, kBoss, "inner");
  p0.Put<kLog>(15 * kMs, kBoss, "cart", "<img src=x onerror=alert(1)> paid");
  p0.Put<kRegionEnd>(28 * kMs, kBoss);
  p0.Put<kWake>(30 * kMs, kHelper, internal::trace::WakeCause::kFiber, kBoss,
                0);
  p0.Put<kRegionEnd>(35 * kMs, kBoss).Put<kTaskEnd>(38 * kMs, kBoss, 1);
  p0.Put<kPark>(40 * kMs, kBoss, WaitReason::kSleep, p0.Stack({work}));
  p0.Put<kActivity>(41 * kMs, Activity::kIdle);
  p0.Drop(77);
  p0.Put<kCreate>(90 * kMs, kOdd, 0, p0.Site("src/<b>.cc", 9));
  p0.Put<kName>(90 * kMs, kOdd, "<!--</script>\xff\n\u00e9");
  p0.Put<kRun>(91 * kMs, kOdd, kMs).Put<kFinish>(95 * kMs, kOdd, 0);

  TraceBuilder::Events& p1 = b.Proc(1);
  p1.Put<kGrant>(0, 101).Put<kActivity>(0, Activity::kSpinning);
  p1.Put<kSteal>(9 * kMs, 1, 1, internal::Distance::kNode);
  p1.Put<kActivity>(10 * kMs, Activity::kBusy);
  p1.Put<kRun>(10 * kMs, kHelper, 5 * kMs);
  p1.Put<kPark>(20 * kMs, kHelper, WaitReason::kChannelReceive,
                p1.Stack({take, work}));
  p1.Put<kRun>(50 * kMs, kHelper, 20 * kMs);
  p1.Put<kCallBegin>(60 * kMs, kHelper, p1.Stack({save, work}));
  p1.Put<kCallEnd>(80 * kMs, kHelper).Put<kFinish>(85 * kMs, kHelper, 0);

  b.Kernel().Put<kSwitch>(20 * kMs, 4, 100, 1, 0, 42, "service");
  b.Kernel().Put<kSwitch>(25 * kMs, 4, 0, 0, 100, 999, "backup");

  TraceBuilder::Events& samples = b.Samples();
  samples.Put<kSample>(8 * kMs, kBoss, 0, samples.Stack({work}), 6 * kMs, "");
  samples.Put<kSample>(18 * kMs, kHelper, 0, samples.Stack({take, work}),
                       3 * kMs, "");
  samples.Put<kSample>(45 * kMs, 0, 0, 0, kMs, "");
  return b.Bytes(100 * kMs);
}

std::string DenseTrace() {
  using enum internal::trace::EventKind;
  constexpr Nanos kEnd = 1'500'000;
  TraceBuilder b;
  for (Nanos time = 0; time < kEnd; time += 15) {
    b.Proc(0)
        .Put<kRun>(time, 1, 0)
        .Put<kPark>(time + 5, 1, internal::WaitReason::kSleep, 0)
        .Put<kWake>(time + 12, 1, internal::trace::WakeCause::kTimer, 0, 0);
  }
  return b.Bytes(kEnd);
}

}  // namespace weft::daemon
