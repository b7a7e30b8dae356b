#ifndef WEFT_RUNTIME_SYNC_CHANNEL_H_
#define WEFT_RUNTIME_SYNC_CHANNEL_H_

#include <cstddef>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "runtime/sched/park.h"
#include "runtime/sched/yield_point.h"
#include "runtime/sync/channel_core.h"
#include "runtime/sync/handler.h"

namespace weft {
namespace internal {

// Where a receiver's value arrives. A large one goes straight to Recv's result.
template <typename T>
inline constexpr bool kIsLarge = sizeof(std::optional<T>) > 64;
template <typename T>
using Slot =
    std::conditional_t<kIsLarge<T>, absl::StatusOr<T>, std::optional<T>>;

template <typename T>
class ChannelState : public ChannelCore {
 public:
  explicit ChannelState(size_t capacity)
      // NOLINTNEXTLINE(bugprone-sizeof-expression): T may be a pointer.
      : ChannelCore(CheckCapacity(capacity, sizeof(T))),
        buffer_(capacity > 0 ? std::allocator<T>().allocate(capacity)
                             : nullptr) {}
  ~ChannelState() {
    for (Slot<T> dropped; size.Get() > 0;) PopFront(dropped);
    if (buffer_ != nullptr) std::allocator<T>().deallocate(buffer_, capacity);
  }

  // These two are called with `lock`, and keep it only for kWouldWait.
  [[gnu::always_inline]] Attempt Put(T& value) noexcept {
    if (ChannelWaiter* receiver = Take(receivers)) {
      static_cast<Slot<T>*>(receiver->slot)->emplace(std::move(value));
      Serve(*receiver);
      return Attempt::kDone;
    }
    if (closed.Get()) [[unlikely]] {
      lock.unlock();
      return Attempt::kClosed;
    }
    const size_t count = size.Get();
    if (count == capacity) return Attempt::kWouldWait;
    const size_t end = first + count;
    std::construct_at(buffer_ + (end < capacity ? end : end - capacity),
                      std::move(value));
    size.Set(count + 1);
    lock.unlock();
    return Attempt::kDone;
  }

  [[gnu::always_inline]] Attempt Get(Slot<T>& value) noexcept {
    if (ChannelWaiter* sender = Take(senders)) {
      T& offered = *static_cast<T*>(sender->slot);
      if (capacity > 0) {
        // `size` stays as it is: a glance must not find the buffer empty.
        std::construct_at(TakeFirst(value), std::move(offered));
      } else {
        value.emplace(std::move(offered));
      }
      Serve(*sender);
      return Attempt::kDone;
    }
    if (size.Get() > 0) {
      PopFront(value);
      lock.unlock();
      return Attempt::kDone;
    }
    if (!closed.Get()) [[likely]] {
      return Attempt::kWouldWait;
    }
    lock.unlock();
    return Attempt::kClosed;
  }

 private:
  // Returns the place that is now vacant.
  T* TakeFirst(Slot<T>& value) noexcept {
    T* place = buffer_ + first;
    value.emplace(std::move(*place));
    std::destroy_at(place);
    first = first + 1 < capacity ? first + 1 : 0;
    return place;
  }

  void PopFront(Slot<T>& value) noexcept {
    TakeFirst(value);
    size.Publish(size.Get() - 1);  // See MayReceive.
  }

  T* const buffer_;
};

// Given a bare Status, a StatusOr<Status> would take it for its value.
template <typename T>
absl::StatusOr<T> Failure(absl::Status status) {
  struct Error {
    operator absl::Status() && { return std::move(status); }
    absl::Status status;
  };
  return Error{std::move(status)};
}

template <typename T>
absl::StatusOr<T> Failure(Attempt attempt) {
  return Failure<T>(ChannelCore::ToError(attempt));
}

struct SelectAccess;

}  // namespace internal

// A first-in, first-out pipe between fibers or threads. Copies of a Channel
// refer to the same pipe, which lasts as long as any of them.
//
// Cancellation and deadlines cut waits short; an operation that need not wait
// succeeds regardless. T's move constructor runs under the channel's lock, and
// must not throw or use the same channel.
template <typename T>
class Channel {
  static_assert(std::is_object_v<T> && !std::is_const_v<T>,
                "weft: a Channel carries values, not references, const or "
                "void. For a bare signal, use Channel<std::monostate>");

 public:
  // With capacity 0, each Send waits for its Recv. Throws std::length_error if
  // the buffer would be over 1 TiB.
  explicit Channel(size_t capacity = 0) : state_(new State(capacity)) {
    static_assert(std::is_move_constructible_v<T>,
                  "weft: a Channel's values must be movable");
  }

  Channel(const Channel& other) : state_(other.state_) {
    state_->references.fetch_add(1, std::memory_order_relaxed);
  }
  // `other` may then only be assigned to or destroyed.
  Channel(Channel&& other) noexcept
      : state_(std::exchange(other.state_, nullptr)) {}
  Channel& operator=(Channel other) noexcept {
    std::swap(state_, other.state_);
    return *this;
  }
  ~Channel() {
    // Orders every holder's use before the destruction.
    if (state_ != nullptr &&
        state_->references.fetch_sub(1, std::memory_order_acq_rel) == 1) {
      Destroy(state_);
    }
  }

  // Fails with OutOfRange if the channel is or becomes closed, or with
  // Cancelled or DeadlineExceeded. On failure `value` has not been moved from.
  [[gnu::always_inline]] absl::Status Send(T&& value) const {
    internal::MaybeSwitch();
    internal::YieldIfRequested();
    State& state = *state_;
    state.lock.LockInRuns();
    const Attempt attempt = state.Put(value);
    if (attempt != Attempt::kWouldWait) return State::ToStatus(attempt);
    return state.Wait(state.senders, std::addressof(value),
                      internal::WaitReason::kChannelSend);
  }
  [[gnu::always_inline]] absl::Status Send(const T& value) const {
    return Send(T(value));
  }

  // Fails with OutOfRange once the channel is closed and drained, or with
  // Cancelled or DeadlineExceeded.
  [[gnu::always_inline]] absl::StatusOr<T> Recv() const {
    if constexpr (internal::kIsLarge<T>) {
      absl::StatusOr<T> value;
      if (absl::Status status = Receive(value); !status.ok()) {
        // T need not be assignable.
        std::destroy_at(&value);
        std::construct_at(&value, internal::Failure<T>(std::move(status)));
      }
      return value;
    } else {
      std::optional<T> value;
      if (absl::Status status = Receive(value); !status.ok()) {
        return internal::Failure<T>(std::move(status));
      }
      return absl::StatusOr<T>(absl::in_place, std::move(*value));
    }
  }

  // As Send and Recv, but they fail with Unavailable rather than wait.
  absl::Status TrySend(T&& value) const {
    internal::MaybeSwitch();
    State& state = *state_;
    if (!state.MaySend()) return State::ToError(Attempt::kWouldWait);
    state.lock.LockInRuns();
    const Attempt attempt = state.Put(value);
    if (attempt == Attempt::kWouldWait) state.lock.unlock();
    return State::ToStatus(attempt);
  }
  absl::Status TrySend(const T& value) const { return TrySend(T(value)); }

  absl::StatusOr<T> TryRecv() const {
    internal::MaybeSwitch();
    State& state = *state_;
    if (!state.MayReceive()) return internal::Failure<T>(Attempt::kWouldWait);
    internal::Slot<T> value;
    state.lock.LockInRuns();
    const Attempt attempt = state.Get(value);
    if (attempt == Attempt::kWouldWait) state.lock.unlock();
    if (attempt != Attempt::kDone) return internal::Failure<T>(attempt);
    return absl::StatusOr<T>(absl::in_place, std::move(*value));
  }

  // Passes each value to `function`, and returns OK once the channel is closed
  // and drained. Stops early with the error of a wait, or one that `function`
  // returns.
  template <typename F>
  absl::Status ForEach(F&& function) const {
    while (true) {
      absl::StatusOr<T> value = Recv();
      if (!value.ok()) {
        return absl::IsOutOfRange(value.status()) ? absl::OkStatus()
                                                  : value.status();
      }
      absl::Status status = internal::CallHandler(function, *std::move(value));
      if (!status.ok()) return status;
    }
  }

  // Fails every waiting and later Send. Buffered values can still be received.
  // Closing again does nothing.
  void Close() const { state_->Close(); }

  size_t capacity() const { return state_->capacity; }

  // The number of buffered values.
  size_t size() const { return state_->size.Get(); }

 private:
  friend struct internal::SelectAccess;
  using Attempt = internal::Attempt;
  using State = internal::ChannelState<T>;

  [[gnu::always_inline]] absl::Status Receive(internal::Slot<T>& value) const {
    internal::MaybeSwitch();
    internal::YieldIfRequested();
    State& state = *state_;
    state.lock.LockInRuns();
    const Attempt attempt = state.Get(value);
    if (attempt != Attempt::kWouldWait) return State::ToStatus(attempt);
    return state.Wait(state.receivers, &value,
                      internal::WaitReason::kChannelReceive);
  }

  // Out of line, or GCC warns of a use after free that the count rules out.
  [[gnu::noinline]] static void Destroy(State* state) { delete state; }

  State* state_;
};

}  // namespace weft

#endif  // WEFT_RUNTIME_SYNC_CHANNEL_H_
