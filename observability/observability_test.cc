#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <random>
#include <string>
#include <system_error>

#include "absl/time/time.h"
#include "gtest/gtest.h"
#include "observability/histogram.h"
#include "observability/labels.h"
#include "observability/segment.h"
#include "observability/shared_segment.h"
#include "observability/snapshot.h"
#include "observability/stats.h"
#include "tests/support/build.h"

namespace weft::internal {
namespace {

// This process's descriptor of a segment, or -1.
int SegmentFd() {
  for (const auto& fd : std::filesystem::directory_iterator("/proc/self/fd")) {
    std::error_code gone;
    if (read_symlink(fd.path(), gone).string().starts_with("/memfd:weft")) {
      return std::stoi(fd.path().filename());
    }
  }
  return -1;
}

TEST(SharedSegment, IsSealedSparseAndClosedOnExec) {
  const SharedSegment segment(std::string(500, 'x'));
  EXPECT_EQ(segment->header.magic, kSegmentMagic);
  EXPECT_EQ(segment->header.pid, getpid());
  EXPECT_EQ(segment->header.service.back(), 'x');
  EXPECT_EQ(segment->process.procs.Get(), 0);

  const int fd = SegmentFd();
  EXPECT_EQ(fcntl(fd, F_GETFD), FD_CLOEXEC);
  EXPECT_EQ(ftruncate(fd, 0), -1);
  EXPECT_EQ(write(fd, "x", 1), -1);
  struct stat status = {};
  ASSERT_EQ(fstat(fd, &status), 0);
  EXPECT_EQ(status.st_blocks * 512, getpagesize());
}

TEST(SharedSegment, StaysMappedOnceUnpublished) {
  SharedSegment segment("test");
  segment->process.procs.Set(3);
  segment.Unpublish();
  EXPECT_EQ(SegmentFd(), -1);
  EXPECT_EQ(segment->process.procs.Get(), 3);
}

TEST(SharedSegmentDeathTest, AForkedChildCannotWriteIt) {
  WEFT_SKIP_IF(test::IsEmulated(), "qemu-user ignores MADV_DONTFORK");
  const SharedSegment segment("test");
  EXPECT_DEATH(segment->process.procs.Set(3), "");
  EXPECT_EQ(segment->process.procs.Get(), 0);
}

TEST(SharedSegmentDeathTest, AvoidsTheStandardStreams) {
  EXPECT_EXIT(
      {
        close(STDIN_FILENO);
        const SharedSegment segment("test");
        _exit(SegmentFd() > STDERR_FILENO ? 0 : 1);
      },
      testing::ExitedWithCode(0), "");
}

void CountUnderLimit(int resource, rlim_t value) {
  const rlimit limit = {.rlim_cur = value, .rlim_max = value};
  setrlimit(resource, &limit);
  const SharedSegment segment("test");
  segment->procs.back().turns.Set(7);
  _exit(static_cast<int>(segment->procs.back().turns.Get()));
}

TEST(SharedSegmentDeathTest, FallsBackToPrivateMemory) {
  EXPECT_EXIT(CountUnderLimit(RLIMIT_FSIZE, 4096), testing::ExitedWithCode(7),
              "weftd cannot see this process: RLIMIT_FSIZE");
  EXPECT_EXIT(CountUnderLimit(RLIMIT_NOFILE, 0), testing::ExitedWithCode(7),
              "weftd cannot see this process: memfd_create");
}

TEST(LatencyBucket, AgreesWithASearchOfTheBounds) {
  const auto check = [](int64_t nanos) {
    EXPECT_EQ(LatencyBucket(nanos),
              std::ranges::lower_bound(kLatencyBounds, nanos) -
                  kLatencyBounds.begin())
        << nanos;
  };
  for (const int64_t bound : kLatencyBounds) {
    for (const int offset : {-1, 0, 1}) check(bound + offset);
  }
  std::seed_seq seed = {1};
  std::mt19937_64 random(seed);
  for (int i = 0; i < 10000; ++i) {
    check(static_cast<int64_t>(random() >> (1 + i % 63)));
  }
}

TEST(LatencyHistogram, InterpolatesQuantiles) {
  LatencyCounters counters;
  LatencyHistogram empty;
  EXPECT_EQ(empty.Quantile(0.5), absl::ZeroDuration());

  counters.Record(1500, 8);
  counters.Record(60'000'000'000, 2);
  LatencyHistogram histogram;
  AddLatencies(counters, histogram);
  EXPECT_EQ(histogram.Count(), 10);
  EXPECT_EQ(histogram.Sum(), absl::Seconds(120) + absl::Microseconds(12));
  EXPECT_EQ(histogram.Quantile(0), absl::Microseconds(1));
  EXPECT_EQ(histogram.Quantile(0.4), absl::Nanoseconds(1500));
  EXPECT_EQ(histogram.Quantile(1), absl::Seconds(10));
  EXPECT_EQ(histogram.Since(histogram).Count(), 0);
  EXPECT_EQ(histogram.Since(empty).Sum(), histogram.Sum());
}

TEST(Summarize, AddsRetiredProcsAndPlainThreads) {
  const SharedSegment segment("test");
  segment->process.procs.Set(1);
  segment->process.procs_ever.Set(2);
  segment->procs[0].without_proc.created.Set(5);
  for (int p = 0; p < 3; ++p) {
    ProcCounters& proc = segment->procs[p];
    proc.fibers.created.Set(1);
    proc.fibers.finished.Set(2);
    proc.steals.front().Set(1);
    proc.steals.back().Set(10);
    proc.evictions[static_cast<size_t>(Eviction::kUndeclared)].Set(4);
    proc.latencies.Record(100, 3);
  }
  const Stats stats = Summarize(*segment);
  EXPECT_EQ(stats.procs, 1);
  EXPECT_EQ(stats.fibers_created, 7);
  EXPECT_EQ(stats.fibers, 3);
  EXPECT_EQ(stats.steals, 22);
  EXPECT_EQ(stats.undeclared_handovers, 8);
  EXPECT_EQ(stats.preemptions, 0);
  EXPECT_EQ(stats.latencies.Count(), 6);
}

}  // namespace
}  // namespace weft::internal
