#include "tests/model/checker/engine.h"

#include <algorithm>
#include <array>
#include <csetjmp>
#include <iostream>
#include <limits>
#include <memory>

#include "tests/model/checker/memory.h"
#include "tests/model/checker/prelude.h"
#include "tests/model/checker/trace.h"

// Last, for its macros.
#include <relacy/relacy.hpp>

namespace weft::model {

struct Cell {
  rl::atomic_data_impl<kMaxThreads> data;
  std::array<uint64_t, rl::atomic_history_size> values;
  int64_t stored_in;  // The era of the newest store,
  int recent;         // and how many were made in that era.
};

namespace {

using Kind = Choices::Kind;
using Thread = rl::thread_info_base;

constexpr int64_t kForEver = std::numeric_limits<int64_t>::max();
constexpr int64_t kHorizon = 500'000'000;
constexpr unsigned kMaxSteps = 30'000;
constexpr const char* kEndless = "a run does not end";
// Turns that a spinning thread takes before it gives way by default.
constexpr int kPatience = 3;

struct Sleeper {
  const void* address = nullptr;  // Null while awake.
  int64_t deadline = kForEver;
};

// What each run starts afresh.
struct Run {
  int64_t now = 1'000'000'000;
  // Rises with each sleep that ends by itself, which is taken to outlast any
  // store's way to other cores.
  int64_t era = 0;
  bool started = false;
  bool over = false;
  bool stuck = false;
  bool just_spun = false;
  int may_go_back = 0;  // Stores, for the present load.
  int spins = 0;
  unsigned steps = 0;
  size_t cells = 0;
  std::array<Sleeper, kMaxThreads> sleepers;
};

const Scenario* scenario = nullptr;
Choices* choices = nullptr;
const char* verdict = nullptr;
bool in_run = false;
int64_t clock_step = 11'000;
Run run;
std::array<std::jmp_buf, kMaxThreads> exits;
constexpr size_t kMaxCells = 4096;
Cell* const cells = std::allocator<Cell>().allocate(kMaxCells);

int CountThreads() {
  return static_cast<int>(scenario->threads.size() + scenario->servers.size());
}

Thread& Self() { return *rl::ctx().threadx_; }

// Relacy's own bounded search counts only switches, and so tries every
// combination of old values and timeouts: too many for whole functions.
class Policy
    : public rl::scheduler<Policy, rl::scheduler_thread_info, kMaxThreads> {
 public:
  struct task_t {};
  using scheduler::scheduler;

  int iteration_begin_impl() {
    run = {};
    return kMaxThreads - 1;
  }
  static bool iteration_end_impl() { return !choices->NextRun(); }

  int schedule_impl(rl::unpark_reason& reason, unsigned spinning) {
    const int next = Next(spinning != 0);
    if (next != thread_->index_) run.spins = 0;
    Sleeper& sleeper = run.sleepers[next];
    if (sleeper.address != nullptr) {
      if (!run.over) run.now = std::max(run.now, sleeper.deadline);
      ++run.era;
      sleeper = {};
      unpark_thread(next);
      reason = rl::unpark_reason_timeout;
    }
    return next;
  }

  // Relacy asks only whether a load should go one store further back.
  static unsigned rand_impl(unsigned limit, rl::sched_type /*type*/) {
    return run.may_go_back-- > 0 ? choices->Choose(Kind::kOldValue, limit) : 0;
  }

  static rl::iteration_t iteration_count_impl() { return 1; }
  static void get_state_impl(std::ostream& /*state*/) {}
  static void set_state_impl(std::istream& /*state*/) {}
  static void on_thread_block(int /*thread*/, bool /*yield*/) {}

 private:
  bool IsFinished(int thread) const {
    return threads_[thread].state_ == rl::thread_state_finished;
  }

  // By default a thread runs until it waits, and then the next in rotation.
  int Next(bool spinning) {
    const int current = thread_->index_;
    if (!run.started) {
      // Those that the scenario has no use for end first.
      if (current > CountThreads()) return current - 1;
      run.started = true;
      return static_cast<int>(
          choices->Choose(Kind::kFirstThread, CountThreads()));
    }
    const bool gives_way = spinning && ++run.spins > kPatience;
    std::array<int, kMaxThreads> options{};
    unsigned count = 0;
    const auto due = [](int thread) {
      const Sleeper& sleeper = run.sleepers[thread];
      return sleeper.address == nullptr ? run.now
                                        : std::max(run.now, sleeper.deadline);
    };
    for (int i = 0; i < kMaxThreads; ++i) {
      const int thread = (current + i + (gives_way ? 1 : 0)) % kMaxThreads;
      if (IsFinished(thread) || due(thread) == kForEver) continue;
      unsigned place = count++;
      for (; place > 0 && due(options[place - 1]) > due(thread); --place) {
        options[place] = options[place - 1];
      }
      options[place] = thread;
    }
    if (count > 0) return options[choices->Choose(Kind::kSchedule, count)];

    // All that are left sleep for ever, and now leave one by one.
    run.over = true;
    int first = 0;
    while (IsFinished(first)) ++first;
    run.stuck |= first < std::ssize(scenario->threads);
    return first;
  }
};

struct Suite : rl::test_suite<Suite, kMaxThreads> {
  static void thread(unsigned index) {
    const size_t threads = scenario->threads.size();
    if (static_cast<int>(index) >= CountThreads()) return;
    if (!run.started) rl::ctx().sched();
    in_run = true;
    UseThreadLocalsOf(static_cast<int>(index));
    if (setjmp(exits[index]) == 0) {
      (index < threads ? scenario->threads[index]
                       : scenario->servers[index - threads])();
    }
  }

  static void before() { ClearTrace(); }

  static void after() {
    in_run = false;
    Expect(!run.stuck, "a thread sleeps for ever");
    BeginChecking();
    if (scenario->check) scenario->check();
    RestoreMemory();
  }
};

void CountStore(Cell& cell) {
  cell.recent = cell.stored_in == run.era ? cell.recent + 1 : 1;
  cell.stored_in = run.era;
}

template <typename Result, typename... Args>
Result ByOrder(std::memory_order order, Result (Thread::*relaxed)(Args...),
               Result (Thread::*middle)(Args...),
               Result (Thread::*sequential)(Args...), Cell& cell) {
  const auto access = order == std::memory_order::relaxed   ? relaxed
                      : order == std::memory_order::seq_cst ? sequential
                                                            : middle;
  return (Self().*access)(&cell.data);
}

}  // namespace

const char* Explore(const Scenario& to_explore, Choices& to_make) {
  scenario = &to_explore;
  choices = &to_make;
  std::ostream nowhere(nullptr);
  rl::test_params params;
  params.output_stream = params.progress_stream = &nowhere;
  params.execution_depth_limit = kMaxSteps;
  const rl::test_result_e result =
      rl::run_test<Suite, Policy>(params, nowhere, false);
  in_run = false;
  if (result == rl::test_result_success || verdict != nullptr) return verdict;
  return result == rl::test_result_livelock ? kEndless
                                            : rl::test_result_str(result);
}

void Expect(bool condition, const char* failure) {
  if (condition) return;
  if (!rl::is_ctx()) {
    std::cerr << "while building the scenario: " << failure << "\n";
    std::abort();
  }
  verdict = failure;
  in_run = false;
  rl::ctx().fail_test("", rl::test_result_user_assert_failed, RL_INFO);
}

bool InRun() { return in_run; }
int CurrentThread() { return Self().index_; }

void Step() {
  run.just_spun = false;
  Expect(++run.steps < kMaxSteps, kEndless);
  if (!choices->OffersSwitch()) return;
  rl::ctx().sched();
  UseThreadLocalsOf(CurrentThread());
}

void Spin() {
  if (!in_run || run.just_spun) return;
  rl::ctx().yield(1, RL_INFO);
  UseThreadLocalsOf(CurrentThread());
  run.just_spun = true;
}

bool Depart() { return choices->Choose(Kind::kSchedule, 2) != 0; }

const size_t* Tick() {
  ++Self().own_acq_rel_order_;
  return Self().acq_rel_order_;
}

Cell* NewCell(uint64_t value) {
  Expect(run.cells < kMaxCells, "too many atomics");
  Cell* cell = &cells[run.cells++];
  std::construct_at(&cell->data,
                    static_cast<rl::thread_info<kMaxThreads>&>(Self()));
  // Whoever first touches it did not store its value: everyone sees that.
  cell->data.history_[0].acq_rel_timestamp_ = 0;
  cell->values[0] = value;
  cell->stored_in = -1;
  return cell;
}

uint64_t Newest(const Cell& cell) {
  return cell.values[cell.data.current_index_ % cell.values.size()];
}

uint64_t Load(Cell& cell, std::memory_order order) {
  run.may_go_back = cell.stored_in == run.era ? cell.recent : 0;
  return cell.values[ByOrder(order, &Thread::atomic_load_relaxed,
                             &Thread::atomic_load_acquire,
                             &Thread::atomic_load_seq_cst, cell)];
}

void Store(Cell& cell, uint64_t value, std::memory_order order) {
  CountStore(cell);
  cell.values[ByOrder(order, &Thread::atomic_store_relaxed,
                      &Thread::atomic_store_release,
                      &Thread::atomic_store_seq_cst, cell)] = value;
}

void Modify(Cell& cell, uint64_t value, std::memory_order order) {
  static constexpr std::array kByOrder = {
      &Thread::atomic_rmw_relaxed, &Thread::atomic_rmw_acquire,
      &Thread::atomic_rmw_acquire, &Thread::atomic_rmw_release,
      &Thread::atomic_rmw_acq_rel, &Thread::atomic_rmw_seq_cst};
  bool aba = false;
  CountStore(cell);
  cell.values[(Self().*kByOrder.at(static_cast<size_t>(order)))(&cell.data,
                                                                aba)] = value;
}

void FailToModify(Cell& cell, std::memory_order order) {
  ByOrder(order, &Thread::atomic_load_relaxed_rmw,
          &Thread::atomic_load_acquire_rmw, &Thread::atomic_load_seq_cst_rmw,
          cell);
}

void Fence(std::memory_order order) {
  static constexpr std::array kByOrder = {rl::mo_relaxed, rl::mo_consume,
                                          rl::mo_acquire, rl::mo_release,
                                          rl::mo_acq_rel, rl::mo_seq_cst};
  rl::atomic_thread_fence(kByOrder.at(static_cast<size_t>(order)), RL_INFO);
  UseThreadLocalsOf(CurrentThread());
}

void FenceEveryThread() { rl::systemwide_fence(RL_INFO); }

void SetClockStep(int64_t nanos) { clock_step = nanos; }

int64_t ReadClock() { return in_run ? run.now += clock_step : run.now; }

bool SleepOn(const void* address, int64_t deadline) {
  const int self = CurrentThread();
  run.sleepers[self] = {address,
                        deadline - run.now < kHorizon ? deadline : kForEver};
  // To Relacy every sleep is timed, as Policy decides when a run is over.
  const rl::unpark_reason reason =
      rl::ctx().park_current_thread(true, false, false, RL_INFO);
  if (run.over) std::longjmp(exits[self], 1);
  UseThreadLocalsOf(self);
  return reason == rl::unpark_reason_normal;
}

void Rouse(const void* address) {
  const auto found =
      std::ranges::find(run.sleepers, address, &Sleeper::address);
  if (found == run.sleepers.end()) return;
  *found = {};
  rl::ctx().unpark_thread(static_cast<int>(found - run.sleepers.begin()), false,
                          RL_INFO);
}

}  // namespace weft::model
