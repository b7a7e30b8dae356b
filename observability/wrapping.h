// Arithmetic on values from another process's segment, which may be anything.

#ifndef WEFT_OBSERVABILITY_WRAPPING_H_
#define WEFT_OBSERVABILITY_WRAPPING_H_

#include <cstdint>

namespace weft::internal {

constexpr int64_t WrappingAdd(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) +
                              static_cast<uint64_t>(b));
}

constexpr int64_t WrappingSub(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) -
                              static_cast<uint64_t>(b));
}

}  // namespace weft::internal

#endif  // WEFT_OBSERVABILITY_WRAPPING_H_
