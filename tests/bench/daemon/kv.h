// What being watched costs the kv example's throughput.

#ifndef WEFT_TESTS_BENCH_DAEMON_KV_H_
#define WEFT_TESTS_BENCH_DAEMON_KV_H_

#include "tests/bench/common/contestant.h"

namespace weft::testing {
class Weftd;
}

namespace weft::bench {

// Asks for a compressed page, as Prometheus does.
void Scrape(const testing::Weftd& weftd);

Workloads KvWorkloads();

}  // namespace weft::bench

#endif  // WEFT_TESTS_BENCH_DAEMON_KV_H_
