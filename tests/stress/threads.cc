// Episodes in which a P or a fiber changes its thread.

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <mutex>
#include <shared_mutex>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>

#include "tests/stress/episodes.h"

namespace weft::soak {
namespace {

// Most of its time is spent inside malloc and the unwinder, holding their
// locks, which is where it gets stopped.
void AllocateAndThrow(int rounds, Random& random) {
  std::array<std::string, 16> kept;
  for (int round = 0; round < rounds; ++round) {
    std::string& text = kept[round % kept.size()];
    text = std::string(random.Scale(15), static_cast<char>('a' + round % 26));
    try {
      try {
        throw std::runtime_error(text);
      } catch (...) {
        errno = round;
        if (random.OneIn(1024)) Yield();
        Require(errno == round, "errno changed across a switch");
        throw;
      }
    } catch (const std::runtime_error& error) {
      Require(error.what() == text, "a fiber caught another's exception");
    }
  }
  ledger.exceptions += 2 * rounds;
}

// An increment that loses counts unless `lockable` excludes.
template <typename Lockable>
void Increment(Lockable& lockable, int& count, Random& random) {
  const std::lock_guard hold(lockable);
  const int before = count;
  if (random.OneIn(4)) random.Dither();
  count = before + 1;
}

}  // namespace

void Hog(Random& random) {
  std::atomic<bool> released = false;
  Fan(random.Scale(3), random, [&](int index, Random& random) {
    if (random.OneIn(8)) {
      const Background background;
      return AllocateAndThrow(random.Scale(9), random);
    }
    AllocateAndThrow(random.Scale(11), random);
    if (index > 0) return;
    // Only preemption or another P can end this.
    const Task<void> releaser = Spawn(Counted([&] { released = true; }));
    while (!released) asm volatile("");
  });
}

// Each call blocks its thread until a fiber has run that it has just spawned.
void Block(Random& random) {
  Fan(random.Scale(4), random, [](int, Random& random) {
    std::array<int, 2> ends{};
    Require(pipe2(ends.data(), O_CLOEXEC) == 0, "cannot make a pipe");
    Task<void> writer = Spawn(Counted([&, delay = random.Moment()] {
      RequireOk(Sleep(delay), "Sleep");
      Require(write(ends[1], "x", 1) == 1, "cannot write to a pipe");
    }));
    char byte = 0;
    const auto call = [&] { return read(ends[0], &byte, 1); };
    Require((random.OneIn(2) ? Blocking(call) : call()) == 1,
            "a blocking read was interrupted");
    writer.Join();
    for (const int end : ends) close(end);
    ++ledger.blocking_calls;
  });
}

void ContendForLocks(Random& random) {
  Mutex mutex;
  SharedMutex shared;
  std::mutex pthread_mutex;
  std::array<int, 3> counts{};
  const int fibers = random.Scale(4);
  const int rounds = random.Scale(5);
  Fan(fibers, random, [&](int, Random& random) {
    for (int round = 0; round < rounds; ++round) {
      Increment(mutex, counts[0], random);
      Increment(shared, counts[1], random);
      Increment(pthread_mutex, counts[2], random);
      const std::shared_lock hold(shared);
      const int seen = counts[1];
      if (random.OneIn(8)) {
        const LockThread tied;
        const pid_t thread = gettid();
        random.Dither();
        Require(gettid() == thread, "a fiber left its locked thread");
      }
      Require(counts[1] == seen, "a writer got in beside a reader");
    }
  });
  for (const int count : counts) {
    Require(count == fibers * rounds, "a lock let %d of %d increments through",
            count, fibers * rounds);
  }
  ledger.locks += 4 * fibers * rounds;
}

void CallFromThreads(Random& random) {
  const int count = random.Scale(6);
  const Channel<int> channel(random.Between(0, 2));
  std::thread thread([&, seed = random.Seed()] {
    Random own(seed);
    for (int i = 0; i < count; ++i) {
      own.Dither();
      const int value = Spawn(Counted([i] { return i; })).Join();
      RequireOk(channel.Send(value), "Send");
    }
  });
  for (int i = 0; i < count; ++i) {
    random.Dither();
    Require(ValueOf(channel.Recv(), "Recv") == i, "a thread's message is lost");
  }
  Blocking([&] { thread.join(); });
  ledger.messages += count;
}

void Resize(Random& random) {
  const int usual = MaxProcs();
  int previous = usual;
  for (int left = random.Scale(3); left >= 0; --left) {
    const int procs = left > 0 ? random.Between(1, 2 * usual) : usual;
    Require(SetMaxProcs(procs) == std::exchange(previous, procs) &&
                MaxProcs() == procs,
            "SetMaxProcs(%d) did not take effect", procs);
    ++ledger.resizes;
    if (random.OneIn(2)) RequireOk(Sleep(8 * random.Moment()), "Sleep");
  }
}

}  // namespace weft::soak
