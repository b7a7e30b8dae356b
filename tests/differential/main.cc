// Chooses the seeds to run, and reports failures and slow programs.

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <string>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "cli/flags.h"
#include "tests/differential/program.h"
#include "tests/differential/supervisor.h"

ABSL_FLAG(uint64_t, seed, 0,
          "The seed of the only program to run or, with --seconds, of the "
          "first. 0 runs the default seeds or, with --seconds, random ones.");
ABSL_FLAG(uint32_t, seconds, 0,
          "Run consecutive seeds for this long, and report slow programs.");
ABSL_FLAG(uint32_t, repeat, 1,
          "How many times to run each program, to reproduce a race.");

namespace weft::differential {
namespace {

// The short mode runs seeds 1 to this.
constexpr uint64_t kDefaultSeedCount = 32;

constexpr double kSlowRatio = 1.5;
// A shorter time is within the noise of a few kernel ticks.
constexpr absl::Duration kMinSlowTime = absl::Milliseconds(50);
constexpr size_t kConfirmationCount = 5;

double GetTimeRatio(const Comparison& comparison) {
  return absl::FDivDuration(comparison.fibers.run_time,
                            comparison.threads.run_time);
}

bool IsSlow(const Comparison& comparison) {
  return GetTimeRatio(comparison) > kSlowRatio &&
         comparison.fibers.run_time >= kMinSlowTime;
}

// Runs `program` kConfirmationCount times, and returns the run with the median
// time ratio.
absl::StatusOr<Comparison> MeasureMedian(const Program& program) {
  std::vector<Comparison> comparisons;
  while (comparisons.size() < kConfirmationCount) {
    const absl::StatusOr<Comparison> comparison = CompareBackends(program);
    if (!comparison.ok()) return comparison.status();
    comparisons.push_back(*comparison);
  }
  std::ranges::sort(comparisons, {}, GetTimeRatio);
  return comparisons[kConfirmationCount / 2];
}

std::string FormatComparison(const Comparison& comparison) {
  return absl::StrFormat(
      "%d ms on fibers (%d threads), %d ms on threads: %.2fx",
      absl::ToInt64Milliseconds(comparison.fibers.run_time),
      comparison.fibers.peak_thread_count,
      absl::ToInt64Milliseconds(comparison.threads.run_time),
      GetTimeRatio(comparison));
}

class Report {
 public:
  explicit Report(bool reports_slow) : reports_slow_(reports_slow) {}

  void RunProgram(const Program& program) {
    absl::StatusOr<Comparison> comparison = CompareBackends(program);
    if (reports_slow_ && comparison.ok() && IsSlow(*comparison)) {
      comparison = MeasureMedian(program);
    }
    ++run_count_;
    if (!comparison.ok()) {
      AddFinding(failures_, "FAILED", program, comparison.status().message());
    } else if (reports_slow_ && IsSlow(*comparison)) {
      AddFinding(slow_programs_, "SLOW", program,
                 FormatComparison(*comparison));
    } else {
      absl::PrintF("ok %s: %s\n", FormatProgram(program),
                   FormatComparison(*comparison));
    }
  }

  // Returns the exit status, which slow programs do not affect.
  int PrintSummary() const {
    absl::PrintF("\nSummary\n");
    for (const std::string& text : slow_programs_) absl::PrintF("%s", text);
    for (const std::string& text : failures_) absl::PrintF("%s", text);
    if (reports_slow_) {
      absl::PrintF("%d over %.1fx slower than on threads\n",
                   slow_programs_.size(), kSlowRatio);
    }
    absl::PrintF("%d passed, %d failed\n", run_count_ - failures_.size(),
                 failures_.size());
    return failures_.empty() ? EXIT_SUCCESS : EXIT_FAILURE;
  }

 private:
  static void AddFinding(std::vector<std::string>& findings, const char* label,
                         const Program& program, absl::string_view detail) {
    findings.push_back(
        absl::StrFormat("%s %s\n  %s\n  replay: tools/differential --seed=%d\n",
                        label, FormatProgram(program), detail, program.seed));
    absl::PrintF("%s", findings.back());
  }

  const bool reports_slow_;
  size_t run_count_ = 0;
  std::vector<std::string> failures_;
  std::vector<std::string> slow_programs_;
};

int RunSeeds(uint64_t seed, absl::Duration duration, uint32_t repeat_count) {
  const bool is_long_mode = duration > absl::ZeroDuration();
  const uint64_t last_seed = seed == 0 ? kDefaultSeedCount : seed;
  if (seed == 0) seed = is_long_mode ? std::random_device()() + 1ULL : 1;
  const absl::Time deadline = absl::Now() + duration;
  Report report(is_long_mode);
  for (;; ++seed) {
    const Program program = GenerateProgram(seed);
    for (uint32_t i = 0; i < repeat_count; ++i) report.RunProgram(program);
    if (is_long_mode ? absl::Now() >= deadline : seed == last_seed) break;
  }
  return report.PrintSummary();
}

}  // namespace
}  // namespace weft::differential

int main(int argc, char** argv) {
  weft::cli::ParseFlags(
      argc, argv, "differential",
      "Runs generated programs on fibers and on threads, and fails on a wrong "
      "result, a crash, a stall or a thread pile-up.");
  if (absl::GetFlag(FLAGS_repeat) == 0) {
    std::fputs("differential: --repeat must be positive\n", stderr);
    return 2;
  }
  return weft::differential::RunSeeds(
      absl::GetFlag(FLAGS_seed), absl::Seconds(absl::GetFlag(FLAGS_seconds)),
      absl::GetFlag(FLAGS_repeat));
}
