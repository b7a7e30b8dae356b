// Functions that use thread-local state around a call of `park`. They are
// compiled as a library would be: optimised, and without Weft's headers.

#ifndef WEFT_TESTS_SANITIZERS_TLS_CASES_H_
#define WEFT_TESTS_SANITIZERS_TLS_CASES_H_

#include <array>

namespace weft::test {

using ParkFunction = void (*)();

struct TlsCase {
  const char* name;  // Of `run`, as a report gives it.
  void (*run)(ParkFunction park);
};

// Each uses, after the park, an address or id that it obtained before.
extern const std::array<TlsCase, 6> kFaultyTlsCases;

// Each has such a value in its frame during the park, but does not use it.
extern const std::array<TlsCase, 6> kCorrectTlsCases;

// One of the faulty cases, with a name for dlsym.
extern "C" void KeepThreadLocalReference(ParkFunction park);

}  // namespace weft::test

#endif  // WEFT_TESTS_SANITIZERS_TLS_CASES_H_
