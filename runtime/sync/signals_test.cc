#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <optional>
#include <stdexcept>

#include "tests/support/fixture.h"

namespace weft {
namespace {

using SignalsTest = test::AtEachProcCount;
WEFT_AT_EACH_PROC_COUNT(SignalsTest);

TEST_P(SignalsTest, ReachEveryChannelThatAsked) {
  Run([] {
    const Signals both({SIGUSR1, SIGTERM, SIGTERM});
    const Signals one({SIGTERM});
    for (int i = 0; i < 50; ++i) {
      kill(getpid(), SIGUSR1);
      EXPECT_EQ(both.channel().Recv().value(), SIGUSR1);
      raise(SIGTERM);
      EXPECT_EQ(both.channel().Recv().value(), SIGTERM);
      EXPECT_EQ(one.channel().Recv().value(), SIGTERM);
    }
    EXPECT_EQ(both.channel().size() + one.channel().size(), 0);
  });
}

TEST(Signals, MayInterruptTheHolderOfTheirChannelsLock) {
  const Signals signals({SIGALRM});
  ualarm(50, 50);
  for (int received = 0; received < 300;) {
    const Deadline passed(absl::ZeroDuration());
    if (signals.channel().Recv().ok()) ++received;
  }
  ualarm(0, 0);
  // Drops one that is on its way.
  std::signal(SIGALRM, SIG_IGN);
}

TEST(Signals, TheLastRestoresThePreviousHandler) {
  static std::atomic<int> handled;
  handled = 0;
  const auto original = std::signal(SIGUSR2, [](int) { ++handled; });
  std::optional<Signals> first(std::in_place, std::array{SIGUSR2});
  std::optional<Signals> second(std::in_place, std::array{SIGUSR2});
  const Channel<int> channel = second->channel();
  first.reset();
  raise(SIGUSR2);
  EXPECT_EQ(channel.Recv().value(), SIGUSR2);
  second.reset();
  EXPECT_TRUE(absl::IsOutOfRange(channel.Recv().status()));
  EXPECT_EQ(handled, 0);
  raise(SIGUSR2);
  EXPECT_EQ(handled, 1);
  {
    const Signals replaced({SIGUSR2});
    std::signal(SIGUSR2, SIG_IGN);
  }
  EXPECT_EQ(std::signal(SIGUSR2, original), SIG_IGN);
}

TEST(Signals, AForkedChildStillDiesOfThem) {
  WEFT_SKIP_IF(test::kTsan, "TSan runs no handler in a threaded fork's child");
  const Signals signals({SIGTERM});
  const pid_t child = fork();
  if (child == 0) _exit(raise(SIGTERM));
  int status = 0;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_TRUE(testing::KilledBySignal(SIGTERM)(status));
}

// Exits with 0 if SIGHUP is delivered while a Signals exists, and stays blocked
// and pending at other times. Requires a process with one thread.
[[noreturn]] void ReceiveBlockedSignal() {
  sigset_t hangup;
  sigemptyset(&hangup);
  sigaddset(&hangup, SIGHUP);
  pthread_sigmask(SIG_BLOCK, &hangup, nullptr);
  int received_count = 0;
  test::RunFiber({.max_procs = 2}, [&] {
    const Deadline timeout(absl::Seconds(20));
    for (int round = 0; round < 50; ++round) {
      kill(getpid(), SIGHUP);  // Fatal if any thread still has it unblocked.
      const Signals signals({SIGHUP});
      received_count += signals.channel().Recv().ok();
      kill(getpid(), SIGHUP);
      received_count += signals.channel().Recv().ok();
    }
  });
  _exit(received_count == 100 ? 0 : 1);
}

TEST(Signals, DeliverASignalThatEveryThreadBlocks) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  WEFT_SKIP_IF(test::IsEmulated(), "qemu-user cannot start the program again");
  EXPECT_EXIT(ReceiveBlockedSignal(), testing::ExitedWithCode(0), "");
}

TEST(Signals, RefuseWhatCannotWork) {
  for (const int signal :
       {-1, 0, NSIG, SIGRTMIN - 1, SIGKILL, SIGSEGV, SIGURG}) {
    EXPECT_THROW(Signals({SIGUSR1, signal}), std::invalid_argument) << signal;
  }
  EXPECT_EQ(std::signal(SIGUSR1, SIG_DFL), SIG_DFL);
}

TEST(Signals, AFloodOfOneSignalDoesNotHideAnother) {
  const Signals flooded({SIGUSR1, SIGUSR2});
  // Shows when the relay has passed each signal on.
  const Signals drained({SIGUSR1, SIGUSR2});
  for (int i = 0; i <= 300; ++i) {
    raise(i < 300 ? SIGUSR1 : SIGUSR2);
    ASSERT_TRUE(drained.channel().Recv().ok());
  }
  const Deadline limit(absl::Seconds(20));
  for (int i = 0; i < 64; ++i) {
    ASSERT_EQ(flooded.channel().Recv().value_or(0), SIGUSR1);
  }
  EXPECT_EQ(flooded.channel().Recv().value_or(0), SIGUSR2);
}

}  // namespace
}  // namespace weft
