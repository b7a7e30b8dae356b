// The kernel's part of a trace.

#ifndef WEFT_EBPF_KERNEL_RECORDER_H_
#define WEFT_EBPF_KERNEL_RECORDER_H_

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "observability/trace/events.h"

struct ring_buffer;
struct switches_bpf;
struct SwitchRecord;

namespace weft::ebpf {

// Its probes are detached when it is destroyed, or when this process ends.
class KernelRecorder {
 public:
  // The error names the missing privilege or kernel feature.
  static absl::StatusOr<std::unique_ptr<KernelRecorder>> Start(pid_t pid);

  KernelRecorder(const KernelRecorder&) = delete;
  KernelRecorder& operator=(const KernelRecorder&) = delete;
  ~KernelRecorder();

  // Appends whole chunks of kKernelStream. The kernel holds 131,072 events
  // between two calls, and counts the rest as dropped.
  void Drain(std::string& out);

  uint64_t dropped() const { return dropped_; }

 private:
  KernelRecorder(switches_bpf* skeleton, int64_t clock_offset);

  void Add(const SwitchRecord& record);
  // Begins a new block, given the count of all drops before it.
  void EndBlock(uint64_t dropped);

  switches_bpf* skeleton_;
  ring_buffer* ring_ = nullptr;
  int64_t clock_offset_;
  uint64_t dropped_ = 0;
  uint64_t dropped_before_block_ = 0;
  std::vector<char> block_ = std::vector<char>(size_t{64} << 10);
  internal::trace::Encoder encoder_;
  std::string chunks_;
};

}  // namespace weft::ebpf

#endif  // WEFT_EBPF_KERNEL_RECORDER_H_
