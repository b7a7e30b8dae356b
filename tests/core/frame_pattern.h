#ifndef WEFT_TESTS_CORE_FRAME_PATTERN_H_
#define WEFT_TESTS_CORE_FRAME_PATTERN_H_

#include <string>

#include "tests/support/build.h"

namespace weft::test {

// Matches a line of a backtrace. Under qemu-user frames have no names, as a
// thread's /proc directory lists the emulator's mappings.
inline std::string FramePattern(const std::string& function) {
  return "#[0-9]+ .*" + (IsEmulated() ? "0x" : function);
}

}  // namespace weft::test

#endif  // WEFT_TESTS_CORE_FRAME_PATTERN_H_
