// Waiting for a file descriptor to become ready.

#ifndef WEFT_RUNTIME_SCHED_DESCRIPTOR_H_
#define WEFT_RUNTIME_SCHED_DESCRIPTOR_H_

#include <sys/epoll.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "runtime/base/clock.h"
#include "runtime/base/list.h"
#include "runtime/base/relaxed.h"
#include "runtime/base/spin_lock.h"
#include "runtime/sched/park.h"

namespace weft::internal {

class Machine;
class Processor;

enum class Direction : uint8_t { kRead, kWrite };

// The poller's record of one descriptor. Records are pooled and never freed, so
// a late event costs at most a needless system call. It neither owns nor closes
// the descriptor. Thread-safe, and usable on plain threads with no runtime.
class Descriptor : public ListNode<> {
 public:
  // Whose epoll gets the descriptor when a fiber first waits for it: that
  // fiber's P's, or the next in rotation. Its waiters then wake on that P.
  // It follows them if they keep running elsewhere. With kNone no epoll gets
  // it, and fibers wait for Signal instead.
  enum class Home : uint8_t { kHere, kSpread, kNone };

  class Observer {
   public:
    // Called as Dispatch is, under the descriptor's lock. `evicted` means that
    // it has lost its home, and there will be no more calls until Observe.
    virtual void OnReadable(Processor* proc, bool evicted) = 0;

   protected:
    ~Observer() = default;
  };

  // Makes no system call. Throws std::bad_alloc.
  static Descriptor& Open(int fd, Home home);

  // Read this before a system call, and pass it to Wait if that would block.
  uint32_t Edges(Direction direction) const {
    return edges_[static_cast<size_t>(direction)].load();
  }

  // A hang-up, an error or urgent data was seen, so a short read no longer
  // proves that the next one would block.
  bool HungUp() const { return hung_up_.Get(); }

  // Returns OK once Edges differs from `seen`, or at `until`. Fails with
  // Cancelled, DeadlineExceeded, OutOfRange after Shut, or epoll's error.
  absl::Status Wait(Direction direction, uint32_t seen, int64_t until = kNever);

  // Moves it to the epoll of P (`home` mod the number of Ps), and reports its
  // input to `observer` until Release. Only for fibers. Returns 0 or an errno.
  int Observe(Observer& observer, size_t home);

  // Makes a read edge, and wakes the oldest waiter or all. Called as Dispatch
  // is, or from an Observer.
  void Signal(Processor* proc, bool wake_all);

  // Fails every present and future Wait. Never parks.
  void Shut();

  // Call after the last Wait has returned, and before closing the descriptor.
  void Release();

  // Wakes the waiters of what a Poller returned. The caller is inside the
  // scheduler, and holds `proc` unless that is null.
  static void Dispatch(std::span<const epoll_event> events, Processor* proc);

  // Empties the poller of a P that has retired or halted. Its descriptors find
  // new homes when their waiters, woken here, wait again.
  static void Evict(Processor& proc);

 private:
  struct Sleeper : Waiter {
    int bell = -1;  // A plain thread's eventfd.
  };

  Descriptor() = default;

  absl::Status WaitOnFiber(Direction direction, uint32_t seen, int64_t until);
  absl::Status WaitOnThread(Direction direction, uint32_t seen, int64_t until);

  // The rest need `lock_`.
  int Register(Machine& machine, Direction direction,
               Processor* home = nullptr);
  void Follow(Processor& proc);
  void Unregister();
  void Note(uint32_t events, Processor* proc, bool wake_all = true);

  // Taken only inside the scheduler, since Ps take it.
  SpinLock lock_;
  Relaxed<bool> hung_up_;
  Relaxed<bool> shut_;
  Home home_policy_ = Home::kHere;
  uint8_t waits_away_ = 0;  // In a row, on Ps other than `home_`.
  int fd_ = -1;
  uint32_t interest_ = 0;
  Processor* home_ = nullptr;
  Observer* observer_ = nullptr;
  std::array<std::atomic<uint32_t>, 2> edges_{};
  std::array<List<Sleeper>, 2> sleepers_;
  Descriptor* older_ = nullptr;  // In the list of all.
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SCHED_DESCRIPTOR_H_
