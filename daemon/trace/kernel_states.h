// Turns the kernel's events, in order of time, into stretches off the CPU.

#ifndef WEFT_DAEMON_TRACE_KERNEL_STATES_H_
#define WEFT_DAEMON_TRACE_KERNEL_STATES_H_

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "daemon/trace/stream.h"
#include "daemon/trace/trace.h"

namespace weft::daemon {

class KernelStates {
 public:
  explicit KernelStates(Trace& trace) : trace_(trace) {}

  void Switch(const Stream& at);
  void Wake(const Stream& at);
  // Ends every stretch, at a gap or at the end.
  void Forget(Nanos time);

 private:
  void Open(uint32_t thread, Nanos time, int32_t cpu, bool runnable);
  void Close(uint32_t thread, Nanos time);

  Trace& trace_;
  absl::flat_hash_map<uint32_t, Trace::OffCpu> off_;  // By thread.
  // The threads that want each CPU, and some that no longer do.
  absl::flat_hash_map<int32_t, std::vector<uint32_t>> queues_;
};

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_TRACE_KERNEL_STATES_H_
