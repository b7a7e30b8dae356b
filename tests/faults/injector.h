// Makes system calls fail. It works in the kernel, through seccomp's user
// notification, so it also reaches the calls that libc and hwloc make.

#ifndef WEFT_TESTS_FAULTS_INJECTOR_H_
#define WEFT_TESTS_FAULTS_INJECTOR_H_

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace weft::test {

struct Fault {
  std::vector<std::string> calls;  // By name. They are counted together.
  int error = 0;
  int64_t first = 1;        // The one that fails,
  bool persistent = false;  // and whether all that follow do.
};

struct Aftermath {
  int status = 0;  // As from waitpid. SIGALRM means that it hung.
  int64_t failed_calls = 0;
  std::string output;  // Its stdout and stderr.
};

// Runs `subject` in a child process, which exits with its result. The caller
// must have no other thread.
Aftermath RunWithFault(const Fault& fault, const std::function<int()>& subject);

}  // namespace weft::test

#endif  // WEFT_TESTS_FAULTS_INJECTOR_H_
