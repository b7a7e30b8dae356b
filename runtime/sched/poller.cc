#include "runtime/sched/poller.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <mutex>
#include <utility>

#include "runtime/base/clock.h"
#include "runtime/base/futex.h"

namespace weft::internal {
namespace {

// Raw, as libc's wrapper is a cancellation point and pays for that.
int EpollWait(int epoll, Poller::Buffer& buffer, int milliseconds) {
#ifdef SYS_epoll_wait
  return static_cast<int>(syscall(SYS_epoll_wait, epoll, buffer.data(),
                                  buffer.size(), milliseconds));
#else
  return static_cast<int>(syscall(SYS_epoll_pwait, epoll, buffer.data(),
                                  buffer.size(), milliseconds, nullptr, 0));
#endif
}

}  // namespace

int Poller::Open() {
  const std::lock_guard hold(opening_);
  if (epoll_ >= 0) return 0;
  epoll_ = epoll_create1(EPOLL_CLOEXEC);
  if (epoll_ >= 0) bell_ = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  // Not edge-triggered: the monitor's Poll must not use up the owner's wake-up.
  const int error =
      bell_ < 0 ? errno : Control(EPOLL_CTL_ADD, bell_, EPOLLIN, nullptr);
  if (error != 0) Close();
  return error;
}

void Poller::Close() {
  for (int* fd : {&epoll_, &bell_}) {
    if (*fd >= 0) close(std::exchange(*fd, -1));
  }
}

int Poller::Control(int operation, int fd, uint32_t events,
                    void* cookie) const {
  epoll_event event = {.events = events, .data = {.ptr = cookie}};
  return epoll_ctl(epoll_, operation, fd, &event) == 0 ? 0 : errno;
}

int Poller::Add(int fd, uint32_t events, void* cookie) {
  int error = Open();
  if (error == 0) error = Control(EPOLL_CTL_ADD, fd, events | EPOLLET, cookie);
  // The owner may be asleep on its futex.
  if (error == 0 && descriptors_.fetch_add(1) == 0) Notify();
  return error;
}

int Poller::Modify(int fd, uint32_t events, void* cookie) {
  return Control(EPOLL_CTL_MOD, fd, events | EPOLLET, cookie);
}

void Poller::Remove(int fd) {
  Control(EPOLL_CTL_DEL, fd, 0, nullptr);
  descriptors_.fetch_sub(1);
}

std::span<epoll_event> Poller::Poll(Buffer& buffer) {
  if (!has_descriptors()) return {};
  return std::span(buffer).first(std::max(EpollWait(epoll_, buffer, 0), 0));
}

int Poller::WaitForEvents(Buffer& buffer, int64_t until) const {
  if (until == kNever) return EpollWait(epoll_, buffer, -1);
  const timespec timeout = ToTimespec(std::max<int64_t>(until - Now(), 0));
  const auto count =
      static_cast<int>(syscall(SYS_epoll_pwait2, epoll_, buffer.data(),
                               buffer.size(), &timeout, nullptr, 0));
  if (count >= 0 || errno == EINTR) return count;
  // Before Linux 5.11, epoll counts only whole milliseconds.
  pollfd whole = {.fd = epoll_, .events = POLLIN, .revents = 0};
  ppoll(&whole, 1, &timeout, nullptr);
  return epoll_wait(epoll_, buffer.data(), static_cast<int>(buffer.size()), 0);
}

std::span<epoll_event> Poller::Sleep(Buffer& buffer, int64_t until,
                                     bool& notified) {
  const bool on_epoll = has_descriptors();
  int count = 0;
  uint32_t awake = kAwake;
  if (state_.compare_exchange_strong(awake, on_epoll ? kOnEpoll : kOnFutex)) {
    if (on_epoll) {
      count = WaitForEvents(buffer, until);
    } else {
      FutexWait(state_, kOnFutex, until);
    }
  }
  notified = state_.exchange(kAwake) == kNotified;
  const std::span events = std::span(buffer).first(std::max(count, 0));
  for (const epoll_event& event : events) {
    eventfd_t rings = 0;
    if (event.data.ptr == nullptr) eventfd_read(bell_, &rings);
  }
  return events;
}

void Poller::Notify() {
  const uint32_t before = state_.exchange(kNotified);
  if (before == kOnFutex) FutexWake(&state_);
  if (before == kOnEpoll) eventfd_write(bell_, 1);
}

}  // namespace weft::internal
