#include "runtime/inspect/quit.h"

#include <pthread.h>

#include <atomic>
#include <cerrno>
#include <csignal>

#include "runtime/sched/outsider.h"

namespace weft::internal {
namespace {

constinit std::atomic<Mailbox*> listener{nullptr};
constinit std::atomic<bool> pending{false};
constinit std::atomic<bool> has_last_resort{false};
constinit timer_t last_resort{};

void OnQuit(int signal) {
  Mailbox* mailbox = listener.load();
  if (mailbox == nullptr || IsForked()) {
    std::signal(signal, SIG_DFL);
    std::raise(signal);
    return;
  }
  const int saved = errno;
  sigevent again{};
  again.sigev_notify = SIGEV_SIGNAL;
  again.sigev_signo = signal;
  if (timer_create(CLOCK_MONOTONIC, &again, &last_resort) == 0) {
    const itimerspec when = {.it_interval = {}, .it_value = {30, 0}};
    timer_settime(last_resort, 0, &when, nullptr);
    has_last_resort.store(true);
  }
  pending.store(true);
  RingBell(*mailbox);
  errno = saved;
}

// Does nothing if the program has another handler there.
void Replace(sighandler_t from, sighandler_t to) {
  struct sigaction action{};
  sigaction(SIGQUIT, nullptr, &action);
  if (action.sa_handler != from) return;
  action.sa_handler = to;
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART | SA_ONSTACK);
  sigfillset(&action.sa_mask);
  sigaction(SIGQUIT, &action, nullptr);
}

}  // namespace

void CatchQuit(Mailbox& mailbox) {
  listener.store(&mailbox);
  Replace(SIG_DFL, OnQuit);
}

void StopCatchingQuit(const Mailbox& mailbox) {
  if (listener.load() != &mailbox) return;
  Replace(OnQuit, SIG_DFL);
  listener.store(nullptr);
  if (IsQuitPending()) Quit();
}

bool IsQuitPending() { return pending.load(); }

void Quit() {
  sigset_t quit;
  sigset_t before;
  sigemptyset(&quit);
  sigaddset(&quit, SIGQUIT);
  pthread_sigmask(SIG_UNBLOCK, &quit, &before);
  Replace(OnQuit, SIG_DFL);
  std::raise(SIGQUIT);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (has_last_resort.exchange(false)) timer_delete(last_resort);
  pending.store(false);
  if (listener.load() != nullptr) Replace(SIG_DFL, OnQuit);
}

}  // namespace weft::internal
