#ifndef WEFT_RUNTIME_CONTEXT_CPU_H_
#define WEFT_RUNTIME_CONTEXT_CPU_H_

#if defined(__linux__) && defined(__x86_64__)
#include "runtime/context/x86_64.h"
#elif defined(__linux__) && defined(__aarch64__)
#include "runtime/context/aarch64.h"
#else
#error "Weft runs on Linux, on x86-64 or aarch64"
#endif

namespace weft::internal {

// Reads first, as a write stalls the pipeline.
inline void SetFloatingPointMode(FloatingPointMode mode) {
  if (FloatingPointMode::Read() != mode) [[unlikely]] {
    mode.Write();
  }
}

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_CONTEXT_CPU_H_
