// Waiting for the first of several things.
//
//   absl::Status status = weft::Select(
//       weft::OnRecv(jobs, [](absl::StatusOr<Job> job) { ... }),
//       weft::OnSend(results, std::move(result), [] { ... }).If(have_result),
//       weft::OnTimeout(absl::Seconds(1), [] { ... }));
//
// A case refers to its channel, timer and value, so make it in the call.

#ifndef WEFT_RUNTIME_SYNC_SELECT_H_
#define WEFT_RUNTIME_SYNC_SELECT_H_

#include <array>
#include <concepts>
#include <cstddef>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "runtime/base/clock.h"
#include "runtime/sched/yield_point.h"
#include "runtime/sync/channel.h"
#include "runtime/sync/select_cases.h"
#include "runtime/sync/select_core.h"
#include "runtime/sync/timer.h"

namespace weft {

// `handler` takes an absl::StatusOr<T>, which is OutOfRange if the channel is
// closed and drained.
template <typename T, typename F>
auto OnRecv(const Channel<T>& channel, F handler) {
  return internal::RecvCase<T, F>(channel, std::move(handler));
}

// `value` is moved from only if it is sent. `handler` takes an absl::Status,
// which is OutOfRange if the channel is closed. If it takes nothing, it runs
// only on success, and Select returns that error.
template <typename T, typename F>
auto OnSend(const Channel<T>& channel, std::type_identity_t<T>&& value,
            F handler) {
  return internal::SendCase<T, T&, F>(channel, value, std::move(handler));
}
template <typename T, typename F>
auto OnSend(const Channel<T>& channel, const std::type_identity_t<T>& value,
            F handler) {
  static_assert(std::is_copy_constructible_v<T>,
                "weft: pass std::move(value); it moves only if it is sent");
  return internal::SendCase<T, T, F>(channel, value, std::move(handler));
}

// Takes a tick of a Timer or a Ticker.
template <typename F>
auto OnTimer(internal::TickSource& timer, F handler) {
  return internal::PlainCase<internal::Arm::kTimer, F>(
      internal::SelectAccess::CoreOf(timer), 0, std::move(handler));
}

// Ready once the Select has waited for `delay`.
template <typename F>
auto OnTimeout(Interval delay, F handler) {
  return internal::PlainCase<internal::Arm::kTimeout, F>(nullptr, delay.nanos(),
                                                         std::move(handler));
}

// Chosen only if, at one instant, no other case is ready.
template <typename F>
auto Default(F handler) {
  return internal::PlainCase<internal::Arm::kDefault, F>(nullptr, 0,
                                                         std::move(handler));
}

// Commits exactly one case, drawn evenly from those that are ready, and calls
// its handler. Returns the handler's absl::Status, or OK if it returns nothing.
// If the wait fails with Cancelled or DeadlineExceeded, no case has committed.
template <typename... Cases>
  requires(std::derived_from<Cases, internal::Case<Cases>> && ...)
absl::Status Select(Cases&&... cases) {
  static_assert((0 + ... + internal::kIsDefault<Cases>) <= 1,
                "weft: a Select can have only one Default");
  internal::MaybeSwitch();
  if constexpr (!(internal::kIsDefault<Cases> || ...))
    internal::YieldIfRequested();
  internal::Choice choice = internal::ChooseReady(cases...);
  if (choice.attempt == internal::Attempt::kWouldWait) {
    const std::array<internal::Arm, sizeof...(Cases)> arms = {cases.arm()...};
    choice = internal::Choose(arms);
    if (choice.attempt == internal::Attempt::kWouldWait) [[unlikely]] {
      return internal::ToStatus(choice.outcome);
    }
  }
  absl::Status status;
  internal::Visit(
      choice.index, [&](auto& one) { status = one.Finish(choice.attempt); },
      cases...);
  return status;
}

}  // namespace weft

#endif  // WEFT_RUNTIME_SYNC_SELECT_H_
