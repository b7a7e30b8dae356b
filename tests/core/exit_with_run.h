#ifndef WEFT_TESTS_CORE_EXIT_WITH_RUN_H_
#define WEFT_TESTS_CORE_EXIT_WITH_RUN_H_

#include <cstdio>
#include <cstdlib>

#include "weft/weft.h"

namespace weft::test {

// Stands in for main, whose exit handlers print "destructors ran".
template <typename F>
[[noreturn]] void ExitWithRun(const Options& options, F main) {
  std::atexit([] { std::fputs("destructors ran", stderr); });
  std::exit(weft::Run(options, main));
}

}  // namespace weft::test

#endif  // WEFT_TESTS_CORE_EXIT_WITH_RUN_H_
