#ifndef WEFT_RUNTIME_XDP_TALLY_H_
#define WEFT_RUNTIME_XDP_TALLY_H_

#include <array>
#include <cstdint>

#include "observability/counter.h"
#include "observability/labels.h"

namespace weft::internal::xdp {

// One socket's counts, which also go to the running runtime's. Thread-safe.
class alignas(64) Tally {
 public:
  void Add(XdpCount what, int64_t count);
  int64_t Get(XdpCount what) const {
    return counts_[static_cast<size_t>(what)].Get();
  }

 private:
  std::array<Counter, kXdpCounts> counts_;
};

// Changes the process's number of open queues.
void CountQueues(bool zero_copy, int change);

}  // namespace weft::internal::xdp

#endif  // WEFT_RUNTIME_XDP_TALLY_H_
