#ifndef WEFT_TESTS_BENCH_BARE_IO_H_
#define WEFT_TESTS_BENCH_BARE_IO_H_

#include "tests/bench/common/contestant.h"

namespace weft::bench {

// An epoll loop, and fio.
Workloads BareIoWorkloads();

}  // namespace weft::bench

#endif  // WEFT_TESTS_BENCH_BARE_IO_H_
