#include "observability/trace/event_ring.h"

#include <utility>

#include "absl/cleanup/cleanup.h"

namespace weft::internal::trace {

EventRing::EventRing(std::span<char> memory)
    : blocks_(reinterpret_cast<Block*>(memory.data()),
              memory.size() / kBlockSize) {
  static_assert(sizeof(Block) == kBlockSize);
  Turn(0);
}

void EventRing::Turn(int64_t now) {
  const uint64_t events =
      writing_ != nullptr ? writing_->first_event + count_ : 0;
  uint64_t number = newest_.load();
  for (int unread = 1; unread != 0;) {
    writing_ = &blocks_[++number % blocks_.size()];
    unread = 0;
    writing_->readers.compare_exchange_strong(unread, -1);
  }
  writing_->number = number;
  writing_->first_event = events;
  writing_->began = now;
  writing_->fill.store(0);
  writing_->readers.store(0);
  newest_.store(number);
  count_ = 0;
  encoder_.Reset(writing_->bytes);
}

void EventRing::Pin(uint64_t number,
                    absl::FunctionRef<void(const Block&)> visit) {
  Block& block = blocks_[number % blocks_.size()];
  for (int readers = 0;
       !block.readers.compare_exchange_weak(readers, readers + 1);) {
    if (readers < 0) return;
  }
  const absl::Cleanup unpin = [&block] { block.readers.fetch_sub(1); };
  if (block.number == number) visit(block);
}

uint64_t EventRing::OldestBefore(uint64_t newest) const {
  return newest < blocks_.size() ? 1 : newest - blocks_.size() + 1;
}

EventRing::Position EventRing::Find(int64_t time, size_t blocks) {
  const uint64_t newest = newest_.load();
  // The oldest are about to go, and would be missed before they were read.
  blocks = std::clamp<size_t>(blocks, 1, blocks_.size() - blocks_.size() / 8);
  Position found = {.block = newest, .refused = refused_.load()};
  for (uint64_t number = newest; number > 0 && newest - number < blocks;
       --number) {
    bool reached = false;
    Pin(number, [&](const Block& block) {
      found.block = number;
      found.events = block.first_event;
      found.time = block.began;
      reached = block.began <= time;
    });
    if (reached) break;
  }
  return found;
}

void EventRing::Read(Position& position,
                     absl::FunctionRef<void(const Piece&)> visit) {
  const auto read = [&](const Block& block) {
    const uint64_t fill = block.fill.load(std::memory_order_acquire);
    const size_t end = fill & UINT32_MAX;
    const size_t begin = std::exchange(position.offset, end);
    if (begin == end) return;
    const uint64_t refused = refused_.load();
    const uint64_t before =
        std::exchange(position.events, block.first_event + (fill >> 32));
    visit({.events = {block.bytes.data() + begin, end - begin},
           .begins_block = begin == 0,
           .dropped = (begin == 0 ? block.first_event - before : 0) + refused -
                      std::exchange(position.refused, refused)});
  };
  const uint64_t newest = newest_.load();
  for (Pin(position.block, read); position.block < newest;
       Pin(position.block, read)) {
    position.block = std::max(position.block + 1, OldestBefore(newest));
    position.offset = 0;
  }
}

}  // namespace weft::internal::trace
