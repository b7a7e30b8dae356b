#ifndef WEFT_RUNTIME_SCHED_POLLER_H_
#define WEFT_RUNTIME_SCHED_POLLER_H_

#include <sys/epoll.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <span>

#include "runtime/base/relaxed.h"
#include "runtime/base/spin_lock.h"

namespace weft::internal {

// One P's epoll, and where its owner sleeps. With no descriptors to watch it
// opens none of its own, and sleeps on a futex. Thread-safe, but only the owner
// may call Sleep.
class Poller {
 public:
  using Buffer = std::array<epoll_event, 128>;

  Poller() = default;
  Poller(const Poller&) = delete;
  Poller& operator=(const Poller&) = delete;

  bool has_descriptors() const { return descriptors_.load() > 0; }

  // These return 0 or an errno. `events` are edge-triggered.
  int Add(int fd, uint32_t events, void* cookie);
  int Modify(int fd, uint32_t events, void* cookie);
  void Remove(int fd);

  // Both return the part of `buffer` that they filled. Events with a null
  // cookie are to be ignored.
  std::span<epoll_event> Poll(Buffer& buffer);
  // Returns early for an event or a Notify, and says in `notified` which.
  std::span<epoll_event> Sleep(Buffer& buffer, int64_t until, bool& notified);

  // Ends the present Sleep, or else the next.
  void Notify();

  // Requires that nothing uses the poller any more.
  void Close();

 private:
  enum : uint32_t { kAwake, kNotified, kOnFutex, kOnEpoll };

  int Open();
  int Control(int operation, int fd, uint32_t events, void* cookie) const;
  int WaitForEvents(Buffer& buffer, int64_t until) const;

  std::atomic<uint32_t> state_{kAwake};
  std::atomic<int> descriptors_{0};
  SpinLock opening_;
  // Set before `descriptors_` first rises.
  int epoll_ = -1;
  int bell_ = -1;  // An eventfd in `epoll_`.
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SCHED_POLLER_H_
