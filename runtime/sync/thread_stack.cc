#include "runtime/sync/thread_stack.h"

#include <exception>

#include "runtime/sched/dispatch.h"

namespace weft::internal {

// The unwinder cannot cross from one stack to the other.
void InvokeOnThreadStack(absl::FunctionRef<void()> function) {
  std::exception_ptr exception;
  RunOnThreadStack([&] {
    try {
      function();
    } catch (...) {
      exception = std::current_exception();
    }
  });
  if (exception) std::rethrow_exception(exception);
}

}  // namespace weft::internal
