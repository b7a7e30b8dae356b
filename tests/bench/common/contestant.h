// The frame of a C++ contestant: `PROGRAM WORKLOAD PROCS` prints one number.

#ifndef WEFT_TESTS_BENCH_COMMON_CONTESTANT_H_
#define WEFT_TESTS_BENCH_COMMON_CONTESTANT_H_

#include <functional>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>

namespace weft::bench {

// By name. Each takes the number of Ps and returns its figure.
using Workloads = std::map<std::string, std::function<double(int procs)>>;

int ContestantMain(int argc, char** argv,
                   std::initializer_list<Workloads> groups);

// Ends the process unless `holds`, so that a wrong answer yields no figure.
void Require(bool holds, std::string_view expectation);

}  // namespace weft::bench

#endif  // WEFT_TESTS_BENCH_COMMON_CONTESTANT_H_
