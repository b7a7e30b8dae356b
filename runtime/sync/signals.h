#ifndef WEFT_RUNTIME_SYNC_SIGNALS_H_
#define WEFT_RUNTIME_SYNC_SIGNALS_H_

#include <initializer_list>
#include <span>

#include "runtime/sync/channel.h"

namespace weft {

// While it exists, the given signals arrive on `channel()` instead of having
// their usual effect. Every Signals that names one gets it, and when the last
// of them goes, the previous handler is back. Needs no runtime.
// A signal sent to the process arrives even if every thread of the program
// blocks it.
//
// As in the kernel, repeats that come close together may arrive as one, and so
// may those that find 64 signals unread.
class Signals {
 public:
  // Throws std::invalid_argument for a number that is no signal or cannot be
  // caught, for a fault such as SIGSEGV, and for SIGURG, which Weft uses.
  explicit Signals(std::span<const int> signals);
  Signals(std::initializer_list<int> signals)
      : Signals(std::span(signals.begin(), signals.size())) {}
  Signals(const Signals&) = delete;
  Signals& operator=(const Signals&) = delete;

  // Closes the channel.
  ~Signals();

  const Channel<int>& channel() const { return channel_; }

 private:
  const Channel<int> channel_;
};

}  // namespace weft

#endif  // WEFT_RUNTIME_SYNC_SIGNALS_H_
