// A handler may have interrupted the holder of any lock, so it only sets a flag
// and wakes a thread, which does the sending. That thread unblocks the signals
// that have a channel, so they arrive even if every other thread blocks them.

#include "runtime/sync/signals.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bitset>
#include <csignal>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <stdexcept>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "runtime/base/futex.h"
#include "runtime/base/runtime_mutex.h"
#include "runtime/sched/preemption.h"
#include "runtime/sched/service_thread.h"

namespace weft {
namespace {

constexpr size_t kBacklog = 64;

struct Route {
  std::atomic<bool> pending{false};
  struct sigaction previous{};
  std::set<const Channel<int>*> channels;
};

struct Relay {
  std::atomic<pid_t> process{0};  // The one that has the thread.
  internal::Event event;
  internal::RuntimeMutex mutex;
  std::array<Route, NSIG> routes;
  // The latest signals sent to each channel, which include its unread ones.
  std::map<const Channel<int>*, std::deque<int>> sent_signals;

  // Serialises Signals' constructor and destructor, which release `mutex` to
  // wait for the thread. Taken before `mutex`.
  internal::RuntimeMutex subscription_mutex;
  std::optional<sigset_t> requested_mask;  // Guarded by `mutex`.
  internal::Event mask_applied;
};

// Never destroyed, as its thread runs for as long as the process.
Relay& TheRelay() {
  static Relay& relay = *new Relay;
  return relay;
}

void OnSignal(int signal) {
  Relay& relay = TheRelay();
  if (relay.process.load() != getpid()) {
    // A forked child has nobody to tell, and must not become deaf.
    sigaction(signal, &relay.routes[signal].previous, nullptr);
    raise(signal);
    return;
  }
  relay.routes[signal].pending.store(true);
  relay.event.Notify();
}

// Past kBacklog it drops only repeats of an unread signal, so that a flood of
// one signal cannot hide another.
void SendSignal(const Channel<int>& channel, std::deque<int>& sent,
                int signal) {
  while (sent.size() > channel.size()) sent.pop_front();
  if (sent.size() >= kBacklog && std::ranges::contains(sent, signal)) return;
  if (channel.TrySend(signal).ok()) sent.push_back(signal);
}

[[noreturn]] void* RelayMain(void* /*unused*/) {
  Relay& relay = TheRelay();
  while (true) {
    relay.event.Wait();
    const std::lock_guard hold(relay.mutex);
    if (relay.requested_mask.has_value()) {
      pthread_sigmask(SIG_SETMASK, &*relay.requested_mask, nullptr);
      relay.requested_mask.reset();
      relay.mask_applied.Notify();
    }
    for (int signal = 1; signal < NSIG; ++signal) {
      Route& route = relay.routes[signal];
      if (!route.pending.exchange(false)) continue;
      for (const Channel<int>* channel : route.channels) {
        SendSignal(*channel, relay.sent_signals[channel], signal);
      }
    }
  }
}

void StartRelay(Relay& relay) {
  if (relay.process.load() == getpid()) return;
  pthread_t thread{};
  if (const int error =
          internal::StartThread(thread, "weft-signals", RelayMain, nullptr)) {
    throw std::system_error(error, std::generic_category(),
                            "weft: cannot start a thread for signals");
  }
  pthread_detach(thread);
  relay.process.store(getpid());
}

// Returns once the relay's thread blocks exactly the signals with no channel.
// Requires `subscription_mutex`, and that the caller does not hold `mutex`.
void UpdateRelayMask(Relay& relay) {
  if (relay.process.load() != getpid()) return;  // A fork has no such thread.
  sigset_t mask;
  sigfillset(&mask);
  {
    const std::lock_guard hold(relay.mutex);
    for (int signal = 1; signal < NSIG; ++signal) {
      if (!relay.routes[signal].channels.empty()) sigdelset(&mask, signal);
    }
    relay.requested_mask = mask;
  }
  relay.event.Notify();
  relay.mask_applied.Wait();
}

// Null if there is no reason.
const char* WhyRefused(int signal) {
  switch (signal) {
    case SIGKILL:
    case SIGSTOP:
      return "it cannot be caught";
    case SIGBUS:
    case SIGFPE:
    case SIGILL:
    case SIGSEGV:
      return "the fault would repeat for ever";
    case internal::kStopSignal:
      return "Weft preempts with it";
    default:
      struct sigaction current{};
      return sigaction(signal, nullptr, &current) == 0
                 ? nullptr
                 : "there is no such signal";
  }
}

}  // namespace

Signals::Signals(std::span<const int> signals) : channel_(kBacklog + NSIG) {
  for (const int signal : signals) {
    if (const char* why = WhyRefused(signal)) {
      throw std::invalid_argument(
          absl::StrCat("weft: cannot receive signal ", signal, ": ", why));
    }
  }
  Relay& relay = TheRelay();
  const std::lock_guard subscription_lock(relay.subscription_mutex);
  StartRelay(relay);
  struct sigaction ours{};
  ours.sa_handler = OnSignal;
  ours.sa_flags = SA_ONSTACK | SA_RESTART;
  sigfillset(&ours.sa_mask);
  for (const int signal : signals) {
    const std::lock_guard hold(relay.mutex);
    Route& route = relay.routes[signal];
    if (route.channels.empty()) {
      route.pending.store(false);
      sigaction(signal, &ours, &route.previous);
    }
    route.channels.insert(&channel_);
  }
  UpdateRelayMask(relay);
}

Signals::~Signals() {
  Relay& relay = TheRelay();
  const std::lock_guard subscription_lock(relay.subscription_mutex);
  std::bitset<NSIG> unused_signals;
  {
    const std::lock_guard hold(relay.mutex);
    relay.sent_signals.erase(&channel_);
    for (int signal = 1; signal < NSIG; ++signal) {
      auto& channels = relay.routes[signal].channels;
      unused_signals[signal] =
          channels.erase(&channel_) > 0 && channels.empty();
    }
  }
  // First, or a signal that the program blocks could take its default action.
  if (unused_signals.any()) UpdateRelayMask(relay);
  for (int signal = 1; signal < NSIG; ++signal) {
    if (!unused_signals[signal]) continue;
    // A handler that the program has installed since stays.
    struct sigaction current{};
    sigaction(signal, nullptr, &current);
    if (current.sa_handler == OnSignal) {
      sigaction(signal, &relay.routes[signal].previous, nullptr);
    }
  }
  channel_.Close();
}

}  // namespace weft
