// Starting, adjusting and stopping the runtime. A process has one at a time.

#ifndef WEFT_RUNTIME_RUNTIME_H_
#define WEFT_RUNTIME_RUNTIME_H_

#include <cstdlib>
#include <exception>
#include <memory>
#include <optional>
#include <source_location>
#include <type_traits>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "observability/stats.h"
#include "runtime/base/clock.h"
#include "runtime/options.h"
#include "runtime/sync/task.h"

namespace weft {
namespace internal {

class Instance;

// `main` returns the exit code for the case that the process has to end.
void RunMain(const Options& options, absl::FunctionRef<int()> main,
             std::source_location site);

template <typename T>
int ExitCodeOf(const T& result) {
  if constexpr (std::is_convertible_v<T, int>) {
    return static_cast<int>(result);
  } else if constexpr (requires { result.ok(); }) {
    return result.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
  } else {
    return EXIT_SUCCESS;
  }
}

}  // namespace internal

// For a service that keeps its own `main` and threads.
class Runtime {
 public:
  // Fails if the options are wrong, if the kernel refuses the first threads, or
  // if another runtime is running.
  static absl::StatusOr<Runtime> Start(const Options& options = {});

  // The same, but throws std::runtime_error.
  explicit Runtime(const Options& options = {});

  Runtime(Runtime&&) noexcept = default;
  Runtime& operator=(Runtime&&) = delete;

  // Unless Shutdown was called, calls it with 5 seconds and prints any error.
  // Survivors are suspended for ever before it returns.
  ~Runtime();

  // Refuses fibers from plain threads, cancels every fiber and waits for them.
  // If some outlive `limit`, it returns a DeadlineExceeded that names them;
  // they keep running, and it may be called again. Either way, another runtime
  // can start. Call it from a plain thread.
  absl::Status Shutdown(Interval limit);

 private:
  explicit Runtime(std::shared_ptr<internal::Instance> instance)
      : instance_(std::move(instance)) {}

  std::shared_ptr<internal::Instance> instance_;
  bool shutdown_called_ = false;
};

// Starts a runtime, runs `main` on a fiber with an 8 MiB stack, and returns its
// result (0 if it has none) or rethrows its exception. Throws as Runtime does.
//
// When `main` returns, no other fiber is scheduled again, and those that are
// executing are suspended. If one cannot be suspended safely, Run does not
// return, since a destructor could deadlock: it says so on stderr, flushes
// stdio and ends the process with the result.
template <typename F>
auto Run(const Options& options, F&& main,
         std::source_location site = std::source_location::current()) {
  using Result = internal::ResultOf<F>;
  std::optional<std::conditional_t<std::is_void_v<Result>, int, Result>> result;
  internal::RunMain(
      options,
      [&] {
        if constexpr (std::is_void_v<Result>) {
          main();
          return result.emplace(0);
        } else {
          return internal::ExitCodeOf(result.emplace(main()));
        }
      },
      site);
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): else RunMain threw.
  return *std::move(result);
}

template <typename F>
  requires std::is_invocable_v<F&>
auto Run(F&& main,
         std::source_location site = std::source_location::current()) {
  return Run(Options(), std::forward<F>(main), site);
}

// The number of Ps, and of CPUs that they may use. 0 with no runtime.
int MaxProcs();
int NumCpus();

// Changes the number of Ps, and returns the previous one once the surplus Ps
// have stopped. 0 goes back to how the runtime started. Throws
// std::invalid_argument past 1,024, and std::logic_error with no runtime.
int SetMaxProcs(int procs);

// The running runtime's counters, or zeros if there is none.
Stats ReadStats();

}  // namespace weft

#endif  // WEFT_RUNTIME_RUNTIME_H_
