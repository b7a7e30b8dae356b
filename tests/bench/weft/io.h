#ifndef WEFT_TESTS_BENCH_WEFT_IO_H_
#define WEFT_TESTS_BENCH_WEFT_IO_H_

#include "tests/bench/common/contestant.h"

namespace weft::bench {

Workloads IoWorkloads();

}  // namespace weft::bench

#endif  // WEFT_TESTS_BENCH_WEFT_IO_H_
