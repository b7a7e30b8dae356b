#ifndef WEFT_TESTS_DIFFERENTIAL_THREAD_BACKEND_H_
#define WEFT_TESTS_DIFFERENTIAL_THREAD_BACKEND_H_

#include <concepts>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <future>
#include <mutex>
#include <shared_mutex>
#include <source_location>
#include <thread>
#include <utility>
#include <vector>

#include "tests/differential/bounded_queue.h"

namespace weft::differential {

// The reference: the primitives of the shapes, from the standard library only.
struct ThreadBackend {
  using Mutex = std::mutex;
  using SharedMutex = std::shared_mutex;
  using CondVar = std::condition_variable;
  using Channel = BoundedQueue<Mutex, CondVar>;

  // Two inputs with one Receive. Threads have no select, so they share a queue.
  class ChannelPair : public Channel {
   public:
    explicit ChannelPair(size_t capacity) : Channel(2 * capacity) {}
    void SendTo(size_t /*input_index*/, uint64_t value) { Send(value); }
  };

  // Not std::counting_semaphore, whose release can wake every waiter.
  class Semaphore {
   public:
    explicit Semaphore(int64_t permit_count) : permit_count_(permit_count) {}

    void Acquire() {
      std::unique_lock lock(mutex_);
      available_.wait(lock, [this] { return permit_count_ > 0; });
      --permit_count_;
    }

    void Release() {
      {
        const std::lock_guard lock(mutex_);
        ++permit_count_;
      }
      available_.notify_one();
    }

   private:
    Mutex mutex_;
    CondVar available_;
    int64_t permit_count_;
  };

  class Once {
   public:
    void Call(auto function) { std::call_once(flag_, function); }

   private:
    std::once_flag flag_;
  };

  class TaskGroup {
   public:
    void Spawn(auto function, std::source_location /*site*/ = {}) {
      threads_.emplace_back(std::move(function));
    }
    void Join() { threads_.clear(); }

   private:
    std::vector<std::jthread> threads_;
  };

  template <typename T>
  class Task {
   public:
    explicit Task(std::invocable auto function)
        : future_(std::async(std::launch::async, std::move(function))) {}
    T Join() { return future_.get(); }

   private:
    std::future<T> future_;
  };
};

}  // namespace weft::differential

#endif  // WEFT_TESTS_DIFFERENTIAL_THREAD_BACKEND_H_
