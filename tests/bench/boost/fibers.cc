#include "tests/bench/boost/fibers.h"

#include <cstdint>
#include <latch>
#include <thread>

namespace weft::bench {
namespace {

// The threads never end: one that did would leave the others stealing from a
// destroyed scheduler.
void StartThieves(int procs) {
  static std::latch registered(procs);
  const auto join_pool = [procs] {
    fibers::use_scheduling_algorithm<fibers::algo::work_stealing>(
        static_cast<uint32_t>(procs));
    registered.arrive_and_wait();
  };
  for (int i = 1; i < procs; ++i) {
    std::thread([join_pool] {
      join_pool();
      fibers::promise<void> never;
      never.get_future().wait();
    }).detach();
  }
  join_pool();
}

}  // namespace

Workloads::mapped_type OnThreads(double (*body)(int procs)) {
  return [body](int procs) {
    if (procs > 1) StartThieves(procs);
    return body(procs);
  };
}

}  // namespace weft::bench
