#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "gmock/gmock.h"
#include "tests/faults/injector.h"
#include "tests/faults/subject.h"
#include "tests/support/fixture.h"

namespace weft::test {
namespace {

using testing::ContainsRegex;

struct Shortage {
  const char* name;
  std::vector<std::string> calls;
  int error;
  // What every error must say. Null if there has to be a fallback.
  const char* cause;
  bool may_abort = false;
};

void PrintTo(const Shortage& shortage, std::ostream* out) {
  *out << shortage.name;
}

void Judge(const Shortage& shortage, const Aftermath& aftermath) {
  SCOPED_TRACE(aftermath.output);
  const int signal =
      WIFSIGNALED(aftermath.status) ? WTERMSIG(aftermath.status) : 0;
  ASSERT_NE(signal, SIGALRM) << "it hung";
  if (signal == SIGABRT && shortage.may_abort) {
    ASSERT_THAT(aftermath.output, ContainsRegex("weft: out of memory: cannot"));
  } else {
    ASSERT_EQ(aftermath.status, 0);
  }
  for (const absl::string_view line : absl::StrSplit(aftermath.output, '\n')) {
    if (!absl::StartsWith(line, "error: ")) continue;
    ASSERT_NE(shortage.cause, nullptr);
    ASSERT_THAT(std::string(line), ContainsRegex(shortage.cause));
  }
}

class FaultTest : public testing::TestWithParam<Shortage> {
 protected:
  // Fails the first call, then the second in another process, and so on through
  // start-up, load and shutdown, until a run makes too few. The steps widen
  // unless EVERY_CALL is set.
  static void Sweep(bool persistent) {
    const Shortage& shortage = GetParam();
    Fault fault = {shortage.calls, shortage.error, 1, persistent};
    const int64_t spread = std::getenv("EVERY_CALL") != nullptr ? INT64_MAX : 8;
    int runs = 0;
    for (;; fault.first += 1 + fault.first / spread, ++runs) {
      const Aftermath aftermath = RunWithFault(fault, UseEverything);
      EXPECT_NO_FATAL_FAILURE(Judge(shortage, aftermath))
          << "at call " << fault.first;
      if (aftermath.failed_calls == 0) break;
    }
    EXPECT_GT(fault.first, 1) << "no such call was made";
    std::printf("%d runs, up to call %ld\n", runs, fault.first - 1);
  }
};

TEST_P(FaultTest, Once) { Sweep(false); }
TEST_P(FaultTest, ForGood) { Sweep(true); }

constexpr const char* kNoMemory =
    "bad_alloc|(out of|no) memory|Cannot allocate memory|Resource temporarily "
    "unavailable";
constexpr const char* kNoDescriptor = "Too many open files";

INSTANTIATE_TEST_SUITE_P(
    Calls, FaultTest,
    testing::Values(
        Shortage{"Maps", {"mmap"}, ENOMEM, kNoMemory, true},
        Shortage{"Guards",
                 {"madvise", "process_madvise", "mprotect"},
                 ENOMEM,
                 kNoMemory,
                 true},
        Shortage{"Threads",
                 {"clone", "clone3"},
                 EAGAIN,
                 "(thread|start weft-).*Resource temporarily unavailable"},
        Shortage{"CpuTimers", {"timer_create"}, EAGAIN, nullptr},
        Shortage{"Files", {"openat"}, EMFILE, kNoDescriptor},
        Shortage{"Descriptors",
                 {"accept4", "epoll_create1", "eventfd2", "io_uring_setup",
                  "memfd_create", "socket"},
                 EMFILE,
                 kNoDescriptor},
        Shortage{"Watches", {"epoll_ctl"}, ENOSPC, "cannot watch.*No space"},
        Shortage{"Affinity",
                 {"mbind", "sched_getaffinity", "sched_setaffinity"},
                 EPERM,
                 nullptr},
        Shortage{"Fences", {"membarrier"}, EPERM, nullptr}),
    testing::PrintToStringParamName());

}  // namespace
}  // namespace weft::test
