// Boost.Fiber as portable.h and channels.h see it.

#ifndef WEFT_TESTS_BENCH_BOOST_FIBERS_H_
#define WEFT_TESTS_BENCH_BOOST_FIBERS_H_

#include <atomic>
#include <boost/fiber/all.hpp>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>

#include "tests/bench/boost/stack_pool.h"
#include "tests/bench/common/contestant.h"
#include "tests/bench/common/measure.h"

namespace weft::bench {

namespace fibers = boost::fibers;

// Boost.Fiber has no wait group. In this one only the last Done takes the lock.
class BoostWaitGroup {
 public:
  void Add(int count) {
    const std::lock_guard lock(mutex_);
    if (pending_.fetch_add(count) == 0) ++open_rounds_;
  }
  void Done() {
    if (--pending_ > 0) return;
    const std::lock_guard lock(mutex_);
    --open_rounds_;
    finished_.notify_all();
  }
  void Wait() {
    std::unique_lock lock(mutex_);
    finished_.wait(lock, [this] { return open_rounds_ == 0; });
  }

 private:
  std::atomic<int> pending_ = 0;
  fibers::mutex mutex_;
  fibers::condition_variable finished_;
  // Waiters watch this rather than pending_, so that none returns and destroys
  // the group before the last Done has taken the lock.
  int open_rounds_ = 0;
};

template <typename Channel>
class BoostChannel : private Channel {
 public:
  using Channel::Channel;

  void Send(int64_t value) { this->push(value); }
  bool Recv(int64_t& value) {
    return this->pop(value) == fibers::channel_op_status::success;
  }
  void Close() { this->close(); }
};

// launch::post queues a new fiber; launch::dispatch enters it at once.
template <fibers::launch kPolicy>
struct BoostFibers {
  using Mutex = fibers::mutex;
  using WaitGroup = BoostWaitGroup;
  using Rendezvous = BoostChannel<fibers::unbuffered_channel<int64_t>>;
  using Buffered = BoostChannel<fibers::buffered_channel<int64_t>>;

  template <typename F>
  static fibers::fiber Spawn(F f) {
    return {kPolicy, std::allocator_arg, StackPool(), std::move(f)};
  }
  template <typename F>
  static void Go(F f) {
    Spawn(std::move(f)).detach();
  }
  static void Yield() { boost::this_fiber::yield(); }
  static void Sleep(Clock::duration time) {
    boost::this_fiber::sleep_for(time);
  }
};

using Posting = BoostFibers<fibers::launch::post>;
using Dispatching = BoostFibers<fibers::launch::dispatch>;

// Runs `body` on the main thread, with work stealing when there are more
// threads. Once per process: work_stealing keeps global state.
Workloads::mapped_type OnThreads(double (*body)(int procs));

}  // namespace weft::bench

#endif  // WEFT_TESTS_BENCH_BOOST_FIBERS_H_
