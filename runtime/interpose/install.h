#ifndef WEFT_RUNTIME_INTERPOSE_INSTALL_H_
#define WEFT_RUNTIME_INTERPOSE_INSTALL_H_

#include "absl/status/status.h"

namespace weft::internal {

// Puts the wrappers in front of the functions that they wrap, where the order
// of loading has not.
absl::Status InstallWrappers();

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_INTERPOSE_INSTALL_H_
