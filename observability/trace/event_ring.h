// One stream's latest events, in a fixed amount of memory.
//
// The writer never waits: it goes round a ring of blocks and overwrites the
// oldest. Each reader keeps its own Position and learns how much it missed. So
// a flight recorder is a ring that nobody reads, and any number of recordings
// cost the writer no more than one.

#ifndef WEFT_OBSERVABILITY_TRACE_EVENT_RING_H_
#define WEFT_OBSERVABILITY_TRACE_EVENT_RING_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "observability/trace/events.h"

namespace weft::internal::trace {

class EventRing {
 public:
  static constexpr size_t kBlockSize = size_t{64} << 10;
  // More than there are readers, each of which can make the writer skip one.
  static constexpr size_t kMinBlocks = 8;

  // `memory` is zeroed, aligned to a page, and at least kMinBlocks long.
  explicit EventRing(std::span<char> memory);

  // For one writer at a time: Begin, put one event, Commit.
  Encoder& Begin(int64_t now) {
    if (!encoder_.HasRoom()) [[unlikely]] {
      Turn(now);
    }
    return encoder_;
  }
  void Commit() {
    // Pairs with the acquire in Read.
    writing_->fill.store(++count_ << 32 | encoder_.written().size(),
                         std::memory_order_release);
  }

  // Any thread may call the rest.

  // Events that could not be written.
  void CountRefused(uint64_t events) { refused_.fetch_add(events); }

  struct Position {
    uint64_t block = 1;
    size_t offset = 0;
    uint64_t events = 0;  // Read or missed.
    uint64_t refused = 0;
    // If what precedes it in the ring is being left out: when its block began.
    int64_t time = 0;
  };

  // The start of the block that holds `time`, but at most `blocks` back.
  Position Find(int64_t time, size_t blocks);

  struct Piece {
    std::string_view events;
    bool begins_block;
    uint64_t dropped;
  };

  // Visits what has been written since `position`, and moves that on.
  void Read(Position& position, absl::FunctionRef<void(const Piece&)> visit);

  size_t size() const { return blocks_.size_bytes(); }

 private:
  struct alignas(64) Header {
    std::atomic<int> readers;  // -1 while the writer changes the next three.
    uint64_t number;
    uint64_t first_event;
    int64_t began;
    std::atomic<uint64_t> fill;  // Events above bit 32, and bytes below.
  };
  struct Block : Header {
    std::array<char, kBlockSize - sizeof(Header)> bytes;
  };

  void Turn(int64_t now);
  // Calls `visit` unless that block has been overwritten.
  void Pin(uint64_t number, absl::FunctionRef<void(const Block&)> visit);
  uint64_t OldestBefore(uint64_t newest) const;

  Block* writing_ = nullptr;
  uint64_t count_ = 0;
  Encoder encoder_;
  alignas(64) const std::span<Block> blocks_;
  std::atomic<uint64_t> newest_{0};
  std::atomic<uint64_t> refused_{0};
};

}  // namespace weft::internal::trace

#endif  // WEFT_OBSERVABILITY_TRACE_EVENT_RING_H_
