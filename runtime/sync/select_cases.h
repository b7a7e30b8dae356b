// The typed half of each kind of case: it describes itself as an Arm, and calls
// its handler if that arm commits.

#ifndef WEFT_RUNTIME_SYNC_SELECT_CASES_H_
#define WEFT_RUNTIME_SYNC_SELECT_CASES_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "runtime/sync/channel.h"
#include "runtime/sync/handler.h"
#include "runtime/sync/select_core.h"
#include "runtime/sync/timer.h"

namespace weft::internal {

struct SelectAccess {
  template <typename T>
  static ChannelCore* CoreOf(const Channel<T>& channel) {
    return channel.state_;
  }
  static ChannelCore* CoreOf(TickSource& timer) { return &timer.core_; }
};

template <typename Derived>
class [[nodiscard]] Case {
 public:
  // With false the case is never chosen, like one on a nil channel in Go.
  Derived&& If(bool enabled) && {
    enabled_ &= enabled;
    return static_cast<Derived&&>(*this);
  }

 protected:
  Arm::Kind KindOrOff(Arm::Kind kind) const {
    return enabled_ ? kind : Arm::kOff;
  }

 private:
  bool enabled_ = true;
};

template <typename T, typename F>
class RecvCase : public Case<RecvCase<T, F>> {
 public:
  RecvCase(const Channel<T>& channel, F handler)
      : channel_(SelectAccess::CoreOf(channel)), handler_(std::move(handler)) {}

  Arm arm() { return {this->KindOrOff(Arm::kRecv), channel_, &value_, Get}; }

  absl::Status Finish(Attempt attempt) {
    static_assert(std::is_invocable_v<F&, absl::StatusOr<T>>,
                  "weft: OnRecv's handler must take an absl::StatusOr<T>");
    if (attempt != Attempt::kDone) {
      return CallHandler(handler_, Failure<T>(attempt));
    }
    absl::StatusOr<T> value(absl::in_place, std::move(*value_));
    std::destroy_at(&value_);
    std::construct_at(&value_);
    return CallHandler(handler_, std::move(value));
  }

 private:
  static Attempt Get(ChannelCore& channel, void* slot) {
    return static_cast<ChannelState<T>&>(channel).Get(
        *static_cast<Slot<T>*>(slot));
  }

  ChannelCore* channel_;
  Slot<T> value_;
  F handler_;
};

// `Value` is T for a copy, or T& for the caller's own.
template <typename T, typename Value, typename F>
class SendCase : public Case<SendCase<T, Value, F>> {
 public:
  SendCase(const Channel<T>& channel, const Value& value, F handler)
      : channel_(SelectAccess::CoreOf(channel)),
        value_(value),
        handler_(std::move(handler)) {}

  Arm arm() {
    return {this->KindOrOff(Arm::kSend), channel_, std::addressof(value_), Put};
  }

  absl::Status Finish(Attempt attempt) {
    if constexpr (std::is_invocable_v<F&, absl::Status>) {
      return CallHandler(handler_, ChannelCore::ToStatus(attempt));
    } else {
      return attempt == Attempt::kDone ? CallHandler(handler_)
                                       : ChannelCore::ToError(attempt);
    }
  }

 private:
  static Attempt Put(ChannelCore& channel, void* slot) {
    return static_cast<ChannelState<T>&>(channel).Put(*static_cast<T*>(slot));
  }

  ChannelCore* channel_;
  Value value_;
  F handler_;
};

// A timer, a timeout or a default.
template <Arm::Kind kKind, typename F>
class PlainCase : public Case<PlainCase<kKind, F>> {
 public:
  PlainCase(ChannelCore* timer, int64_t nanos, F handler)
      : timer_(timer), nanos_(nanos), handler_(std::move(handler)) {}

  Arm arm() {
    return {this->KindOrOff(kKind), timer_, &nanos_, TimerCore::TryFire};
  }

  absl::Status Finish(Attempt /*attempt*/) { return CallHandler(handler_); }

 private:
  ChannelCore* timer_;
  int64_t nanos_;
  F handler_;
};

// Calls `visitor` with the case at `index`.
template <typename Visitor, typename... Cases>
[[gnu::always_inline]] inline void Visit([[maybe_unused]] size_t index,
                                         [[maybe_unused]] Visitor visitor,
                                         Cases&... cases) {
  static_cast<void>(((index-- == 0 && (visitor(cases), true)) || ...));
}

// Choose's first try, unrolled for a fixed list.
template <typename... Cases>
[[gnu::always_inline]] inline Choice ChooseReady(Cases&... cases) {
  std::array<uint16_t, sizeof...(Cases)> ready{};
  size_t count = 0;
  [[maybe_unused]] uint16_t index = 0;
  ((ready[count] = index++, count += cases.arm().LooksReady() ? 1 : 0), ...);
  if (count == 0) return {};
  Choice choice = {.index = ready[count > 1 ? RandomBelow(count) : 0]};
  Visit(
      choice.index, [&](auto& one) { choice.attempt = one.arm().Commit(); },
      cases...);
  return choice;
}

template <typename C>
inline constexpr bool kIsDefault = false;
template <typename F>
inline constexpr bool kIsDefault<PlainCase<Arm::kDefault, F>> = true;

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SYNC_SELECT_CASES_H_
