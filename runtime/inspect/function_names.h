// Naming the functions at addresses of this process. Files and lines are for
// weftctl to add.

#ifndef WEFT_RUNTIME_INSPECT_FUNCTION_NAMES_H_
#define WEFT_RUNTIME_INSPECT_FUNCTION_NAMES_H_

#include <cstdint>
#include <map>
#include <span>

#include "observability/trace/chunks.h"

namespace weft::internal {

// By address. One that no function holds has no frames, and one whose file
// cannot be read is missing.
using Symbols = std::map<uint64_t, trace::Symbol>;

// Makes one pass over the symbols of each module that holds any of them.
Symbols NameAddresses(std::span<const uint64_t> addresses);

// The same, for addresses that are much like those of the last call.
Symbols NameFamiliarAddresses(std::span<const uint64_t> addresses);

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_INSPECT_FUNCTION_NAMES_H_
