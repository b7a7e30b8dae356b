#include "tests/faults/subject.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <exception>
#include <mutex>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tests/support/fixture.h"
#include "weft/file.h"
#include "weft/weft.h"

namespace weft::test {
namespace {

void Expect(bool holds, const char* what) {
  if (holds) return;
  absl::FPrintF(stderr, "wrong: %s\n", what);
  _exit(kWrongResult);
}

void Tell(const absl::Status& status) {
  if (!status.ok()) absl::FPrintF(stderr, "error: %s\n", status.message());
}

template <typename F>
void Attempt(F step) {
  try {
    Tell(step());
  } catch (const std::exception& error) {
    Tell(absl::UnknownError(error.what()));
  }
}

// Enough at once to need more stacks, blocks, queue slots and timer slots.
absl::Status ParkMany() {
  constexpr int kCount = 300;
  std::atomic<int> ran = 0;
  Scope scope;
  for (int i = 0; i < kCount; ++i) {
    scope.Spawn([&] {
      ++ran;
      return Sleep(absl::Milliseconds(1));
    });
  }
  Expect(scope.Join().ok() && ran == kCount, "every fiber runs");
  return absl::OkStatus();
}

// Each of these wants another thread, and can do without.
absl::Status HoldThreads() {
  std::mutex mutex;
  int count = 0;
  Scope scope;
  for (int i = 0; i < 2; ++i) {
    scope.Spawn([] { Blocking([] { usleep(1500); }); });
    scope.Spawn([] { Compute(absl::Microseconds(1500)); });
    scope.Spawn([&] {
      const std::lock_guard hold(mutex);
      const int before = count;
      Sleep(absl::Microseconds(100)).IgnoreError();
      count = before + 1;
    });
  }
  Expect(scope.Join().ok() && count == 2, "a mutex excludes");
  return absl::OkStatus();
}

// Quick enough for the P to bias its lock, which others then have to revoke.
absl::Status PlayPingPong() {
  constexpr int kTrips = 5000;
  const Channel<int> ball;
  const Task<void> other = Spawn([&] {
    for (int i = 0; i < kTrips && ball.Send(i).ok();) ++i;
  });
  for (int i = 0; i < kTrips; ++i) {
    Expect(ball.Recv().value_or(-1) == i, "each message arrives");
  }
  Compute(absl::Milliseconds(1));
  return absl::OkStatus();
}

absl::Status Resize(int procs) {
  SetMaxProcs(procs);
  Expect(MaxProcs() == procs, "SetMaxProcs takes effect or throws");
  return absl::OkStatus();
}

absl::Status Converse() {
  const absl::StatusOr<Listener> listener =
      Listen(absl::StrCat("unix:@weft-faults-", getpid()));
  if (!listener.ok()) return listener.status();
  const absl::StatusOr<Socket> near = Connect(listener->LocalAddress());
  if (!near.ok()) return near.status();
  const absl::StatusOr<Socket> far = [&] {
    // Accept waits out a shortage, which here may never end.
    const Deadline limit(absl::Milliseconds(20));
    return listener->Accept();
  }();
  if (absl::IsDeadlineExceeded(far.status())) return absl::OkStatus();
  if (!far.ok()) return far.status();
  const Task<void> writer = Spawn([&] {
    const Shield shield;  // The reader may give up.
    for (const char* text : {"a", "b"}) {
      Sleep(absl::Microseconds(300)).IgnoreError();
      Tell(near->Write(text).status);
    }
  });
  Tell(WaitReadable(far->fd()));
  std::array<char, 2> text{};
  const absl::Status status = far->ReadFull(text).status;
  Expect(!status.ok() || text == std::array{'a', 'b'}, "bytes arrive");
  return status;
}

absl::Status UseAFile() {
  const absl::StatusOr<std::string> text = ReadFile("/proc/self/comm");
  Expect(!text.ok() || text->ends_with('\n'), "a file is read");
  return text.status();
}

absl::Status HearASignal() {
  const Signals signals({SIGUSR1});
  kill(getpid(), SIGUSR1);
  return signals.channel().Recv().status();
}

// Ps are added and threads start while it runs.
absl::Status StartTracing() { return trace::Start("/dev/null"); }

absl::Status StopTracing() {
  const absl::Status stopped = trace::Stop();
  return absl::IsFailedPrecondition(stopped) ? absl::OkStatus() : stopped;
}

absl::Status Dump() {
  Expect(absl::StrContains(DumpFibers(), "subject.cc"), "a dump has its asker");
  return absl::OkStatus();
}

absl::Status RecordAFlight() {
  absl::Status status = trace::StartFlightRecorder(
      {.directory = testing::TempDir(), .delay = absl::Hours(1)});
  if (!status.ok()) return status;
  const absl::StatusOr<std::string> path = trace::SaveFlight("test");
  trace::StopFlightRecorder();
  Expect(!path.ok() || unlink(path->c_str()) == 0, "a saved flight exists");
  return path.status();
}

void Work() {
  Attempt(StartTracing);
  for (const int procs : {4, 1}) {
    Attempt([procs] { return Resize(procs); });
    for (const auto step : {HoldThreads, Converse}) Attempt(step);
  }
  for (const auto step : {Dump, RecordAFlight, StopTracing, ParkMany,
                          PlayPingPong, UseAFile, HearASignal})
    Attempt(step);
}

}  // namespace

int UseEverything() {
  absl::StatusOr<Runtime> runtime = Runtime::Start({.max_procs = 2});
  Tell(runtime.status());
  if (!runtime.ok()) {
    Expect(MaxProcs() == 0, "a failed start leaves no runtime");
    return 0;
  }
  // Short of threads, the P that the second step retires has never had one.
  for (const int procs : {6, 5, 2}) Attempt([procs] { return Resize(procs); });
  Attempt([] {
    Spawn(Work).Join();
    return absl::OkStatus();
  });
  Expect(runtime->Shutdown(absl::InfiniteDuration()).ok(), "it shuts down");
  return 0;
}

}  // namespace weft::test
