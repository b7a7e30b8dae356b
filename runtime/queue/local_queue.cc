#include "runtime/queue/local_queue.h"

#include <algorithm>

#include "runtime/base/races.h"

namespace weft::internal {
namespace {

// Whether `entry` exists and has waited longer than `rival`, if that exists.
bool IsOlder(const Runnable* entry, const Runnable* rival, int64_t now) {
  return entry != nullptr &&
         (rival == nullptr ||
          entry->stamp.Get().AgeAt(now) > rival->stamp.Get().AgeAt(now));
}

}  // namespace

const Runnable* LocalQueue::Oldest(int64_t now) const {
  const races::Glance glance;
  const Runnable* oldest = nullptr;
  for (const Runnable* entry :
       {ready_.front(), events_.front(), fresh_.front(), next_.Get()}) {
    if (IsOlder(entry, oldest, now)) oldest = entry;
  }
  return oldest;
}

std::span<Runnable*> LocalQueue::StealHalf(Batch& batch, int64_t now) {
  Ring* oldest = &ready_;
  for (Ring* ring : {&events_, &fresh_}) {
    if (IsOlder(ring->front(), oldest->front(), now)) oldest = ring;
  }
  if (oldest->empty()) {
    batch[0] = PopWithinSlice();
    return std::span(batch).first(batch[0] != nullptr ? 1 : 0);
  }
  const std::span half = std::span(batch).first((oldest->size() + 1) / 2);
  oldest->TakeOldest(half);
  return half;
}

void LocalQueue::MoveAllTo(NodeQueue& queue) {
  Batch batch;
  while (!empty()) queue.Push(StealHalf(batch, 0));
}

void LocalQueue::PushReady(std::span<Runnable* const> entries) {
  const size_t fit =
      std::min<size_t>(entries.size(), Ring::kCapacity - ready_.size());
  ready_.PushBack(entries.first(fit));
  if (fit < entries.size()) overflow().Push(entries.subspan(fit));
}

// Each makes room for `entry` by spilling the half that it would have run last.
void LocalQueue::SpillFresh(Runnable* entry) {
  Batch batch;
  fresh_.TakeOldest(batch);
  overflow().Push(batch);
  fresh_.TryPushBack(entry);
}

void LocalQueue::SpillReady(Runnable* entry) {
  Batch batch;
  ready_.TakeNewest(batch);
  overflow().Push(batch);
  ready_.TryPushBack(entry);
}

}  // namespace weft::internal
