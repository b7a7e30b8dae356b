#ifndef WEFT_TESTS_SUPPORT_IN_PARALLEL_H_
#define WEFT_TESTS_SUPPORT_IN_PARALLEL_H_

namespace weft::test {

struct WeftFibers;  // In fixture.h. Benchmarks name other libraries' too.

// Calls `body(0)` to `body(count - 1)`, each on its own fiber, and waits.
template <typename Fibers = WeftFibers, typename Body>
void InParallel(int count, const Body& body) {
  typename Fibers::WaitGroup running;
  running.Add(count);
  for (int i = 0; i < count; ++i) {
    Fibers::Go([&body, &running, i] {
      body(i);
      running.Done();
    });
  }
  running.Wait();
}

}  // namespace weft::test

#endif  // WEFT_TESTS_SUPPORT_IN_PARALLEL_H_
