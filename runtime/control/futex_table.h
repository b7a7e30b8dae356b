#ifndef WEFT_RUNTIME_CONTROL_FUTEX_TABLE_H_
#define WEFT_RUNTIME_CONTROL_FUTEX_TABLE_H_

#include <cstdint>

namespace weft::internal {

// A kernel with a futex table for each process sizes it by the number of CPUs,
// so with thousands of sleeping threads each wake walks a long chain. This
// grows the table for `thread_count` threads, which can take tens of
// milliseconds.
void GrowFutexTable(int64_t thread_count);

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_CONTROL_FUTEX_TABLE_H_
