#ifndef WEFT_RUNTIME_BASE_SIGNAL_CHAIN_H_
#define WEFT_RUNTIME_BASE_SIGNAL_CHAIN_H_

#include <csignal>

namespace weft::internal {

// A handler of ours for a signal that the program may handle too.
class SignalChain {
 public:
  using Handler = void (*)(int, siginfo_t*, void*);

  constexpr SignalChain(int signal, Handler handler)
      : signal_(signal), handler_(handler) {}

  // Puts our handler in front of whichever is there, unless it is ours. It runs
  // on the thread's signal stack with every signal blocked. One thread at a
  // time may call this.
  void Install();

  // From our handler: calls the program's. Returns false if it has none.
  bool Forward(siginfo_t* info, void* context) const;

  // The same, but with no such handler the signal has its default effect.
  void ForwardOrDie(siginfo_t* info, void* context) const;

 private:
  const int signal_;
  const Handler handler_;
  struct sigaction previous_{};
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_BASE_SIGNAL_CHAIN_H_
