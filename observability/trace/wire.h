// Numbers and texts as a trace file holds them.

#ifndef WEFT_OBSERVABILITY_TRACE_WIRE_H_
#define WEFT_OBSERVABILITY_TRACE_WIRE_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace weft::internal::trace {

inline constexpr size_t kMaxNumberSize = 10;

// These return the end of what they wrote.
inline char* PutNumber(char* at, uint64_t number) {
  for (; number >= 0x80; number >>= 7) *at++ = static_cast<char>(number | 0x80);
  *at++ = static_cast<char>(number);
  return at;
}
inline char* PutText(char* at, std::string_view text) {
  at = PutNumber(at, text.size());
  return at + text.copy(at, text.size());
}

// Reads bytes that nobody vouches for. Past their end, or after a number that
// is too long, it yields zeros and empty texts, and `ok` is false.
class Cursor {
 public:
  explicit Cursor(std::string_view bytes)
      : at_(bytes.data()), end_(bytes.data() + bytes.size()) {}

  bool ok() const { return ok_; }
  bool empty() const { return at_ == end_; }
  std::string_view rest() const { return {at_, end_}; }

  uint8_t Byte() { return empty() ? Fail() : static_cast<uint8_t>(*at_++); }

  uint64_t Number() {
    uint64_t number = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const uint8_t byte = Byte();
      number |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return number;
    }
    return Fail();
  }

  std::string_view Text() {
    uint64_t size = Number();
    if (size > rest().size()) size = Fail();
    at_ += size;
    return {at_ - size, size};
  }

  // Gives up on the rest.
  uint8_t Fail() {
    ok_ = false;
    at_ = end_;
    return 0;
  }

 private:
  const char* at_;
  const char* end_;
  bool ok_ = true;
};

}  // namespace weft::internal::trace

#endif  // WEFT_OBSERVABILITY_TRACE_WIRE_H_
