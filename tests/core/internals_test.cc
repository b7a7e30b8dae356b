// Invariants of the scheduler's parts that no program reaches reliably, and
// misuse of the primitives.

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <limits>
#include <memory>
#include <mutex>
#include <new>
#include <random>
#include <shared_mutex>
#include <thread>
#include <vector>

#include "runtime/base/address_trie.h"
#include "runtime/sched/scheduler.h"
#include "tests/support/fixture.h"

namespace {
// While set, `new` fails on every thread that runs fibers.
std::atomic<bool> is_out_of_memory = false;
}  // namespace

// A sanitizer has its own.
#if !WEFT_ASAN && !WEFT_TSAN
void* operator new(size_t size) {
  const bool fails =
      is_out_of_memory && weft::internal::CurrentMachine() != nullptr;
  void* const block = fails ? nullptr : std::malloc(size);
  if (block == nullptr) throw std::bad_alloc();
  return block;
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, size_t /*size*/) noexcept {
  std::free(block);
}
#endif

namespace weft {
namespace {

using internal::AddressTrieNode;

int GetDepth(const AddressTrieNode* node) {
  return node == nullptr ? 0
                         : 1 + std::max(GetDepth(node->children[0]),
                                        GetDepth(node->children[1]));
}

TEST(AddressTrieTest, AgreesWithAModelAndStaysShallow) {
  constexpr size_t kKeyCount = 4096;
  // Adjacent bytes, like the elements of an array of Mutex.
  const std::vector<char> keys(kKeyCount);
  std::vector<AddressTrieNode> nodes(kKeyCount);
  std::vector<bool> is_present(kKeyCount);
  internal::AddressTrie<AddressTrieNode, 10> trie;
  std::minstd_rand random(1);
  for (int step = 0; step < 50'000; ++step) {
    const size_t index = random() % kKeyCount;
    AddressTrieNode& node = nodes[index];
    node.key = &keys[index];
    ASSERT_EQ(trie.Find(node.key), is_present[index] ? &node : nullptr);
    is_present[index] ? trie.Remove(node) : trie.Insert(node);
    is_present[index].flip();
  }
  int64_t expected_count = std::ranges::count(is_present, true);
  for (size_t index = 0; index < kKeyCount; ++index) {
    ASSERT_LT(is_present[index] ? GetDepth(&nodes[index]) : 0, 32);
  }
  while (trie.Pop() != nullptr) --expected_count;
  EXPECT_EQ(expected_count, 0);
}

TEST(MutexTableTest, ManyContendedMutexesEachWakeTheirWaiter) {
  test::RunFiber({}, [] {
    const int mutex_count = test::Scaled(10'000);
    std::vector<Mutex> mutexes(mutex_count);
    WaitGroup started(mutex_count);
    std::vector<Task<>> waiters;
    for (Mutex& mutex : mutexes) {
      mutex.lock();
      waiters.push_back(Spawn([&] {
        started.Done();
        const std::lock_guard hold(mutex);
      }));
    }
    started.Wait();
    for (int index = 0; index < mutex_count; ++index) {
      ASSERT_FALSE(waiters[index].IsDone());
      mutexes[index].unlock();
      waiters[index].Join();
    }
  });
}

TEST(MisuseDeathTest, EndsTheProcessWithTheCause) {
  EXPECT_DEATH(Mutex().unlock(), "unlocked that was not locked");
  EXPECT_DEATH(WaitGroup(-1).Wait(), "count went below zero");
  EXPECT_DEATH(WaitGroup(1).Add(std::numeric_limits<int64_t>::max()),
               "count overflowed");
}

// Parks many fibers in `wait`, and calls `wake_all` with no memory left.
void WakeWithoutMemory(const std::function<void()>& wait,
                       const std::function<void()>& wake_all) {
  test::RunFiber({.max_procs = 1, .slice = test::kNoPreemption}, [&] {
    constexpr int kWaiterCount = 100;
    int woken_count = 0;
    Scope scope;
    for (int i = 0; i < kWaiterCount; ++i) {
      scope.Spawn([&] {
        wait();
        ++woken_count;
      });
    }
    Yield();
    is_out_of_memory = true;
    wake_all();
    is_out_of_memory = false;
    EXPECT_TRUE(scope.Join().ok());
    EXPECT_EQ(woken_count, kWaiterCount);
  });
}

TEST(OutOfMemoryTest, EveryWaiterIsStillWoken) {
  WEFT_SKIP_IF(test::kSanitized, "the sanitizer defines operator new");
  WaitGroup group(1);
  WakeWithoutMemory([&] { group.Wait(); }, [&] { group.Done(); });
  const Channel<int> channel;
  WakeWithoutMemory([&] { channel.Recv().IgnoreError(); },
                    [&] { channel.Close(); });
  SharedMutex mutex;
  mutex.lock();
  WakeWithoutMemory([&] { const std::shared_lock hold(mutex); },
                    [&] { mutex.unlock(); });
}

TEST(FiberPoolTest, StacksThatAreMadeConcurrentlyAllHaveGuards) {
  WEFT_SKIP_IF(test::IsSlow(), "`access` does not reach the kernel unchanged");
  constexpr uint8_t kStackClass = 15;
  std::array<std::vector<internal::Fiber*>, 8> taken;
  {
    std::vector<std::jthread> threads;
    threads.reserve(taken.size());
    for (std::vector<internal::Fiber*>& fibers : taken) {
      threads.emplace_back([&fibers] {
        for (int i = 0; i < 500; ++i) {
          fibers.push_back(internal::FiberPool::Of(-1).Take(kStackClass));
          const char* guard = fibers.back()->stack->bottom() - 1;
          ASSERT_TRUE(access(guard, F_OK) != 0 && errno == EFAULT);
        }
      });
    }
  }
  for (const auto& fibers : taken) internal::FiberPool::Give(fibers);
}

// The calling thread acts for each P's owner in turn.
TEST(ThiefTest, KeepsItsLastEntryUntilItHasRunSomething) {
  const internal::races::Hidden hidden;
  const auto scheduler = std::make_unique<internal::Scheduler>(
      internal::SchedulerConfig{.slice = internal::kMillisecond,
                                .stack_class = 16,
                                .service = "test"});
  constexpr std::array<internal::Cpu, 2> kCpus = {{{0, 0, 0, 0}, {1, 1, 0, 0}}};
  scheduler->Place(kCpus);
  std::array<internal::Machine, 2> machines = {
      {{*scheduler, 0}, {*scheduler, 1}}};
  for (internal::Machine& machine : machines) {
    internal::Processor& proc = *scheduler->machines.TakeVacancy();
    proc.lock.Visit();
    proc.GrantTo(machine);
  }
  const auto steal = [&](int index) {
    return machines[index].proc->thief.Look(machines[index], internal::Now());
  };
  internal::Fiber fiber;
  fiber.yielded.Set(true);  // So that it may be stolen at once.
  machines[0].proc->queue.PushReady(&fiber);
  ASSERT_TRUE(steal(1));
  EXPECT_FALSE(steal(0));
  machines[1].proc->counters.turns.Add(1);
  EXPECT_TRUE(steal(0));
}

}  // namespace
}  // namespace weft
