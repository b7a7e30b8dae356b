#ifndef WEFT_TESTS_DIFFERENTIAL_FIBER_BACKEND_H_
#define WEFT_TESTS_DIFFERENTIAL_FIBER_BACKEND_H_

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <source_location>
#include <stdexcept>
#include <utility>

#include "absl/status/statusor.h"
#include "runtime/weft.h"

namespace weft::differential {

// The primitives of ThreadBackend, from Weft.
struct FiberBackend {
  // No program cancels or sets a deadline, so no wait may fail.
  static void RequireOk(const absl::Status& status) {
    if (!status.ok()) throw std::runtime_error(status.ToString());
  }

  // Empty if the channel was closed and drained.
  static std::optional<uint64_t> ToOptional(
      const absl::StatusOr<uint64_t>& received) {
    if (received.ok()) return *received;
    if (!absl::IsOutOfRange(received.status())) RequireOk(received.status());
    return std::nullopt;
  }

  using Mutex = weft::Mutex;
  using SharedMutex = weft::SharedMutex;
  using Once = weft::Once;

  // With the member names of std::condition_variable.
  class CondVar {
   public:
    void wait(auto& lock, auto predicate) {
      RequireOk(cond_var_.Wait(lock, predicate));
    }
    void notify_one() { cond_var_.NotifyOne(); }
    void notify_all() { cond_var_.NotifyAll(); }

   private:
    weft::CondVar cond_var_;
  };

  class Channel {
   public:
    explicit Channel(size_t capacity) : channel_(capacity) {}
    void Send(uint64_t value) { RequireOk(channel_.Send(value)); }
    std::optional<uint64_t> Receive() { return ToOptional(channel_.Recv()); }
    void Close() { channel_.Close(); }

   private:
    weft::Channel<uint64_t> channel_;
  };

  class ChannelPair {
   public:
    explicit ChannelPair(size_t capacity)
        : inputs_{weft::Channel<uint64_t>(capacity),
                  weft::Channel<uint64_t>(capacity)} {}

    void SendTo(size_t input_index, uint64_t value) {
      RequireOk(inputs_[input_index].Send(value));
    }

    // Empty once both inputs are closed and drained.
    std::optional<uint64_t> Receive() {
      std::optional<uint64_t> value;
      std::array<bool, 2> is_open = {true, true};
      const auto make_handler = [&](size_t index) {
        return [&, index](const absl::StatusOr<uint64_t>& received) {
          value = ToOptional(received);
          is_open[index] = value.has_value();
        };
      };
      while (!value.has_value() && (is_open[0] || is_open[1])) {
        RequireOk(Select(OnRecv(inputs_[0], make_handler(0)).If(is_open[0]),
                         OnRecv(inputs_[1], make_handler(1)).If(is_open[1])));
      }
      return value;
    }

    void Close() {
      for (const auto& input : inputs_) input.Close();
    }

   private:
    std::array<weft::Channel<uint64_t>, 2> inputs_;
  };

  class Semaphore {
   public:
    explicit Semaphore(int64_t permit_count) : semaphore_(permit_count) {}
    void Acquire() { RequireOk(semaphore_.Acquire()); }
    void Release() { semaphore_.Release(); }

   private:
    weft::Semaphore semaphore_;
  };

  class TaskGroup {
   public:
    // Passes on `site`, as the scheduler classifies fibers by spawn site.
    void Spawn(auto function,
               std::source_location site = std::source_location::current()) {
      scope_.Spawn(std::move(function), site);
    }
    void Join() { RequireOk(scope_.Join()); }

   private:
    Scope scope_;
  };

  template <typename T>
  class Task {
   public:
    explicit Task(std::invocable auto function,
                  std::source_location site = std::source_location::current())
        : task_(weft::Spawn(std::move(function), site)) {}
    T Join() { return task_.Join(); }

   private:
    weft::Task<T> task_;
  };
};

}  // namespace weft::differential

#endif  // WEFT_TESTS_DIFFERENTIAL_FIBER_BACKEND_H_
