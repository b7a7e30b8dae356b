#include "runtime/topology/kernel_file.h"

#include <array>
#include <cerrno>
#include <cstdio>

namespace weft::internal {

KernelFile ReadKernelFile(const std::string& path) {
  KernelFile result;
  FILE* file = std::fopen(path.c_str(), "re");
  if (file == nullptr) {
    result.error = errno;
    return result;
  }
  std::array<char, 4096> block;
  size_t length = 0;
  do {
    length = std::fread(block.data(), 1, block.size(), file);
    if (std::ferror(file) != 0) result.error = errno;
    result.text.append(block.data(), length);
  } while (length == block.size());
  std::fclose(file);
  return result;
}

}  // namespace weft::internal
