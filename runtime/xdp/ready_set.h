// Lets any number of readers serve a fixed set of descriptors.
//
// Member i is in the epoll of P (i mod the number of Ps). An event raises the
// member's flag and wakes one reader, on that P. A reader sleeps only after
// seeing every flag down, and lowers at least one when it wakes or else wakes
// the next. So one reader is enough for all members, and with a reader for each
// P, a member's input stays on its P.

#ifndef WEFT_RUNTIME_XDP_READY_SET_H_
#define WEFT_RUNTIME_XDP_READY_SET_H_

#include <atomic>
#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "runtime/base/relaxed.h"
#include "runtime/io/unique_fd.h"
#include "runtime/sched/descriptor.h"

namespace weft::internal {

class Scheduler;

namespace xdp {

// Thread-safe. It does not own the descriptors, which must outlive it.
class ReadySet {
 public:
  static absl::StatusOr<std::unique_ptr<ReadySet>> Open(
      std::span<const int> fds);
  ~ReadySet();

  // Calls `take` with members that may have input, waiting for more, until it
  // returns true. If it leaves input behind it must call Raise. `weight` is the
  // most datagrams that it takes. Fails as Descriptor::Wait does.
  absl::Status Serve(size_t weight, absl::FunctionRef<bool(size_t)> take);

  void Raise(size_t member);

  // Fails every present and future wait.
  void Shut() { readers_.Shut(); }

 private:
  struct alignas(64) Member final : Descriptor::Observer {
    void OnReadable(Processor* proc, bool evicted) override;

    ReadySet* set = nullptr;
    Descriptor* descriptor = nullptr;
    std::atomic<bool> raised{false};
    // Of the readers that look here first, since one of them last waited.
    Relaxed<size_t> calls;
    Relaxed<size_t> weight;
  };

  ReadySet(UniqueFd epoll, size_t size);

  absl::Status Watch();
  bool Scan(size_t first, size_t step, absl::FunctionRef<bool(size_t)> take);

  const UniqueFd epoll_;  // Has every member, for plain threads to wait on.
  std::vector<Member> members_;
  Descriptor& readers_;  // After `members_`, whose constructor can throw.
  // What the members were last spread over.
  std::atomic<const Scheduler*> scheduler_{nullptr};
  Relaxed<int> procs_;
  alignas(64) std::atomic<size_t> rotation_{0};
};

}  // namespace xdp
}  // namespace weft::internal

#endif  // WEFT_RUNTIME_XDP_READY_SET_H_
