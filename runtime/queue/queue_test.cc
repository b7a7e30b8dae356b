#include <algorithm>
#include <atomic>
#include <deque>
#include <map>
#include <random>
#include <set>
#include <thread>
#include <vector>

#include "gtest/gtest.h"
#include "runtime/memory/paged_deque.h"
#include "runtime/queue/local_queue.h"
#include "runtime/queue/node_queue.h"
#include "runtime/queue/owner_lock.h"
#include "runtime/queue/timer_heap.h"

namespace weft::internal {
namespace {

constexpr unsigned kSeeds = 20;
constexpr int kSteps = 20'000;

TEST(StampTest, AgesAreRightAfterYearsOfUptime) {
  for (const int64_t time : {int64_t{0}, (int64_t{1} << 55) - 3, kNever / 2}) {
    const Stamp stamp(time, Stamp::kMaxWeight);
    EXPECT_EQ(stamp.AgeAt(time + 12345), 12345);
    EXPECT_EQ(stamp.AgeAt(time - 7), -7);
    EXPECT_EQ(stamp.weight(), Stamp::kMaxWeight);
  }
}

TEST(PagedDequeTest, MatchesStdDeque) {
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    std::mt19937 random(seed);
    PagedDeque<uint64_t> deque;
    std::deque<uint64_t> model;
    for (int step = 0; step < kSteps / 10; ++step) {
      std::vector<uint64_t> values(random() % 700);
      const unsigned action = random() % (step < kSteps / 20 ? 3 : 6);
      if (action == 0 || (action == 1 && step < kSteps / 20)) {
        std::ranges::generate(values, std::ref(random));
        deque.PushBack(std::span<const uint64_t>(values));
        model.insert(model.end(), values.begin(), values.end());
        continue;
      }
      values.resize(std::min(values.size(), model.size()));
      const bool front = random() % 2 == 0;
      front ? deque.PopFront(values) : deque.PopBack(values);
      const auto first =
          front ? model.begin() : model.end() - std::ssize(values);
      ASSERT_TRUE(std::equal(values.begin(), values.end(), first)) << seed;
      model.erase(first, first + std::ssize(values));
      deque.Trim();
      ASSERT_EQ(deque.size(), model.size()) << seed;
    }
  }
}

TEST(NodeQueueTest, EventsGoFirstAndKeepTheirOrder) {
  std::array<Runnable, 4> entries;
  NodeQueue node(-1);
  node.Push(&entries[2]);
  node.PushEvent(entries.data());
  node.Push(&entries[3]);
  node.PushEvent(&entries[1]);
  for (Runnable& entry : entries) {
    EXPECT_EQ(node.has_events(), &entry < &entries[2]);
    EXPECT_EQ(node.Pop(), &entry);
  }
}

TEST(LocalQueueTest, ServesNextThenNewestFreshThenOldestReady) {
  std::array<Runnable, 5> entries;
  NodeQueue node(-1);
  LocalQueue queue(node);
  queue.PushReady(entries.data());
  queue.PushNext(&entries[1]);
  queue.PushFresh(&entries[2]);
  queue.PushFresh(&entries[3]);
  queue.PushNext(&entries[4]);
  for (const int index : {4, 3, 2})
    EXPECT_EQ(queue.PopWithinSlice(), &entries[index]);
  EXPECT_EQ(queue.PopWithinSlice(), nullptr);
  for (const int index : {0, 1}) EXPECT_EQ(queue.PopReady(), &entries[index]);
}

TEST(LocalQueueTest, AThiefTakesTheOlderHalf) {
  std::array<Runnable, 9> entries;
  NodeQueue node(-1);
  LocalQueue queue(node);
  for (Runnable& entry : entries) queue.PushFresh(&entry);
  Batch batch;
  const std::span<Runnable*> stolen = queue.StealHalf(batch, 0);
  ASSERT_EQ(stolen.size(), 5);
  EXPECT_EQ(stolen.back(), &entries[4]);
}

TEST(LocalQueueTest, NeitherLosesNorRepeatsAnEntry) {
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    std::mt19937 random(seed);
    std::vector<Runnable> entries(kSteps);
    NodeQueue node(-1);
    LocalQueue queue(node);
    std::set<Runnable*> queued;
    const auto taken = [&](Runnable* entry) {
      ASSERT_TRUE(entry == nullptr || queued.erase(entry) == 1) << seed;
    };
    Batch batch;
    for (Runnable& entry : entries) {
      entry.stamp.Set(Stamp(&entry - entries.data(), 0));
      queued.insert(&entry);
      constexpr std::array<void (LocalQueue::*)(Runnable*), 4> kPushes = {
          &LocalQueue::PushNext, &LocalQueue::PushFresh, &LocalQueue::PushReady,
          &LocalQueue::PushEvent};
      (queue.*kPushes[random() % kPushes.size()])(&entry);
      const unsigned action = random() % 2000;
      if (action < 100) taken(queue.PopWithinSlice());
      if (action >= 100 && action < 200) taken(queue.PopReady());
      if (action >= 200 && action < 300) taken(queue.PopEvent());
      if (action == 300) queue.EndSlice();
      if (action == 301) queue.PushReady(node.Pop(batch));
      if (action == 302)
        std::ranges::for_each(queue.StealHalf(batch, kSteps), taken);
      ASSERT_EQ(queue.size() + node.size(), queued.size()) << seed;
    }
    queue.MoveAllTo(node);
    while (!node.empty()) taken(node.Pop());
    EXPECT_TRUE(queued.empty()) << seed;
  }
}

TEST(TimerHeapTest, FiresWhatIsDueInOrder) {
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    std::mt19937 random(seed);
    std::vector<TimerNode> nodes(500);
    std::array<TimerHeap, 2> heaps = {TimerHeap(-1), TimerHeap(-1)};
    std::map<TimerNode*, int64_t> pending;
    for (int64_t now = 0; now < kSteps; ++now) {
      TimerNode& node = nodes[random() % nodes.size()];
      node.Cancel();
      pending.erase(&node);
      if (random() % 4 != 0) {
        const auto when = static_cast<uint32_t>(now + 1 + random() % 1000);
        heaps[random() % 2].Add(node, when, when);
        pending[&node] = when;
      }
      if (now % 50 != 0) continue;
      heaps[1].MoveAllTo(heaps[0]);
      int64_t last = 0;
      for (auto fired = heaps[0].PopDue(now); fired.node != nullptr;
           fired = heaps[0].PopDue(now)) {
        ASSERT_EQ(fired.cookie, pending.at(fired.node)) << seed;
        ASSERT_GE(fired.cookie, std::exchange(last, fired.cookie)) << seed;
        ASSERT_LE(last, now) << seed;
        pending.erase(fired.node);
      }
      ASSERT_EQ(heaps[0].size(), pending.size()) << seed;
      for (const auto& [_, when] : pending) ASSERT_GT(when, now) << seed;
    }
  }
}

// The owner biases the lock whenever it may, and now and then stays outside for
// long enough that a visitor has to use the fence.
TEST(OwnerLockTest, ExcludesOwnerAndVisitors) {
  constexpr int kVisits = 5000;
  OwnerLock lock;
  Holder holder;
  lock.set_owner(&holder);
  volatile int64_t guarded = 0;
  std::atomic<int> visitors = 2;
  const auto visit = [&] {
    for (int i = 0; i < kVisits; ++i) {
      lock.Visit();
      guarded = guarded + 1;
      lock.EndVisit();
      for (const int64_t end = After(i % 64 * 100); Now() < end;) {
      }
    }
    --visitors;
  };
  const std::jthread first(visit);
  const std::jthread second(visit);
  int64_t entries = 0;
  for (; visitors > 0; ++entries) {
    holder.Begin();
    ASSERT_TRUE(lock.Enter(holder));
    guarded = guarded + 1;
    lock.TryBias(holder);
    holder.Leave();
    if (entries % 1024 == 0)
      std::this_thread::sleep_for(std::chrono::microseconds(5));
  }
  EXPECT_EQ(guarded, entries + int64_t{2} * kVisits);
}

TEST(OwnerLockTest, AFormerOwnerCannotEnter) {
  OwnerLock lock;
  Holder holder;
  lock.set_owner(&holder);
  holder.Begin();
  ASSERT_TRUE(lock.Enter(holder));
  lock.TryBias(holder);
  holder.Leave();
  lock.Visit();
  lock.set_owner(nullptr);
  lock.EndVisit();
  holder.Begin();
  EXPECT_FALSE(lock.Enter(holder));
  holder.Leave();
}

}  // namespace
}  // namespace weft::internal
