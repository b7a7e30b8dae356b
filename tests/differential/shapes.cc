// Each shape is one function template. `Backend` supplies the tasks, and `Sync`
// the synchronisation primitives: either the backend's, or the standard
// library's on both backends.

#include "tests/differential/shapes.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cinttypes>
#include <cstdio>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <source_location>
#include <sstream>
#include <string>
#include <system_error>
#include <vector>

#include "absl/functional/function_ref.h"
#include "tests/differential/bounded_queue.h"
#include "tests/differential/fiber_backend.h"
#include "tests/differential/thread_backend.h"

namespace weft::differential {
namespace {

// Calls `body(task_index)` on `task_count` tasks, and sums their results.
// `producer`, if there is one, runs on one more task.
template <typename Backend>
Result RunTasks(const Workload& workload, int64_t task_count,
                absl::FunctionRef<Result(int64_t)> body,
                const std::function<void()>& producer = nullptr,
                std::source_location site = std::source_location::current()) {
  std::atomic<int64_t> started_count = 0;
  typename Backend::Channel start_barrier(0);
  const auto wait_for_start = [&] {
    if (workload.program().warm_start) start_barrier.Receive();
  };
  std::vector<Result> results(task_count);
  typename Backend::TaskGroup group;
  if (producer) {
    group.Spawn([&] {
      wait_for_start();
      producer();
    });
  }
  for (int64_t index = 0; index < task_count; ++index) {
    group.Spawn(
        [&, index] {
          workload.progress().AddStep();
          if (++started_count == task_count) start_barrier.Close();
          if (!producer) wait_for_start();
          results[index] = body(index);
          workload.progress().AddStep();
        },
        site);
  }
  group.Join();
  Result total;
  for (const Result& result : results) total += result;
  return total;
}

// Sends the indices below `count`, and closes `queue`.
void SendIndices(auto& queue, int64_t count) {
  for (int64_t index = 0; index < count; ++index) queue.Send(index);
  queue.Close();
}

// Sums the values of `queue` until it is closed and drained.
Result SumValues(auto& queue) {
  Result result;
  while (const auto value = queue.Receive()) result.Add(*value);
  return result;
}

// Gives each worker a contiguous range of the items, and calls
// `body(item_index, offset_in_range, worker_result)` for each.
template <typename Backend>
Result PartitionItems(const Workload& workload,
                      absl::FunctionRef<void(int64_t, int64_t, Result&)> body) {
  const Program& program = workload.program();
  return RunTasks<Backend>(workload, program.worker_count, [&](int64_t worker) {
    const int64_t begin = worker * program.item_count / program.worker_count;
    const int64_t end =
        (worker + 1) * program.item_count / program.worker_count;
    Result result;
    for (int64_t index = begin; index < end; ++index) {
      body(index, index - begin, result);
    }
    return result;
  });
}

// Processes the item before or inside the critical section, as the program
// specifies, and calls `update(get_value)` inside it.
void UpdateUnderLock(const Workload& workload, int64_t index, auto&& lock,
                     auto update) {
  const bool under_lock = workload.program().work_under_lock;
  const uint64_t value = under_lock ? 0 : workload.ProcessItem(index);
  const std::lock_guard guard(lock);
  update([&] { return under_lock ? workload.ProcessItem(index) : value; });
}

// A producer, a job queue, workers, a result queue and a consumer.
template <typename Backend, typename Queue>
Result RunWorkerPool(const Workload& workload) {
  const Program& program = workload.program();
  Queue jobs(program.buffer_capacity);
  Queue results(program.buffer_capacity);
  typename Backend::template Task<Result> consumer(
      [&] { return SumValues(results); });
  RunTasks<Backend>(
      workload, program.worker_count,
      [&](int64_t) {
        while (const auto index = jobs.Receive()) {
          results.Send(workload.ProcessItem(*index));
        }
        return Result();
      },
      [&] { SendIndices(jobs, program.item_count); });
  results.Close();
  return consumer.Join();
}

// Stages that are joined by channels. The message is the index of its next
// item. With one worker per stage, the result also depends on message order.
template <typename Backend>
Result RunPipeline(const Workload& workload) {
  const Program& program = workload.program();
  const int64_t stage_count = program.degree;
  const int64_t stage_width = program.worker_count / stage_count;
  const int64_t message_count = program.item_count / stage_count;
  std::deque<typename Backend::Channel> inputs;
  std::deque<std::atomic<int64_t>> running_counts;
  for (int64_t stage = 0; stage < stage_count; ++stage) {
    inputs.emplace_back(program.buffer_capacity);
    running_counts.emplace_back(stage_width);
  }
  return RunTasks<Backend>(
      workload, stage_count * stage_width,
      [&](int64_t worker) {
        const int64_t stage = worker / stage_width;
        const bool is_last = stage + 1 == stage_count;
        Result result;
        while (const auto index = inputs[stage].Receive()) {
          const uint64_t position = stage_width == 1 ? result.value_count : 0;
          result.Add(workload.ProcessItem(*index) + position);
          if (!is_last) inputs[stage + 1].Send(*index + message_count);
        }
        if (--running_counts[stage] == 0 && !is_last) inputs[stage + 1].Close();
        return result;
      },
      [&] { SendIndices(inputs.front(), message_count); });
}

// Workers send to two channels, and two consumers select from both.
template <typename Backend>
Result RunSelectFanIn(const Workload& workload) {
  typename Backend::ChannelPair channels(workload.program().buffer_capacity);
  typename Backend::template Task<Result> consumers([&] {
    return RunTasks<Backend>(workload, 2,
                             [&](int64_t) { return SumValues(channels); });
  });
  PartitionItems<Backend>(workload, [&](int64_t index, int64_t, Result&) {
    channels.SendTo(index % 2, workload.ProcessItem(index));
  });
  channels.Close();
  return consumers.Join();
}

// Calls `run_batch(first_index, count)` for consecutive batches of
// `worker_count` items.
Result RunBatches(const Program& program,
                  absl::FunctionRef<Result(int64_t, int64_t)> run_batch) {
  Result total;
  for (int64_t first = 0; first < program.item_count;
       first += program.worker_count) {
    total += run_batch(
        first, std::min(program.worker_count, program.item_count - first));
  }
  return total;
}

// One task per item, joined as a group.
template <typename Backend>
Result RunFanOut(const Workload& workload) {
  return RunBatches(workload.program(), [&](int64_t first, int64_t count) {
    return RunTasks<Backend>(workload, count, [&](int64_t offset) {
      Result result;
      result.Add(workload.ProcessItem(first + offset));
      return result;
    });
  });
}

// Processes the item at `first`, and divides the other `count - 1` among child
// tasks.
template <typename Backend>
Result RunSubtree(const Workload& workload, int64_t first, int64_t count) {
  workload.progress().AddStep();
  const int64_t degree = workload.program().degree;
  const int64_t subtree_size = (count - 1 + degree - 1) / degree;
  const int64_t end = first + count;
  std::vector<typename Backend::template Task<Result>> children;
  for (int64_t index = first + 1; index < end; index += subtree_size) {
    children.emplace_back([=, &workload] {
      return RunSubtree<Backend>(workload, index,
                                 std::min(subtree_size, end - index));
    });
  }
  Result result;
  result.Add(workload.ProcessItem(first));
  for (auto& child : children) result += child.Join();
  workload.progress().AddStep();
  return result;
}

// A tree of tasks that return values.
template <typename Backend>
Result RunForkJoin(const Workload& workload) {
  return RunBatches(workload.program(), [&](int64_t first, int64_t count) {
    return RunSubtree<Backend>(workload, first, count);
  });
}

// Reads `total`, gets the value, and writes `total` back, so that a failure of
// mutual exclusion loses an update. The fence keeps the compiler to that order.
void ReadModifyWrite(Result& total, auto get_value) {
  Result copy = total;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  copy.Add(get_value());
  total = copy;
}

// Workers update one total under a mutex.
template <typename Backend, typename Sync>
Result RunSharedCounter(const Workload& workload) {
  typename Sync::Mutex mutex;
  Result total;
  PartitionItems<Backend>(workload, [&](int64_t index, int64_t, Result&) {
    UpdateUnderLock(workload, index, mutex,
                    [&](auto get_value) { ReadModifyWrite(total, get_value); });
  });
  return total;
}

// One item in ten writes a total. The others hold the lock shared, and add any
// concurrent change of that total to their result.
template <typename Backend, typename Sync>
Result RunReadersAndWriters(const Workload& workload) {
  typename Sync::SharedMutex mutex;
  Result written;
  Result total = PartitionItems<Backend>(workload, [&](int64_t index, int64_t,
                                                       Result& result) {
    if (index % 10 == 0) {
      return UpdateUnderLock(workload, index, mutex, [&](auto get_value) {
        ReadModifyWrite(written, get_value);
      });
    }
    UpdateUnderLock(workload, index, std::shared_lock(mutex, std::defer_lock),
                    [&](auto get_value) {
                      const int64_t count_before = written.value_count;
                      std::atomic_signal_fence(std::memory_order_seq_cst);
                      const uint64_t value = get_value();
                      result.Add(value + written.value_count - count_before);
                    });
  });
  total += written;
  return total;
}

// A semaphore limits concurrency. Any excess of holders changes the result.
template <typename Backend>
Result RunThrottledWorkers(const Workload& workload) {
  const int64_t permit_count = workload.program().degree;
  typename Backend::Semaphore semaphore(permit_count);
  std::atomic<int64_t> holder_count = 0;
  return PartitionItems<Backend>(
      workload, [&](int64_t index, int64_t, Result& result) {
        semaphore.Acquire();
        const bool is_excess = ++holder_count > permit_count;
        result.Add(workload.ProcessItem(index) + (is_excess ? 1 : 0));
        --holder_count;
        semaphore.Release();
      });
}

// All workers read the same lazily initialised entries in the same order. The
// initialiser sleeps, as one that fetches its value would.
template <typename Backend, typename Sync>
Result RunLazyCache(const Workload& workload) {
  struct Entry {
    Sync::Once once;
    uint64_t initialisation_count = 0;
  };
  std::vector<Entry> entries(workload.program().degree);
  return PartitionItems<Backend>(
      workload, [&](int64_t index, int64_t offset, Result& result) {
        Entry& entry = entries[offset % std::ssize(entries)];
        entry.once.Call([&] {
          workload.SleepFor(1000);
          ++entry.initialisation_count;
        });
        const uint64_t count = entry.initialisation_count;
        result.Add(workload.ProcessItem(index) + count);
      });
}

// Independent of the order of the lines, but not of their contents.
Result HashLines(const std::string& text) {
  Result result;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    result.Add(std::hash<std::string>()(line));
  }
  return result;
}

// Workers log to one FILE: each line with one call, or with two calls under
// flockfile if the work is under the lock.
template <typename Backend>
Result RunStdioLog(const Workload& workload) {
  char* text = nullptr;
  size_t text_size = 0;
  FILE* file = open_memstream(&text, &text_size);
  if (file == nullptr) {
    throw std::system_error(errno, std::generic_category(), "open_memstream");
  }
  PartitionItems<Backend>(workload, [&](int64_t index, int64_t, Result&) {
    if (workload.program().work_under_lock) {
      flockfile(file);
      std::fprintf(file, "item %" PRId64, index);
      std::fprintf(file, " = %" PRIx64 "\n", workload.ProcessItem(index));
      funlockfile(file);
    } else {
      std::fprintf(file, "item %" PRId64 " = %" PRIx64 "\n", index,
                   workload.ProcessItem(index));
    }
  });
  std::fclose(file);
  const Result result = HashLines(std::string(text, text_size));
  std::free(text);
  return result;
}

// Workers log to one std::ostream under a std::mutex.
template <typename Backend>
Result RunIostreamLog(const Workload& workload) {
  std::mutex mutex;
  std::ostringstream stream;
  PartitionItems<Backend>(workload, [&](int64_t index, int64_t, Result&) {
    UpdateUnderLock(workload, index, mutex, [&](auto get_value) {
      stream << "item " << index << " = " << get_value() << '\n';
    });
  });
  return HashLines(stream.str());
}

// Instantiates the call for both backends, which it names `B`.
#define WEFT_ON_BOTH_BACKENDS(...)                                            \
  [](const Workload& workload, BackendKind backend) {                         \
    const auto run = [&]<typename B> { return __VA_ARGS__(workload); };       \
    return backend == BackendKind::kFibers ? run.operator()<FiberBackend>()   \
                                           : run.operator()<ThreadBackend>(); \
  }

template <typename Sync>
using CondVarQueue = BoundedQueue<typename Sync::Mutex, typename Sync::CondVar>;

using Std = ThreadBackend;

// Inserting a row changes the program of every seed.
constexpr auto kShapes = std::to_array<Shape>({
    {.name = "worker_pool",
     .run = WEFT_ON_BOTH_BACKENDS(RunWorkerPool<B, typename B::Channel>),
     .overhead_micros = 2,
     .uses_buffer = true},
    {.name = "pipeline",
     .run = WEFT_ON_BOTH_BACKENDS(RunPipeline<B>),
     .overhead_micros = 2,
     .degree_kind = DegreeKind::kStages,
     .uses_buffer = true},
    {.name = "select_fan_in",
     .run = WEFT_ON_BOTH_BACKENDS(RunSelectFanIn<B>),
     .overhead_micros = 2,
     .uses_buffer = true},
    {.name = "condvar_pool",
     .run = WEFT_ON_BOTH_BACKENDS(RunWorkerPool<B, CondVarQueue<B>>),
     .overhead_micros = 2,
     .uses_buffer = true},
    {.name = "std_condvar_pool",
     .run = WEFT_ON_BOTH_BACKENDS(RunWorkerPool<B, CondVarQueue<Std>>),
     .overhead_micros = 2,
     .uses_buffer = true,
     .uses_thread_owned_lock = true},
    {.name = "fan_out",
     .run = WEFT_ON_BOTH_BACKENDS(RunFanOut<B>),
     .overhead_micros = 60,
     .spawns_per_item = true},
    {.name = "fork_join",
     .run = WEFT_ON_BOTH_BACKENDS(RunForkJoin<B>),
     .overhead_micros = 60,
     .degree_kind = DegreeKind::kChildren,
     .spawns_per_item = true},
    {.name = "mutex",
     .run = WEFT_ON_BOTH_BACKENDS(RunSharedCounter<B, B>),
     .uses_lock = true},
    {.name = "std_mutex",
     .run = WEFT_ON_BOTH_BACKENDS(RunSharedCounter<B, Std>),
     .uses_lock = true,
     .uses_thread_owned_lock = true},
    {.name = "shared_mutex",
     .run = WEFT_ON_BOTH_BACKENDS(RunReadersAndWriters<B, B>),
     .uses_lock = true},
    {.name = "std_shared_mutex",
     .run = WEFT_ON_BOTH_BACKENDS(RunReadersAndWriters<B, Std>),
     .uses_lock = true,
     .uses_thread_owned_lock = true},
    {.name = "semaphore",
     .run = WEFT_ON_BOTH_BACKENDS(RunThrottledWorkers<B>),
     .overhead_micros = 2,
     .degree_kind = DegreeKind::kPermits},
    {.name = "once",
     .run = WEFT_ON_BOTH_BACKENDS(RunLazyCache<B, B>),
     .degree_kind = DegreeKind::kOnceFlags},
    {.name = "std_call_once",
     .run = WEFT_ON_BOTH_BACKENDS(RunLazyCache<B, Std>),
     .degree_kind = DegreeKind::kOnceFlags},
    {.name = "stdio_log",
     .run = WEFT_ON_BOTH_BACKENDS(RunStdioLog<B>),
     .uses_lock = true,
     .uses_thread_owned_lock = true},
    {.name = "iostream_log",
     .run = WEFT_ON_BOTH_BACKENDS(RunIostreamLog<B>),
     .uses_lock = true,
     .uses_thread_owned_lock = true},
});

#undef WEFT_ON_BOTH_BACKENDS

}  // namespace

std::span<const Shape> GetShapes() { return kShapes; }

}  // namespace weft::differential
