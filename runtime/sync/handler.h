#ifndef WEFT_RUNTIME_SYNC_HANDLER_H_
#define WEFT_RUNTIME_SYNC_HANDLER_H_

#include <functional>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"

namespace weft::internal {

// Calls a user's function that returns a Status, or nothing, which means OK.
template <typename F, typename... Args>
absl::Status CallHandler(F& function, Args&&... args) {
  using Result = std::invoke_result_t<F&, Args...>;
  if constexpr (std::is_void_v<Result>) {
    std::invoke(function, std::forward<Args>(args)...);
    return absl::OkStatus();
  } else {
    static_assert(std::is_convertible_v<Result, absl::Status>,
                  "weft: this function must return void or absl::Status");
    return std::invoke(function, std::forward<Args>(args)...);
  }
}

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SYNC_HANDLER_H_
