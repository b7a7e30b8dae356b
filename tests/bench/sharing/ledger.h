// Which Ps write to each cache line.
//
// Everything else in the program is compiled with -fsanitize=thread but linked
// without the sanitizer, so that the compiler reports each store to hooks.cc.

#ifndef WEFT_TESTS_BENCH_SHARING_LEDGER_H_
#define WEFT_TESTS_BENCH_SHARING_LEDGER_H_

#include <cstdint>
#include <vector>

namespace weft::sharing {

struct Tally {
  // Writes to a line from any P or thread but the one that writes to it most.
  // Unlike a count of cache misses, that does not depend on how finely the
  // kernel interleaves the Ps.
  int64_t shared_writes = 0;
  // Those of them that lock a lock, or are some other atomic instruction.
  int64_t shared_atomics = 0;
  int64_t futex_calls = 0;
  int64_t heavy_fences = 0;

  struct Line {
    int64_t writes;
    const void* code;  // Some that wrote to it.
  };
  std::vector<Line> lines{};  // The shared ones, busiest first.
};

void StartCounting();
void StopCounting();
// Requires that no other thread is running.
Tally TakeTally();

// For hooks.cc.
void NoteWrite(const volatile void* address, bool atomic, const void* code);
void NoteSystemCall(int64_t number);
// While it counts, each writer seems to have a CPU of its own.
int PretendCpu(int real);

}  // namespace weft::sharing

#endif  // WEFT_TESTS_BENCH_SHARING_LEDGER_H_
