#ifndef WEFT_RUNTIME_SYNC_THREAD_STACK_H_
#define WEFT_RUNTIME_SYNC_THREAD_STACK_H_

#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include "absl/functional/function_ref.h"

namespace weft {

namespace internal {
void InvokeOnThreadStack(absl::FunctionRef<void()> function);
}  // namespace internal

// Calls `function` on the stack that the calling thread was created with, and
// returns its result or rethrows its exception. For JNI, and for other code
// that checks the bounds of its thread's stack.
//
// The fiber keeps its thread for the length of the call, as under a LockThread,
// and may wait inside it. Off a fiber's stack it is a plain call.
template <typename F>
std::invoke_result_t<F> CallOnThreadStack(F&& function) {
  using Result = std::invoke_result_t<F>;
  const auto call = [&]() -> Result {
    return std::invoke(std::forward<F>(function));
  };
  if constexpr (std::is_void_v<Result>) {
    internal::InvokeOnThreadStack(call);
  } else if constexpr (std::is_reference_v<Result>) {
    std::remove_reference_t<Result>* result = nullptr;
    internal::InvokeOnThreadStack([&] {
      Result reference = call();
      result = std::addressof(reference);
    });
    return static_cast<Result>(*result);
  } else {
    std::optional<Result> result;
    internal::InvokeOnThreadStack([&] { result.emplace(call()); });
    return *std::move(result);
  }
}

}  // namespace weft

#endif  // WEFT_RUNTIME_SYNC_THREAD_STACK_H_
