#ifndef WEFT_TESTS_BENCH_LOAD_SERVER_H_
#define WEFT_TESTS_BENCH_LOAD_SERVER_H_

#include <sys/types.h>

#include <chrono>

namespace weft::bench {

using Micros = std::chrono::duration<double, std::micro>;

inline constexpr std::chrono::milliseconds kWarmUp{200};

// Of the calling thread.
void ConfineTo(int cpu);

// A contestant that serves with one P on one CPU. The caller moves to another.
struct Server {
  Server(const char* program, const char* workload);
  ~Server();

  // Of all its threads, in user code and in the kernel.
  Micros CpuTime() const;

  pid_t pid = 0;
  int port = 0;
  int cpu = 0;
  int load_cpu = 0;
};

}  // namespace weft::bench

#endif  // WEFT_TESTS_BENCH_LOAD_SERVER_H_
