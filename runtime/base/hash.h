#ifndef WEFT_RUNTIME_BASE_HASH_H_
#define WEFT_RUNTIME_BASE_HASH_H_

#include <cstddef>
#include <cstdint>

namespace weft::internal {

// An index into a table of 2^`bits` entries, in one multiplication.
constexpr size_t TopBitsOfHash(uint64_t key, int bits) {
  constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  return key * kGoldenRatio >> (64 - bits);
}

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_BASE_HASH_H_
