#ifndef WEFT_RUNTIME_SYNC_SCOPE_H_
#define WEFT_RUNTIME_SYNC_SCOPE_H_

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <source_location>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "runtime/base/spin_lock.h"
#include "runtime/sync/go.h"
#include "runtime/sync/handler.h"
#include "runtime/sync/semaphore.h"
#include "runtime/sync/task_state.h"

namespace weft {

// A group of fibers that ends together. The first child to return an error or
// to throw cancels the others, though not the owner. Children are cancelled
// with the fiber that made the Scope, and keep to the Deadline that it had
// then.
//
// A finished child leaves nothing behind, so a Scope can last for ever. Declare
// it after whatever its children refer to.
class Scope {
 public:
  Scope() : Scope(kUnbounded) {}
  // At most `limit` children run at once. Throws std::invalid_argument below 1.
  explicit Scope(int64_t limit);
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

  // Cancels the children and waits for them. Their errors are dropped.
  ~Scope();

  // Runs `function`, which returns nothing or an absl::Status, on a new fiber
  // that also keeps to the caller's Deadline. Throws as Go does.
  //
  // At the limit it waits for room. If that wait is cut short it returns false,
  // and the Scope fails with the cause. A child's call never waits, lest all
  // wait for each other: the new fiber does so instead.
  template <typename F>
    requires std::is_invocable_v<std::decay_t<F>&>
  bool Spawn(F&& function,
             std::source_location site = std::source_location::current()) {
    return SpawnOn(internal::JobKind(), std::forward<F>(function), site);
  }

  template <typename F>
  bool Spawn(FiberOptions options, F&& function,
             std::source_location site = std::source_location::current()) {
    return SpawnOn(
        internal::JobKind(options),
        internal::WithName(std::move(options.name), std::forward<F>(function)),
        site);
  }

  // Waits until no child is left, then returns the first error or rethrows it.
  // No deadline or cancellation cuts the wait short. Not for children to call,
  // nor for two callers at once.
  absl::Status Join();

  // Cancels the children, and any that come later. It does not wait.
  void Cancel();

  // By an error, by Cancel, with its owner, or by Runtime::Shutdown.
  bool IsCancelled() const;

 private:
  static constexpr int64_t kUnbounded = INT64_MAX;

  struct Child : internal::TaskState {
    bool has_room = true;
    Scope* scope = nullptr;
  };

  template <typename F>
  struct ChildJob : Child {
    template <typename G>
    // NOLINTNEXTLINE(bugprone-forwarding-reference-overload): never copied.
    explicit ChildJob(G&& given) : function(std::forward<G>(given)) {}
    ~ChildJob() {}

    static void Run(internal::Job* job, internal::Fiber& self) {
      ChildJob& child = *static_cast<ChildJob*>(job);
      Scope& scope = *child.scope;
      child.Begin(self);
      try {
        if (child.has_room || scope.AwaitRoom(child)) {
          absl::Status status = internal::CallHandler(child.function);
          if (!status.ok()) scope.Fail(std::move(status), nullptr);
        }
      } catch (...) {
        scope.Fail(absl::OkStatus(), std::current_exception());
      }
      std::destroy_at(&child.function);
      child.End(self);
      scope.Retire(child);
    }

    union {
      F function;
    };
  };

  template <typename F>
  bool SpawnOn(internal::JobKind kind, F&& function,
               std::source_location site) {
    using J = ChildJob<std::decay_t<F>>;
    if constexpr (internal::kFitsBlock<J>) {
      J* job = internal::MakeJob<J>(std::forward<F>(function), kind, site);
      const bool admitted = Admit(*job);
      if (admitted && Start(*job)) return true;
      std::destroy_at(&job->function);
      if (!admitted) {
        job->Release();
        return false;
      }
      Retire(*job);
      internal::ThrowNoRuntime();
    } else {
      return SpawnOn(kind, internal::Box(std::forward<F>(function)), site);
    }
  }

  // Each returns false if the child is not to run.
  bool Admit(Child& child);
  bool AwaitRoom(Child& child);
  bool Start(Child& child);

  // Frees a child that Start has counted. The Scope may be gone on return.
  void Retire(Child& child);

  void Fail(absl::Status status, std::exception_ptr exception);
  bool IsCalledByChild() const;
  // False if the children can never end, as their runtime has stopped.
  bool AwaitChildren();

  const bool bounded_;
  Semaphore room_;
  // The children's parent in the tree of cancellation: a task with no fiber.
  internal::TaskState& root_;

  internal::SpinLock lock_;
  bool joining_ = false;
  size_t children_ = 0;
  absl::Status error_;
  std::exception_ptr exception_;
};

}  // namespace weft

#endif  // WEFT_RUNTIME_SYNC_SCOPE_H_
