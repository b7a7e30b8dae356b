#include "ebpf/kernel_recorder.h"

#include <bpf/libbpf.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "ebpf/loading.h"
#include "ebpf/switch_record.h"
#include "ebpf/switches.skel.h"
#include "observability/trace/chunks.h"

namespace weft::ebpf {
namespace {

using internal::trace::EventKind;

// How far the process's time namespace puts its clock ahead of the kernel's.
int64_t ClockOffset(pid_t pid) {
  std::ifstream offsets(absl::StrCat("/proc/", pid, "/timens_offsets"));
  std::string clock;
  for (int64_t seconds = 0, nanos = 0; offsets >> clock >> seconds >> nanos;) {
    if (clock == "monotonic") return (seconds * 1'000'000'000) + nanos;
  }
  return 0;
}

}  // namespace

absl::StatusOr<std::unique_ptr<KernelRecorder>> KernelRecorder::Start(
    pid_t pid) {
  const absl::StatusOr<uint32_t> pid_namespace = PrepareToLoad();
  if (!pid_namespace.ok()) return pid_namespace.status();
  // Its warnings run to pages, and the result says what went wrong.
  libbpf_set_print(nullptr);
  switches_bpf* skeleton = switches_bpf__open();
  if (skeleton == nullptr) return LoadFailure(errno);
  std::unique_ptr<KernelRecorder> recorder(
      new KernelRecorder(skeleton, ClockOffset(pid)));

  skeleton->rodata->target = pid;
  skeleton->rodata->pid_namespace = *pid_namespace;
  int result = libbpf_num_possible_cpus();
  if (result > 0) {
    result = bpf_map__set_max_entries(skeleton->maps.queue_lengths, result);
  }
  if (result == 0) result = switches_bpf__load(skeleton);
  if (result == 0) result = switches_bpf__attach(skeleton);
  if (result != 0) return LoadFailure(-result);
  recorder->ring_ = ring_buffer__new(
      bpf_map__fd(skeleton->maps.records),
      [](void* self, void* record, size_t /*size*/) {
        static_cast<KernelRecorder*>(self)->Add(
            *static_cast<const SwitchRecord*>(record));
        return 0;
      },
      recorder.get(), nullptr);
  if (recorder->ring_ == nullptr) return LoadFailure(errno);
  return recorder;
}

KernelRecorder::KernelRecorder(switches_bpf* skeleton, int64_t clock_offset)
    : skeleton_(skeleton), clock_offset_(clock_offset) {
  encoder_.Reset(block_);
}

KernelRecorder::~KernelRecorder() {
  ring_buffer__free(ring_);
  switches_bpf__destroy(skeleton_);
}

void KernelRecorder::Add(const SwitchRecord& record) {
  if (record.dropped > dropped_ || !encoder_.HasRoom())
    EndBlock(record.dropped);
  const int64_t time = static_cast<int64_t>(record.time) + clock_offset_;
  if (record.is_wake != 0) {
    encoder_.Put<EventKind::kThreadWake>(time, record.cpu, record.to);
  } else {
    const std::string_view name(record.name,
                                strnlen(record.name, sizeof(record.name)));
    encoder_.Put<EventKind::kSwitch>(time, record.cpu, record.from,
                                     record.preempted, record.to,
                                     record.process, name);
  }
}

void KernelRecorder::EndBlock(uint64_t dropped) {
  if (!encoder_.written().empty() || dropped_before_block_ > 0) {
    AppendChunk(chunks_,
                internal::trace::EventsHeader{internal::trace::kKernelStream, 1,
                                              dropped_before_block_},
                encoder_.written());
  }
  encoder_.Reset(block_);
  dropped_before_block_ = std::max(dropped, dropped_) - dropped_;
  dropped_ += dropped_before_block_;
}

void KernelRecorder::Drain(std::string& out) {
  ring_buffer__consume(ring_);
  // No record may come to tell of the last drops.
  EndBlock(skeleton_->bss->dropped);
  EndBlock(dropped_);
  out += chunks_;
  chunks_.clear();
}

}  // namespace weft::ebpf
