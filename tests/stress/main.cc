// The soak runs in a child, which this process stops and continues.

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <map>
#include <random>
#include <string>

#include "absl/flags/flag.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "cli/flags.h"
#include "tests/stress/episodes.h"
#include "tests/stress/soak.h"

ABSL_FLAG(int, seconds, 60, "How long to work, not counting pauses.");
ABSL_FLAG(int, procs, 0,
          "The usual number of Ps, up to 512; 0 for the runtime's default. "
          "Resizes go from 1 to twice as many.");
ABSL_FLAG(uint64_t, seed, 0,
          "Chooses the work, though not the kernel's timing; 0 draws one.");
ABSL_FLAG(int, stall_seconds, 60,
          "How long a round may drag on with no fiber finishing.");
ABSL_FLAG(std::string, plant, "none",
          "A fault to commit on purpose: stall, lost-message, "
          "repeated-message, lost-fiber, heap, pages, threads or descriptors.");

namespace weft::soak {
namespace {

// Returns the child's wait status.
int StopAndContinue(pid_t child, uint64_t seed) {
  Random random(seed);
  int64_t stops = 0;
  int status = 0;
  for (;; kill(child, SIGCONT)) {
    absl::SleepFor(absl::Milliseconds(random.Between(1, 500)));
    kill(child, SIGSTOP);
    absl::SleepFor(absl::Milliseconds(random.Scale(7)));
    // It cannot wait for the stop, which somebody else may have ended.
    if (waitpid(child, &status, WNOHANG | WUNTRACED) == 0) continue;
    if (!WIFSTOPPED(status)) break;
    ++stops;
  }
  absl::PrintF("%14d stops\n", stops);
  return status;
}

int Main() {
  const std::map<std::string, Plant> plants = {
      {"none", Plant::kNone},
      {"stall", Plant::kStall},
      {"lost-message", Plant::kLostMessage},
      {"repeated-message", Plant::kRepeatedMessage},
      {"lost-fiber", Plant::kLostFiber},
      {"heap", Plant::kHeap},
      {"pages", Plant::kPages},
      {"threads", Plant::kThreads},
      {"descriptors", Plant::kDescriptors},
  };
  const auto plant = plants.find(absl::GetFlag(FLAGS_plant));
  Settings settings = {
      .length = absl::Seconds(absl::GetFlag(FLAGS_seconds)),
      .patience = absl::Seconds(absl::GetFlag(FLAGS_stall_seconds)),
      .seed = absl::GetFlag(FLAGS_seed),
      .procs = absl::GetFlag(FLAGS_procs)};
  const char* mistake =
      plant == plants.end()                     ? "--plant names no fault"
      : settings.length <= absl::ZeroDuration() ? "--seconds must be positive"
      : settings.patience <= absl::ZeroDuration()
          ? "--stall_seconds must be positive"
      : settings.procs < 0 || settings.procs > 512 ? "--procs takes 0 to 512"
                                                   : nullptr;
  if (mistake != nullptr) {
    absl::FPrintF(stderr, "soak: %s; see --help\n", mistake);
    return 2;
  }
  planted = plant->second;
  if (settings.seed == 0) settings.seed = std::random_device()();
  absl::PrintF("soak: --seed=%d\n", settings.seed);
  std::fflush(stdout);

  std::error_code ignored;
  scratch = std::filesystem::temp_directory_path(ignored) / "weft-soak-XXXXXX";
  const pid_t child = mkdtemp(scratch.data()) != nullptr ? fork() : -1;
  if (child < 0) {
    std::perror("soak: cannot make a temporary directory and a process");
    return 1;
  }
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    Soak(settings);
    return 0;
  }
  const int status = StopAndContinue(child, settings.seed);
  // A trace that is left is the one that failed.
  rmdir(scratch.c_str());
  if (WIFSIGNALED(status)) {
    absl::PrintF("soak: ended by SIG%s\n", sigabbrev_np(WTERMSIG(status)));
  }
  absl::PrintF("soak: %s with --seed=%d\n", status == 0 ? "passed" : "failed",
               settings.seed);
  return status == 0 ? 0 : 1;
}

}  // namespace
}  // namespace weft::soak

int main(int argc, char** argv) {
  weft::cli::ParseFlags(
      argc, argv, "soak",
      "Mixes every kind of work, accounts for each fiber and message, and "
      "fails on a stall or on growth in memory, threads or descriptors.");
  return weft::soak::Main();
}
