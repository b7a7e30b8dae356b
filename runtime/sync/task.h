// Fibers that are joined, and can be cancelled.

#ifndef WEFT_RUNTIME_SYNC_TASK_H_
#define WEFT_RUNTIME_SYNC_TASK_H_

#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <source_location>
#include <type_traits>
#include <utility>
#include <variant>

#include "runtime/sync/go.h"
#include "runtime/sync/task_state.h"

namespace weft {
namespace internal {

template <typename F>
using ResultOf = std::remove_cvref_t<std::invoke_result_t<std::decay_t<F>&>>;

template <typename T>
struct TaskResult : TaskState {
  using Value = std::conditional_t<std::is_void_v<T>, std::monostate, T>;
  static constexpr bool kInline = sizeof(Value) <= 48 && alignof(Value) <= 16;

  void Set(Value&& value) {
    if constexpr (kInline) {
      result.emplace(std::move(value));
    } else {
      result = std::make_unique<Value>(std::move(value));
    }
  }

  std::conditional_t<kInline, std::optional<Value>, std::unique_ptr<Value>>
      result;
};

template <typename F>
struct TaskJob : TaskResult<ResultOf<F>> {
  template <typename G>
  // NOLINTNEXTLINE(bugprone-forwarding-reference-overload): never copied.
  explicit TaskJob(G&& given) : function(std::forward<G>(given)) {}
  ~TaskJob() {}

  static void Run(Job* job, Fiber& self) {
    TaskJob& task = *static_cast<TaskJob*>(job);
    task.Begin(self);
    try {
      if constexpr (std::is_void_v<ResultOf<F>>) {
        std::invoke(task.function);
      } else {
        task.Set(ResultOf<F>(std::invoke(task.function)));
      }
    } catch (...) {
      task.exception = std::current_exception();
    }
    std::destroy_at(&task.function);
    task.End(self);
  }

  union {
    F function;
  };
};

}  // namespace internal

// The handle of a fiber that Spawn started. Any fiber or thread may hold it.
template <typename T = void>
class [[nodiscard]] Task {
 public:
  Task() = default;
  explicit Task(internal::TaskResult<T>* state) : state_(state) {}
  Task(Task&& other) noexcept : state_(std::exchange(other.state_, nullptr)) {}
  Task& operator=(Task&& other) noexcept {
    const Task replaced(
        std::exchange(state_, std::exchange(other.state_, nullptr)));
    return *this;
  }

  // Cancels the fiber and waits for it. A result or an exception that Join did
  // not take is dropped.
  ~Task() {
    if (state_ == nullptr) return;
    if (!state_->IsDone() && !CancelAndAwait()) return;
    state_->result.reset();
    state_->Release();
  }

  // Waits for the fiber, and returns its result or rethrows its exception. No
  // deadline or cancellation cuts the wait short. A result can be taken once.
  [[gnu::always_inline]] T Join() {
    if (state_ == nullptr) internal::FailToJoin("it is empty");
    if (!state_->Await()) internal::FailToJoin("its runtime has stopped");
    if (state_->exception) std::rethrow_exception(state_->exception);
    if constexpr (!std::is_void_v<T>) {
      if (!state_->result) internal::FailToJoin("its result was taken");
      T result = std::move(*state_->result);
      state_->result.reset();
      return result;
    }
  }

  // Makes the cancellable waits of the fiber, and of the tasks that it spawns,
  // fail from now on. It does not wait, and may run beside Join.
  void Cancel() const {
    internal::MaybeSwitch();
    if (state_ != nullptr) internal::Cancel(*state_);
  }

  // Whether Join would return without waiting.
  bool IsDone() const { return state_ == nullptr || state_->IsDone(); }

 private:
  [[gnu::noinline]] bool CancelAndAwait() {
    Cancel();
    return state_->Await();
  }

  internal::TaskResult<T>* state_ = nullptr;
};

namespace internal {

template <typename F>
Task<ResultOf<F>> SpawnOn(JobKind kind, F&& function,
                          std::source_location site) {
  using J = TaskJob<std::decay_t<F>>;
  if constexpr (kFitsBlock<J>) {
    J* job = MakeJob<J>(std::forward<F>(function), kind, site);
    if (!job->Start()) DiscardUnsubmitted(job);
    return Task<ResultOf<F>>(job);
  } else {
    return SpawnOn(kind, Box(std::forward<F>(function)), site);
  }
}

}  // namespace internal

// Runs `function` on a new fiber, which inherits the caller's deadline and is
// cancelled when the caller is. Throws as Go does.
template <typename F>
  requires std::is_invocable_v<std::decay_t<F>&>
[[nodiscard]] Task<internal::ResultOf<F>> Spawn(
    F&& function, std::source_location site = std::source_location::current()) {
  return internal::SpawnOn(internal::JobKind(), std::forward<F>(function),
                           site);
}

template <typename F>
[[nodiscard]] Task<internal::ResultOf<F>> Spawn(
    FiberOptions options, F&& function,
    std::source_location site = std::source_location::current()) {
  return internal::SpawnOn(
      internal::JobKind(options),
      internal::WithName(std::move(options.name), std::forward<F>(function)),
      site);
}

}  // namespace weft

#endif  // WEFT_RUNTIME_SYNC_TASK_H_
