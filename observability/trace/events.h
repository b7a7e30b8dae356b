// Writing and reading the events of one block. A block defines every stack and
// site that it uses, so it makes sense without any other: a ring can overwrite
// old ones, and no table grows while a service runs for months.

#ifndef WEFT_OBSERVABILITY_TRACE_EVENTS_H_
#define WEFT_OBSERVABILITY_TRACE_EVENTS_H_

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <source_location>
#include <span>
#include <string_view>

#include "observability/trace/format.h"
#include "observability/trace/wire.h"

namespace weft::internal::trace {

// Neither allocates nor locks.
class Encoder {
 public:
  // For one event, with the definitions that it needs.
  static constexpr size_t kReserve = 3 * kMaxText;

  // Begins a block.
  void Reset(std::span<char> block) {
    begin_ = at_ = block.data();
    limit_ = block.data() + block.size() - kReserve;
    time_ = 0;
    thread_ = 0;
    stacks_.fill(0);
    sites_.fill(0);
  }

  // All the rest require this, once for each event.
  bool HasRoom() const { return at_ < limit_; }

  std::string_view written() const { return {begin_, at_}; }
  int64_t time() const { return time_; }

  // A time before the last counts as the last.
  template <EventKind kKind, typename... Fields>
  [[gnu::always_inline]] void Put(int64_t time, Fields... fields) {
    constexpr EventShape kShape = kEventShapes[static_cast<size_t>(kKind)];
    static_assert(sizeof...(fields) == kShape.numbers + kShape.texts);
    time = std::max(time, time_);
    char* at = at_;
    *at++ = static_cast<char>(kKind);
    at = PutNumber(at, static_cast<uint64_t>(time - time_));
    ((at = PutField(at, fields)), ...);
    at_ = at;
    time_ = time;
  }

  void SetThread(uint32_t thread) {
    if (thread == thread_) return;
    thread_ = thread;
    Put<EventKind::kThread>(0, thread);
  }

  // These return a slot, which holds until the next call of the same method.
  // `addresses` are at most kMaxFrames, innermost first.
  uint32_t Stack(std::span<const uintptr_t> addresses) {
    if (addresses.empty()) return 0;
    uint64_t hash = 0;
    for (const uintptr_t address : addresses) hash = Mix(hash ^ address);
    const uint32_t slot = SlotOf(hash);
    if (stacks_[slot] != hash) DefineStack(slot, hash, addresses);
    return slot;
  }
  uint32_t Site(std::source_location site) {
    if (site.line() == 0) return 0;
    const uint64_t hash = Mix(std::bit_cast<uintptr_t>(site));
    const uint32_t slot = SlotOf(hash);
    if (sites_[slot] != hash) DefineSite(slot, hash, site);
    return slot;
  }

 private:
  static char* PutField(char* at, std::string_view text) {
    return PutText(at, text.substr(0, kMaxText));
  }
  template <typename T>
  static char* PutField(char* at, T number) {
    return PutNumber(at, static_cast<uint64_t>(number));
  }

  static uint64_t Mix(uint64_t bits) {
    return std::rotl(bits * 0xd6e8feb86659fd93, 32);
  }
  static uint32_t SlotOf(uint64_t hash) {
    return static_cast<uint32_t>(1 + ((hash & UINT32_MAX) * kSlots >> 32));
  }

  void DefineStack(uint32_t slot, uint64_t hash,
                   std::span<const uintptr_t> addresses);
  void DefineSite(uint32_t slot, uint64_t hash, std::source_location site);

  char* at_ = nullptr;
  char* limit_ = nullptr;
  int64_t time_ = 0;
  uint32_t thread_ = 0;
  char* begin_ = nullptr;
  // The hash of what each slot holds.
  std::array<uint64_t, kSlots + 1> stacks_{};
  std::array<uint64_t, kSlots + 1> sites_{};
};

struct Event {
  EventKind kind = EventKind::kStack;
  uint64_t time = 0;
  // As many as its EventShape says. None has been checked against any range.
  std::array<uint64_t, kMaxNumbers> numbers{};
  std::array<std::string_view, kMaxTexts> texts;
};

// Replaces `event`, the block's last one, by the next. Returns false at the end
// of the bytes; if they were cut or malformed, `!cursor.ok()`.
[[gnu::always_inline]] inline bool ReadEvent(Cursor& cursor, Event& event) {
  if (cursor.empty()) return false;
  const uint8_t kind = cursor.Byte();
  if (kind >= kEventShapes.size()) return cursor.Fail() != 0;
  const EventShape shape = kEventShapes[kind];
  event.kind = static_cast<EventKind>(kind);
  event.time += cursor.Number();
  for (size_t i = 0; i < shape.numbers; ++i) event.numbers[i] = cursor.Number();
  for (size_t i = 0; i < shape.texts; ++i) event.texts[i] = cursor.Text();
  return cursor.ok();
}

// A kStack's text is its addresses as numbers, innermost first, each XORed with
// the one before. An address lies inside an instruction: for a caller, its
// call.
template <typename F>
void ForEachAddress(std::string_view text, F visit) {
  Cursor cursor(text);
  for (uint64_t address = 0; !cursor.empty();) {
    address ^= cursor.Number();
    if (cursor.ok()) visit(address);
  }
}

// Visits the addresses of every stack that `events` define.
template <typename F>
void ForEachAddressIn(std::string_view events, F visit) {
  Cursor cursor(events);
  for (Event event; ReadEvent(cursor, event);) {
    if (event.kind == EventKind::kStack) ForEachAddress(event.texts[0], visit);
  }
}

}  // namespace weft::internal::trace

#endif  // WEFT_OBSERVABILITY_TRACE_EVENTS_H_
