#include "runtime/base/signal_chain.h"

#include <pthread.h>
#include <ucontext.h>

#include "runtime/base/sanitizers.h"

namespace weft::internal {
namespace {

// Kept in the signal's own record while the program's handler has it. If that
// handler was once in front of ours, it may pass the signal back.
constexpr int kForwarded = 0x57454654;

}  // namespace

void SignalChain::Install() {
  struct sigaction current{};
  sigaction(signal_, nullptr, &current);
  if (current.sa_sigaction == handler_) return;
  previous_ = current;
  struct sigaction ours{};
  ours.sa_sigaction = handler_;
  // After a throw, ASan frees the fake frames that lie below the running code.
  // From a signal stack at a higher address, that would be all of them.
  const bool own_stack = !kAsan || signal_ == SIGSEGV;
  ours.sa_flags = SA_SIGINFO | SA_RESTART | (own_stack ? SA_ONSTACK : 0);
  sigfillset(&ours.sa_mask);
  sigaction(signal_, &ours, nullptr);
}

bool SignalChain::Forward(siginfo_t* info, void* context) const {
  const struct sigaction action = previous_;
  if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN ||
      info->__pad0 == kForwarded) {
    return false;
  }
  info->__pad0 = kForwarded;
  // The mask that the kernel would have set for that handler.
  sigset_t mask = action.sa_mask;
  sigorset(&mask, &mask, &static_cast<ucontext_t*>(context)->uc_sigmask);
  if ((action.sa_flags & SA_NODEFER) == 0) sigaddset(&mask, signal_);
  pthread_sigmask(SIG_SETMASK, &mask, nullptr);
  if ((action.sa_flags & SA_RESETHAND) != 0) std::signal(signal_, SIG_DFL);
  if ((action.sa_flags & SA_SIGINFO) != 0) {
    action.sa_sigaction(signal_, info, context);
  } else {
    action.sa_handler(signal_);
  }
  info->__pad0 = 0;  // qemu-user leaves it as it was in the next record.
  return true;
}

void SignalChain::ForwardOrDie(siginfo_t* info, void* context) const {
  if (Forward(info, context)) return;
  // Delivered when the handler returns, so the core shows the faulting frame.
  std::signal(signal_, SIG_DFL);
  std::raise(signal_);
}

}  // namespace weft::internal
