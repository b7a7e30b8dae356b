#ifndef WEFT_TESTS_BENCH_DRIVER_REPORT_H_
#define WEFT_TESTS_BENCH_DRIVER_REPORT_H_

#include <nlohmann/json.hpp>
#include <string>

#include "tests/bench/driver/contest.h"
#include "tests/bench/driver/workloads.h"

namespace weft::bench {

std::string TableHeader();

// A line for each count of Ps, and one more for each failure.
std::string TableRows(const Workload& workload, const Results& results);

nlohmann::ordered_json ToJson(const Workload& workload, const Results& results);

}  // namespace weft::bench

#endif  // WEFT_TESTS_BENCH_DRIVER_REPORT_H_
