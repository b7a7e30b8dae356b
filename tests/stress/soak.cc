// The soak is a series of rounds. Each repeats a random few kinds of episode
// side by side, and then lets the runtime go idle. Under a steady mix of all of
// them, the next event would soon make up for any wake-up that was lost.

#include "tests/stress/soak.h"

#include <fcntl.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <list>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "tests/stress/episodes.h"
#include "tests/stress/watch.h"

namespace weft::soak {
namespace {

struct Kind {
  const char* name;
  void (*episode)(Random&);
  int most_at_once = 3;
};

constexpr auto kKinds = std::to_array<Kind>({
    {"spawn tree", SpawnTree},
    {"spawn burst", SpawnBurst},
    {"cancel", CancelTree},
    {"timers", AwaitTimers},
    {"select", SelectAmongChannels},
    {"ring", PassRoundARing},
    {"echo", Echo},
    {"close", CloseUnderWaiters},
    {"hog", Hog, 2},
    {"block", Block},
    {"locks", ContendForLocks},
    {"threads", CallFromThreads},
    {"resize", Resize, 1},
    {"trace", Trace, 1},
});

constexpr absl::Duration kBetweenCheckpoints = absl::Minutes(2);
// Spare threads retire, and unused stacks give their memory back, within this.
constexpr absl::Duration kSettle = absl::Seconds(3);

void LeakAsPlanted() {
  if (planted == Plant::kHeap) {
    static auto* const kept = new std::list<std::string>;
    kept->resize(kept->size() + 100'000);
  } else if (planted == Plant::kPages) {
    Require(
        mmap(nullptr, 64 << 20, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) != MAP_FAILED,
        "cannot map pages");
  }
  for (int i = 0; i < 16 * MaxProcs(); ++i) {
    if (planted == Plant::kThreads) std::thread(pause).detach();
    if (planted == Plant::kDescriptors) open("/", O_PATH | O_CLOEXEC);
  }
}

class Run {
 public:
  explicit Run(const Settings& settings)
      : settings_(settings), random_(settings.seed) {}

  void ToTheEnd() {
    WorkUntil(std::min(settings_.length / 4, kBetweenCheckpoints));
    clock_.Pass(kSettle);
    baseline_ = Usage::Measure();
    Print(baseline_);
    do {
      WorkUntil(std::min(worked_ + kBetweenCheckpoints, settings_.length));
      LeakAsPlanted();
      CheckGrowth();
    } while (worked_ < settings_.length);
    Summarize();
    RequireOk(runtime_.Shutdown(absl::InfiniteDuration()), "Shutdown");
  }

 private:
  struct Lane {
    const Kind& kind;
    Task<void> task;
  };

  // The first round has everything, so that even a short run leaves out none.
  void WorkUntil(absl::Duration total) {
    int one_in = 1;
    do {
      const absl::Duration start = clock_.now();
      Round(one_in);
      worked_ += clock_.now() - start;
      one_in = random_.Between(1, 8);
    } while (worked_ < total);
  }

  void Round(int one_in) {
    ++rounds_;
    std::atomic<bool> over = false;
    std::list<Lane> lanes;
    for (const Kind& kind : kKinds) {
      if (!random_.OneIn(one_in)) continue;
      for (int left = random_.Between(1, kind.most_at_once); left > 0; --left) {
        const auto repeat = [&, seed = random_.Seed()] {
          Random random(seed);
          do {
            kind.episode(random);
            ++episodes_;
          } while (!over);
        };
        lanes.push_back({kind, Spawn({.name = kind.name}, Counted(repeat))});
      }
    }
    if (!lanes.empty()) clock_.Pass(absl::Milliseconds(random_.Scale(9)));
    over = true;
    const auto all_done = [&] {
      lanes.remove_if([](const Lane& lane) { return lane.task.IsDone(); });
      return lanes.empty();
    };
    // A starved machine is slow, but its fibers keep finishing.
    for (int64_t finished = -1; !clock_.Await(settings_.patience, all_done);) {
      const int64_t before = std::exchange(finished, ledger.fibers_finished);
      if (finished != before) continue;
      std::string names;
      for (const Lane& lane : lanes) {
        absl::StrAppend(&names, " \"", lane.kind.name, "\"");
      }
      Fail(absl::StrCat("stall in round ", rounds_, ", of", names));
    }
    AccountForFibers();
  }

  // What was planted will not go away, however long it is given.
  absl::Duration TimeToClearUp() const {
    return planted == Plant::kNone ? settings_.patience : kSettle;
  }

  void AccountForFibers() {
    Stats stats;
    const bool balanced = clock_.Await(TimeToClearUp(), [&] {
      stats = ReadStats();
      return stats.fibers == 0 &&
             stats.fibers_created == ledger.fibers_finished;
    });
    Require(balanced, "%d fibers were created and %d finished, with %d left",
            stats.fibers_created, ledger.fibers_finished.load(), stats.fibers);
  }

  void CheckGrowth() {
    clock_.Pass(kSettle);
    Usage usage;
    std::string growth;
    const bool steady = clock_.Await(TimeToClearUp(), [&] {
      usage = Usage::Measure();
      growth = usage.GrowthSince(baseline_, MaxProcs());
      return growth.empty();
    });
    Require(steady, "%s", growth);
    Print(usage);
  }

  void Print(const Usage& usage) const {
    absl::PrintF("after %4d s and %d episodes: %s\n",
                 absl::ToInt64Seconds(worked_), episodes_.load(),
                 usage.ToString());
    std::fflush(stdout);
  }

  void Summarize() const {
    const Stats stats = ReadStats();
    const std::initializer_list<std::pair<const char*, int64_t>> rows = {
        {"Ps", stats.procs},
        {"rounds", rounds_},
        {"fibers", ledger.fibers_finished},
        {"messages", ledger.messages},
        {"cancelled waits", ledger.cancelled_waits},
        {"timers", ledger.timers},
        {"connections", ledger.connections},
        {"socket bytes", ledger.socket_bytes},
        {"exceptions", ledger.exceptions},
        {"blocking calls", ledger.blocking_calls},
        {"locks", ledger.locks},
        {"resizes", ledger.resizes},
        {"traces", ledger.traces},
        {"trace events", ledger.trace_events},
        {"dumps", ledger.dumps},
        {"steals", stats.steals},
        {"preemptions", stats.preemptions},
        {"hand-overs", stats.declared_handovers + stats.undeclared_handovers},
    };
    for (const auto& [name, count] : rows) {
      absl::PrintF("%14d %s\n", count, name);
    }
  }

  const Settings settings_;
  Random random_;
  RunClock clock_;
  absl::Duration worked_;
  Usage baseline_;
  int64_t rounds_ = 0;
  std::atomic<int64_t> episodes_ = 0;
  Runtime runtime_{Options{.max_procs = settings_.procs}};
};

}  // namespace

void Soak(const Settings& settings) {
  // Left to itself, malloc raises this once it has held a large trace, and each
  // arena then keeps up to 64 MiB that not even malloc_trim gives back.
  mallopt(M_TRIM_THRESHOLD, 128 << 10);
  Run(settings).ToTheEnd();
}

}  // namespace weft::soak
