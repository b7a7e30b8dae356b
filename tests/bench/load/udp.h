#ifndef WEFT_TESTS_BENCH_LOAD_UDP_H_
#define WEFT_TESTS_BENCH_LOAD_UDP_H_

#include "absl/time/time.h"

namespace weft::bench {

// Microseconds of the server's CPU for each datagram that `program WORKLOAD`
// echoes, whoever spends them: the server, a softirq or an interrupt.
// `moderation` is the time between the interrupts.
double CpuPerEcho(const char* program, const char* workload,
                  absl::Duration moderation);

}  // namespace weft::bench

#endif  // WEFT_TESTS_BENCH_LOAD_UDP_H_
