#include "runtime/queue/node_queue.h"

#include <algorithm>

namespace weft::internal {

void NodeQueue::Push(std::span<Runnable* const> entries) {
  const std::lock_guard hold(lock_);
  entries_.PushBack(entries);
  PublishHints();
}

void NodeQueue::PushEvent(Runnable* entry) {
  constexpr size_t kMaxEvents = 128;
  const std::lock_guard hold(lock_);
  if (events_.Get() < kMaxEvents) {
    entries_.Insert(events_.Get(), entry);
    events_.Set(events_.Get() + 1);
  } else {
    entries_.PushBack(entry);
  }
  PublishHints();
}

std::span<Runnable*> NodeQueue::Pop(std::span<Runnable*> buffer) {
  if (empty()) return {};
  const std::lock_guard hold(lock_);
  buffer = buffer.first(std::min(buffer.size(), entries_.size()));
  if (buffer.size() == 1) {
    // Reading its slot would take another cache line from whoever pushed it.
    buffer[0] = front_.Get();
    entries_.DropFront();
  } else {
    entries_.PopFront(buffer);
  }
  events_.Set(events_.Get() - std::min(events_.Get(), buffer.size()));
  PublishHints();
  return buffer;
}

void NodeQueue::PublishHints() {
  size_.Set(entries_.size());
  front_.Set(entries_.empty() ? nullptr : entries_[0]);
}

}  // namespace weft::internal
