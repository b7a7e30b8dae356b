#ifndef WEFT_RUNTIME_TOPOLOGY_KERNEL_FILE_H_
#define WEFT_RUNTIME_TOPOLOGY_KERNEL_FILE_H_

#include <string>

namespace weft::internal {

struct KernelFile {
  std::string text;
  int error = 0;  // The errno of a failure, which may have cut `text` short.
};

// Reads a whole file of /proc or /sys. Not by an ifstream, whose descriptor
// would leak into a child that another thread starts meanwhile.
KernelFile ReadKernelFile(const std::string& path);

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_TOPOLOGY_KERNEL_FILE_H_
