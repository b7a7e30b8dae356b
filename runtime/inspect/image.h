// What this process's code is, and where.

#ifndef WEFT_RUNTIME_INSPECT_IMAGE_H_
#define WEFT_RUNTIME_INSPECT_IMAGE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "observability/trace/chunks.h"

namespace weft::internal {

std::vector<trace::Module> ListModules();

// A path that opens the file that `module` came from, or nothing: not another
// build that has been installed in its place.
std::string FileOf(const trace::Module& module);

// While this stays the same, so does the code at each address.
uint64_t CountUnloads();

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_INSPECT_IMAGE_H_
