#include "runtime/sched/descriptor.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <mutex>
#include <utility>

#include "runtime/base/races.h"
#include "runtime/sched/cancellation.h"
#include "runtime/sched/outsider.h"
#include "runtime/sched/scheduler.h"
#include "runtime/sched/wake.h"

namespace weft::internal {
namespace {

constexpr uint32_t kTrouble = EPOLLERR | EPOLLHUP;
constexpr std::array<uint32_t, 2> kEventsOf = {EPOLLIN | EPOLLRDHUP | EPOLLPRI,
                                               EPOLLOUT};
constexpr uint32_t kEitherWay = EPOLLIN | EPOLLOUT;
static_assert(EPOLLIN == POLLIN && EPOLLOUT == POLLOUT && EPOLLERR == POLLERR &&
              EPOLLHUP == POLLHUP && EPOLLRDHUP == POLLRDHUP &&
              EPOLLPRI == POLLPRI);

constinit SpinLock pool_lock;
constinit List<Descriptor> pool;
constinit std::atomic<Descriptor*> newest{nullptr};
constinit std::atomic<unsigned> rotation{0};

absl::Status ClosedError() {
  return absl::OutOfRangeError("the descriptor is closed");
}

// Requires a descriptor's lock, for which Evict waits if `proc` retires later.
bool HasRetired(const Processor& proc) {
  std::atomic_thread_fence(std::memory_order_seq_cst);  // Pairs with Evict.
  return proc.retired.Get();
}

// A hold on a lock that only the inside of the scheduler takes.
class InsideLock {
 public:
  explicit InsideLock(SpinLock& lock) : hold_(lock) {}

 private:
  Outsider outsider_;
  std::lock_guard<SpinLock> hold_;
};

}  // namespace

Descriptor& Descriptor::Open(int fd, Home home) {
  const races::Hidden hidden;
  Descriptor* descriptor = nullptr;
  {
    const InsideLock hold(pool_lock);
    descriptor = pool.PopFront();
  }
  if (descriptor == nullptr) {
    descriptor = new Descriptor;
    while (!newest.compare_exchange_weak(descriptor->older_, descriptor)) {
    }
  }
  descriptor->fd_ = fd;
  descriptor->home_policy_ = home;
  descriptor->hung_up_.Set(false);
  descriptor->shut_.Set(false);
  return *descriptor;
}

void Descriptor::Release() {
  {
    const InsideLock hold(lock_);
    Unregister();
    observer_ = nullptr;
  }
  const InsideLock hold(pool_lock);
  pool.PushFront(this);
}

int Descriptor::Observe(Observer& observer, size_t home) {
  const InsideLock hold(lock_);
  Machine& machine = *CurrentMachine();
  const std::span<Processor* const> procs = machine.scheduler.procs();
  Unregister();
  observer_ = &observer;
  return Register(machine, Direction::kRead, procs[home % procs.size()]);
}

void Descriptor::Signal(Processor* proc, bool wake_all) {
  const std::lock_guard hold(lock_);
  Note(EPOLLIN, proc, wake_all);
}

void Descriptor::Shut() {
  const InsideLock hold(lock_);
  shut_.Set(true);
  Note(kEitherWay, nullptr);
}

absl::Status Descriptor::Wait(Direction direction, uint32_t seen,
                              int64_t until) {
  absl::Status status = CurrentMachine() != nullptr
                            ? WaitOnFiber(direction, seen, until)
                            : WaitOnThread(direction, seen, until);
  return shut_.Get() ? ClosedError() : std::move(status);
}

absl::Status Descriptor::WaitOnFiber(Direction direction, uint32_t seen,
                                     int64_t until) {
  Machine& machine = *CurrentMachine();
  // Park would do this, but it takes locks that a stopped thread may hold.
  EnsureWatching(*machine.fiber.Get());
  machine.Begin();
  lock_.lock();
  const bool over = shut_.Get() || Edges(direction) != seen;
  const int error = over ? 0 : Register(machine, direction);
  if (over || error != 0) {
    lock_.unlock();
    machine.Leave();
    return over ? absl::OkStatus()
                : absl::ErrnoToStatus(error, "cannot watch the descriptor");
  }
  Follow(*machine.proc);
  List<Sleeper>& sleepers = sleepers_[static_cast<size_t>(direction)];
  Sleeper self;
  sleepers.PushBack(&self);
  const Outcome outcome =
      Park(self, &lock_, WaitReason::kNetwork, Patience::kCancellable, until);
  if (outcome == Outcome::kWoken) return absl::OkStatus();
  {
    const InsideLock hold(lock_);
    if (List<Sleeper>::IsListed(&self)) sleepers.Remove(&self);
  }
  return ToStatus(outcome);
}

// A plain thread polls for itself, as it may outlive any runtime.
absl::Status Descriptor::WaitOnThread(Direction direction, uint32_t seen,
                                      int64_t until) {
  const auto index = static_cast<size_t>(direction);
  const int64_t deadline = CurrentFiber().deadline;
  Sleeper self;
  self.bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  // Out of descriptors, it has no bell and must look for a Shut now and then.
  const int64_t longest = self.bell >= 0 ? kSecond * 3600 : 20 * kMillisecond;
  std::array<pollfd, 2> watched = {
      pollfd{fd_, static_cast<int16_t>(kEventsOf[index]), 0},
      pollfd{self.bell, POLLIN, 0}};
  {
    const InsideLock hold(lock_);
    sleepers_[index].PushBack(&self);
  }
  int64_t left = 1;
  while (left > 0 && !shut_.Get() && Edges(direction) == seen &&
         watched[0].revents == 0) {
    left = std::min(until, deadline) - Now();
    const timespec timeout = ToTimespec(std::clamp<int64_t>(left, 0, longest));
    ppoll(watched.data(), watched.size(), &timeout, nullptr);
  }
  {
    const InsideLock hold(lock_);
    if (List<Sleeper>::IsListed(&self)) sleepers_[index].Remove(&self);
    const auto events = static_cast<uint32_t>(watched[0].revents);
    Note((events & POLLNVAL) != 0 ? EPOLLERR : events, nullptr);
  }
  if (self.bell >= 0) close(self.bell);
  const bool late = Edges(direction) == seen && deadline < until;
  return ToStatus(late ? Outcome::kLate : Outcome::kWoken);
}

int Descriptor::Register(Machine& machine, Direction direction,
                         Processor* home) {
  if (home_policy_ == Home::kNone) return 0;
  Scheduler& scheduler = machine.scheduler;
  if (home_ != nullptr && &home_->scheduler() != &scheduler) {
    Unregister();
    Note(kEitherWay, nullptr);
  }
  // Only what is waited for: some sockets report room after every send.
  const uint32_t interest =
      interest_ | kEventsOf[static_cast<size_t>(direction)];
  if (interest == interest_) return 0;
  int error = 0;
  if (home_ != nullptr) {
    error = home_->poller.Modify(fd_, interest, this);
  } else {
    const std::span<Processor* const> procs = scheduler.procs();
    if (home == nullptr) {
      home = home_policy_ == Home::kSpread
                 ? procs[rotation.fetch_add(1) % procs.size()]
                 : machine.proc;
    }
    if (HasRetired(*home)) home = procs.front();
    error = home->poller.Add(fd_, interest, this);
    // With no descriptors for this P's poller, any that is open will do.
    for (Processor* other : procs) {
      if (error != EMFILE && error != ENFILE) break;
      if (other->retired.Get()) continue;
      home = other;
      error = home->poller.Add(fd_, interest, this);
    }
    if (error == 0) home_ = home;
    scheduler.idle.WakeMonitor();
  }
  if (error == 0) interest_ = interest;
  return error;
}

// A fiber that others keep taking has a home that is too busy for it, or too
// slow to wake.
void Descriptor::Follow(Processor& proc) {
  constexpr int kMoveAfter = 3;
  if (home_ == &proc || home_ == nullptr || observer_ != nullptr) {
    waits_away_ = 0;
  } else if (++waits_away_ == kMoveAfter) {
    waits_away_ = 0;
    // Adding reports what is ready already, so no edge is lost.
    if (HasRetired(proc) || proc.poller.Add(fd_, interest_, this) != 0) return;
    std::exchange(home_, &proc)->poller.Remove(fd_);
    proc.scheduler().idle.WakeMonitor();
  }
}

void Descriptor::Unregister() {
  if (home_ != nullptr) home_->poller.Remove(fd_);
  home_ = nullptr;
  waits_away_ = 0;
  interest_ = 0;
}

void Descriptor::Note(uint32_t events, Processor* proc, bool wake_all) {
  if (observer_ != nullptr)
    return observer_->OnReadable(proc, home_ == nullptr);
  if ((events & (kTrouble | EPOLLRDHUP | EPOLLPRI)) != 0) hung_up_.Set(true);
  for (size_t index = 0; index < sleepers_.size(); ++index) {
    if ((events & (kEventsOf[index] | kTrouble)) == 0) continue;
    // The release pairs with the load in Edges, for `hung_up_`.
    edges_[index].store(edges_[index].load(std::memory_order_relaxed) + 1,
                        std::memory_order_release);
    while (const Sleeper* sleeper = sleepers_[index].PopFront()) {
      if (sleeper->wakeup.fiber != nullptr) {
        WakeForEvent(sleeper->wakeup, proc);
      } else if (sleeper->bell >= 0) {
        eventfd_write(sleeper->bell, 1);
      }
      if (!wake_all) break;
    }
  }
}

void Descriptor::Dispatch(std::span<const epoll_event> events,
                          Processor* proc) {
  // Pairs with Open, for TSan, which does not know that epoll orders the two.
  if constexpr (kTsan) static_cast<void>(newest.load());
  for (const epoll_event& event : events) {
    auto* descriptor = static_cast<Descriptor*>(event.data.ptr);
    if (descriptor == nullptr) continue;
    const std::lock_guard hold(descriptor->lock_);
    descriptor->Note(event.events, proc);
  }
}

void Descriptor::Evict(Processor& proc) {
  std::atomic_thread_fence(std::memory_order_seq_cst);  // See HasRetired.
  for (Descriptor* next = newest.load(); next != nullptr; next = next->older_) {
    const InsideLock hold(next->lock_);
    if (next->home_ != &proc) continue;
    next->Unregister();
    next->Note(kEitherWay, nullptr);
  }
}

}  // namespace weft::internal
