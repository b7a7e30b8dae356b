#include "runtime/xdp/ready_set.h"

#include <sys/epoll.h>

#include <utility>

#include "runtime/base/fresh_errno.h"
#include "runtime/sched/outsider.h"
#include "runtime/sched/scheduler.h"
#include "runtime/sync/this_fiber.h"

namespace weft::internal::xdp {
namespace {

// A reader that never has to wait gives every so many calls to the other Ps'
// members, which may have no reader of their own,
constexpr size_t kCallsPerRotation = 4;
// and lets other fibers and the poller run after this many datagrams.
constexpr size_t kWeightPerTurn = 64;

}  // namespace

ReadySet::ReadySet(UniqueFd epoll, size_t size)
    : epoll_(std::move(epoll)),
      members_(size),
      readers_(Descriptor::Open(epoll_.get(), Descriptor::Home::kNone)) {}

absl::StatusOr<std::unique_ptr<ReadySet>> ReadySet::Open(
    std::span<const int> fds) {
  const int epoll = epoll_create1(EPOLL_CLOEXEC);
  if (epoll < 0) return absl::ErrnoToStatus(errno, "epoll_create1");
  UniqueFd owner(epoll);
  std::unique_ptr<ReadySet> set(new ReadySet(std::move(owner), fds.size()));
  for (size_t i = 0; i < fds.size(); ++i) {
    epoll_event event = {.events = EPOLLIN, .data = {.u64 = i}};
    if (epoll_ctl(epoll, EPOLL_CTL_ADD, fds[i], &event) != 0) {
      return absl::ErrnoToStatus(errno, "epoll_ctl");
    }
    set->members_[i].set = set.get();
    set->members_[i].descriptor =
        &Descriptor::Open(fds[i], Descriptor::Home::kHere);
  }
  return set;
}

ReadySet::~ReadySet() {
  for (const Member& member : members_) {
    if (member.descriptor != nullptr) member.descriptor->Release();
  }
  readers_.Release();
}

void ReadySet::Member::OnReadable(Processor* proc, bool evicted) {
  if (evicted) set->scheduler_.store(nullptr);
  raised.store(true);
  // After an eviction all must wake, as some may never run again.
  set->readers_.Signal(proc, /*wake_all=*/evicted);
}

void ReadySet::Raise(size_t member) {
  const Outsider outsider;
  members_[member].OnReadable(nullptr, false);
}

// Sees to it that a member with input has its flag raised, now or soon.
absl::Status ReadySet::Watch() {
  const Machine* machine = CurrentMachine();
  if (machine == nullptr) {
    std::array<epoll_event, 64> events;
    const int count = epoll_wait(epoll_.get(), events.data(), events.size(), 0);
    for (int i = 0; i < count; ++i) {
      members_[events[i].data.u64].raised.store(true);
    }
    return absl::OkStatus();
  }
  const Scheduler& scheduler = machine->scheduler;
  const int procs = scheduler.proc_count();
  if (scheduler_.load() == &scheduler && procs_.Get() == procs) {
    return absl::OkStatus();
  }
  // First, so that an eviction from here on is not overwritten.
  scheduler_.store(&scheduler);
  procs_.Set(procs);
  for (size_t i = 0; i < members_.size(); ++i) {
    if (const int error = members_[i].descriptor->Observe(members_[i], i)) {
      const Outsider outsider;
      members_[i].OnReadable(nullptr, /*evicted=*/true);
      return absl::ErrnoToStatus(error, "cannot watch a queue");
    }
  }
  return absl::OkStatus();
}

// With a step of 1, it goes once round all the members.
bool ReadySet::Scan(size_t first, size_t step,
                    absl::FunctionRef<bool(size_t)> take) {
  const size_t size = members_.size();
  for (size_t i = first; i < (step == 1 ? first + size : size); i += step) {
    const size_t member = i < size ? i : i - size;
    std::atomic<bool>& raised = members_[member].raised;
    if (raised.load() && raised.exchange(false) && take(member)) return true;
  }
  return false;
}

absl::Status ReadySet::Serve(size_t weight,
                             absl::FunctionRef<bool(size_t)> take) {
  for (bool waited = false;;) {
    const Machine* machine = CurrentMachine();
    const size_t proc = machine != nullptr ? machine->proc->index : 0;
    Member& home = members_[proc % members_.size()];
    home.calls.Set(waited ? 0 : home.calls.Get() + 1);
    home.weight.Set(waited ? 0 : home.weight.Get() + weight);
    const bool rotate = !waited && home.calls.Get() % kCallsPerRotation == 0;
    if (home.weight.Get() > kWeightPerTurn) {
      home.weight.Set(0);
      Yield();
    }

    const uint32_t edges = readers_.Edges(Direction::kRead);
    absl::Status status = Watch();
    if (!status.ok()) return status;
    const size_t procs = procs_.Get();
    if (!rotate && procs > 1 && Scan(proc, procs, take)) return status;
    const size_t first = rotate ? rotation_.fetch_add(1) : proc;
    if (Scan(first % members_.size(), 1, take)) return status;

    // A flood of frames that all get dropped must not hold the fiber.
    waited = readers_.Edges(Direction::kRead) == edges;
    if (!waited) status = CheckCancelled();
    if (status.ok()) status = readers_.Wait(Direction::kRead, edges);
    if (!status.ok()) {
      // The wake-up for a flag may have come to this reader as it gave up.
      if (readers_.Edges(Direction::kRead) != edges) {
        const Outsider outsider;
        readers_.Signal(nullptr, /*wake_all=*/false);
      }
      return status;
    }
  }
}

}  // namespace weft::internal::xdp
