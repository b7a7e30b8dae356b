#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "tests/integration/tracing/support.h"
#include "tests/support/fixture.h"

namespace weft::test {
namespace {

namespace fs = std::filesystem;
using daemon::Trace;
using ::testing::HasSubstr;

std::vector<fs::path> FilesIn(const fs::path& directory) {
  return {fs::directory_iterator(directory), {}};
}

// On one P with no preemption, a sleeper wakes over 40 ms late.
void PlantDelay() {
  Task<void> sleeper = Spawn(
      {.name = "victim"}, [] { Sleep(absl::Milliseconds(10)).IgnoreError(); });
  Yield();
  Spawn({.name = "culprit"}, [] { Compute(absl::Milliseconds(60)); }).Join();
  sleeper.Join();
}

const Options kOneP = {.max_procs = 1, .slice = kNoPreemption};

TEST(FlightTest, SavesALongDelayOnceInEachPause) {
  const fs::path directory = FreshPath("flights");
  RunFiber(kOneP, [&] {
    Spawn({.name = "early"}, [] {}).Join();
    ASSERT_TRUE(trace::StartFlightRecorder(
                    {.directory = directory, .delay = absl::Milliseconds(40)})
                    .ok());
    for (int i = 0; i < 3; ++i) PlantDelay();
  });
  const std::vector files = FilesIn(directory);
  ASSERT_EQ(files.size(), 1);
  const Trace trace = ReadBack(files[0]);
  EXPECT_EQ(trace.damage, "");
  EXPECT_THAT(trace.process.cause, HasSubstr(" waited "));
  EXPECT_EQ(FiberNamed(trace, "early"), 0);
  EXPECT_TRUE(std::ranges::any_of(trace.spans, [](const Trace::Span& span) {
    return span.state == Trace::State::kRunnable &&
           span.end - span.begin >= 40'000'000;
  }));
}

TEST(FlightTest, SavesAgainAfterThePause) {
  const fs::path directory = FreshPath("flights");
  RunFiber(kOneP, [&] {
    ASSERT_TRUE(trace::StartFlightRecorder(
                    {.directory = directory, .pause = absl::Milliseconds(1)})
                    .ok());
    EXPECT_TRUE(Eventually([&] {
      PlantDelay();
      return FilesIn(directory).size() >= 2;
    }));
  });
}

TEST(FlightTest, SavesOnlyItsHistoryOnRequest) {
  RunFiber(kOneP, [&] {
    EXPECT_THAT(trace::SaveFlight("").status().ToString(), HasSubstr("is off"));
    ASSERT_TRUE(trace::StartFlightRecorder({.directory = FreshPath("flights"),
                                            .delay = absl::InfiniteDuration(),
                                            .history = absl::Milliseconds(700)})
                    .ok());
    trace::Log("when", "long ago");
    ASSERT_TRUE(Sleep(absl::Milliseconds(750)).ok());
    trace::Log("when", "just now");
    const absl::StatusOr<std::string> path = trace::SaveFlight("a test asked");
    ASSERT_TRUE(path.ok());
    const Trace trace = ReadBack(*path);
    EXPECT_EQ(trace.process.cause, "a test asked");
    ASSERT_EQ(trace.logs.size(), 1);
    EXPECT_EQ(trace.texts[trace.logs[0].message], "just now");
    trace::StopFlightRecorder();
    EXPECT_FALSE(trace::IsEnabled());
  });
}

TEST(FlightTest, StaysWithinItsDiskAndDeletesOnlyItsOwn) {
  constexpr size_t kLimit = size_t{1} << 20;
  const fs::path directory = FreshPath("flights");
  fs::create_directory(directory);
  const fs::path other = directory / "a.trace";
  std::ofstream(other) << std::string(2 * kLimit, 'x');
  RunFiber(kOneP, [&] {
    ASSERT_TRUE(trace::StartFlightRecorder({.directory = directory,
                                            .delay = absl::InfiniteDuration(),
                                            .max_bytes = kLimit})
                    .ok());
    size_t saved = 0;
    while (saved < 3 * kLimit) {
      for (int i = 0; i < 5000; ++i) trace::Log("", std::string(1000, 'x'));
      const absl::StatusOr<std::string> path = trace::SaveFlight("");
      ASSERT_TRUE(path.ok());
      const Trace trace = ReadBack(*path);
      EXPECT_EQ(trace.damage, "");
      EXPECT_EQ(trace.dropped, 0);
      saved += fs::file_size(*path);
      size_t total = 0;
      for (const fs::path& file : FilesIn(directory)) {
        if (file != other) total += fs::file_size(file);
      }
      ASSERT_LE(total, kLimit);
    }
  });
  EXPECT_TRUE(fs::exists(other));
}

TEST(FlightTest, RefusesOptionsThatCannotWork) {
  RunFiber({}, [] {
    const auto error = [](const trace::FlightOptions& options) {
      return trace::StartFlightRecorder(options).ToString();
    };
    const std::string good = FreshPath("flights");
    EXPECT_THAT(error({}), HasSubstr("directory is empty"));
    EXPECT_THAT(error({.directory = "/dev/null/a"}),
                HasSubstr("\"/dev/null/a\": Not a directory"));
    EXPECT_THAT(error({.directory = good, .max_bytes = 5}), HasSubstr("1 MiB"));
    EXPECT_EQ(error({.directory = good}), "OK");
    EXPECT_THAT(error({.directory = good}), HasSubstr("already on"));
  });
}

}  // namespace
}  // namespace weft::test
