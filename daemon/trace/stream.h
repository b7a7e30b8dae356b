// One stream of a trace file, as a sequence of events in order of time.

#ifndef WEFT_DAEMON_TRACE_STREAM_H_
#define WEFT_DAEMON_TRACE_STREAM_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "daemon/trace/tables.h"
#include "daemon/trace/trace.h"
#include "observability/trace/events.h"

namespace weft::daemon {

// Times and lengths are held within this, about a year, so that sums of a few
// cannot overflow.
inline constexpr Nanos kLongest = Nanos{1} << 55;

inline Nanos ToLength(uint64_t nanos) {
  return static_cast<Nanos>(std::min<uint64_t>(nanos, kLongest));
}

inline Nanos ToTime(uint64_t time, uint64_t start) {
  return time >= start ? ToLength(time - start) : -ToLength(start - time);
}

// `number` as one of an enumeration that ends with `last`.
template <typename Enum>
Enum ToEnum(uint64_t number, Enum last) {
  return static_cast<Enum>(std::min(number, static_cast<uint64_t>(last)));
}

class Stream {
 public:
  // The events of one chunk.
  struct Piece {
    internal::trace::EventsHeader header;
    std::string_view events;
    // The writer went round the other streams after it, and came back. So the
    // file has their events up to its last one, even if it was cut later.
    bool settled = false;
  };

  Stream(uint32_t id, std::vector<Piece> pieces, uint64_t start, Tables& tables)
      : id_(id), pieces_(std::move(pieces)), start_(start), tables_(tables) {}

  uint32_t id() const { return id_; }
  int16_t proc() const {
    return id_ < internal::trace::kFirstProcStream
               ? Trace::kNoProc
               : static_cast<int16_t>(id_ - internal::trace::kFirstProcStream);
  }

  // Moves to the next event that is not a definition. At the end it returns
  // false, and time() stays that of the last.
  bool Advance();

  // The count of events missing since the last call.
  uint64_t TakeDropped() { return std::exchange(dropped_, 0); }
  // Whether a piece held something that is no event. The stream ends there.
  bool malformed() const { return malformed_; }
  // The time of the last event in a settled piece.
  Nanos settled() const { return settled_; }

  // The current event. Those that take an index interpret that field.
  internal::trace::EventKind kind() const { return event_.kind; }
  Nanos time() const { return time_; }
  uint32_t thread() const { return thread_; }
  uint64_t number(size_t i) const { return event_.numbers[i]; }
  Nanos length(size_t i) const { return ToLength(number(i)); }
  uint32_t fiber(size_t i) const { return tables_.Fiber(number(i)); }
  uint32_t thread(size_t i) const { return tables_.Thread(number(i)); }
  uint32_t call(size_t i) const { return tables_.Call(number(i)); }
  uint32_t stack(size_t i) const { return stacks_[Slot(number(i))]; }
  uint32_t site(size_t i) const { return sites_[Slot(number(i))]; }
  uint32_t text(size_t i) const { return tables_.Text(event_.texts[i]); }
  uint32_t idle_text() const { return tables_.Text("idle"); }
  int32_t cpu(size_t i) const {
    return number(i) <= INT32_MAX ? static_cast<int32_t>(number(i)) : -1;
  }

 private:
  using Slots = std::array<uint32_t, internal::trace::kSlots + 1>;

  static size_t Slot(uint64_t number) {
    return number <= internal::trace::kSlots ? number : 0;
  }

  bool NextPiece();
  void Define();

  uint32_t id_;
  std::vector<Piece> pieces_;
  uint64_t start_;
  Tables& tables_;

  size_t next_piece_ = 0;
  internal::trace::Cursor cursor_{{}};
  internal::trace::Event event_;
  Nanos time_ = -kLongest;
  Nanos settled_ = 0;
  uint64_t dropped_ = 0;
  uint32_t thread_ = 0;
  bool malformed_ = false;
  Slots stacks_{};
  Slots sites_{};
};

[[gnu::always_inline]] inline bool Stream::Advance() {
  do {
    while (ReadEvent(cursor_, event_)) {
      if (event_.kind > internal::trace::EventKind::kThread) {
        time_ = std::max(time_, ToTime(event_.time, start_));
        return true;
      }
      Define();
    }
  } while (NextPiece());
  return false;
}

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_TRACE_STREAM_H_
