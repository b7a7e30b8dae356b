// Starting detached fibers.

#ifndef WEFT_RUNTIME_SYNC_GO_H_
#define WEFT_RUNTIME_SYNC_GO_H_

#include <cstddef>
#include <functional>
#include <memory>
#include <new>
#include <source_location>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "runtime/sched/job.h"

namespace weft {

struct FiberOptions {
  // Shown in crash reports and shutdown errors, up to its first 32 bytes.
  std::string name{};
  // Rounded up to a power of two, from 16 KiB to 1 GiB. Only the pages that the
  // fiber touches take memory. 0 means Options::stack_size.
  size_t stack_size = 0;
  // Starts it in the background class: see weft::Background.
  bool background = false;
};

namespace internal {

// What a job needs of its FiberOptions before it starts.
struct JobKind {
  JobKind() = default;
  explicit JobKind(const FiberOptions& options)
      : stack_class(StackClassOf(options.stack_size)),
        background(options.background) {}

  uint8_t stack_class = kDefaultStack;
  bool background = false;
};

void NameCurrentFiber(std::string_view name);

// Builds a job of type J, which has a static `Run`, in a pooled block.
template <typename J, typename F>
J* MakeJob(F&& function, JobKind kind, std::source_location site) {
  constexpr uint8_t kClass = BlockClassOf(sizeof(J));
  void* block = AllocateJob(kClass);
  J* job = nullptr;
  try {
    job = new (block) J(std::forward<F>(function));
  } catch (...) {
    FreeJob(block, kClass);
    throw;
  }
  job->block_class = kClass;
  job->stack_class = kind.stack_class;
  job->background.Set(kind.background);
  job->run = &J::Run;
  job->site = site;
  return job;
}

template <typename J>
[[noreturn]] void DiscardUnsubmitted(J* job) {
  std::destroy_at(&job->function);
  std::destroy_at(job);
  FreeJob(job, BlockClassOf(sizeof(J)));
  ThrowNoRuntime();
}

template <typename J>
inline constexpr bool kFitsBlock =
    sizeof(J) <= kMaxJobSize && alignof(J) <= kBlockUnit;

// Moves a function that is too big for a block to the heap.
template <typename F>
auto Box(F&& function) {
  return [boxed = std::make_unique<std::decay_t<F>>(std::forward<F>(
              function))]() -> decltype(auto) { return std::invoke(*boxed); };
}

template <typename F>
auto WithName(std::string name, F&& function) {
  return [name = std::move(name),
          function = std::forward<F>(function)]() mutable -> decltype(auto) {
    NameCurrentFiber(name);
    return std::invoke(function);
  };
}

template <typename F>
struct DetachedJob : Job {
  template <typename G>
  // NOLINTNEXTLINE(bugprone-forwarding-reference-overload): never copied.
  explicit DetachedJob(G&& given) : function(std::forward<G>(given)) {
    detached = true;
  }
  ~DetachedJob() {}

  static void Run(Job* job, Fiber& /*self*/) {
    F& function = static_cast<DetachedJob*>(job)->function;
    static_cast<void>(std::invoke(function));
    std::destroy_at(&function);
  }

  union {
    F function;
  };
};

template <typename F>
void GoOn(JobKind kind, F&& function, std::source_location site) {
  using J = DetachedJob<std::decay_t<F>>;
  if constexpr (kFitsBlock<J>) {
    J* job = MakeJob<J>(std::forward<F>(function), kind, site);
    if (!Submit(*job)) DiscardUnsubmitted(job);
  } else {
    GoOn(kind, Box(std::forward<F>(function)), site);
  }
}

}  // namespace internal

// Runs `function` on a new fiber, which inherits no deadline or cancellation.
// An exception that leaves it ends the process.
//
// Throws std::bad_alloc when out of memory, and std::logic_error if a plain
// thread calls it while no runtime is running.
template <typename F>
  requires std::is_invocable_v<std::decay_t<F>&>
void Go(F&& function,
        std::source_location site = std::source_location::current()) {
  internal::GoOn(internal::JobKind(), std::forward<F>(function), site);
}

template <typename F>
void Go(FiberOptions options, F&& function,
        std::source_location site = std::source_location::current()) {
  internal::GoOn(
      internal::JobKind(options),
      internal::WithName(std::move(options.name), std::forward<F>(function)),
      site);
}

}  // namespace weft

#endif  // WEFT_RUNTIME_SYNC_GO_H_
