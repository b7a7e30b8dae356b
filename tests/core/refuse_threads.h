#ifndef WEFT_TESTS_CORE_REFUSE_THREADS_H_
#define WEFT_TESTS_CORE_REFUSE_THREADS_H_

#include <seccomp.h>

#include <cerrno>
#include <cstdlib>

namespace weft::test {

// As RLIMIT_NPROC would, but for root too.
inline void RefuseNewThreads() {
  scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
  seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, 1);
  for (const int call : {SCMP_SYS(clone), SCMP_SYS(clone3)}) {
    seccomp_rule_add(filter, SCMP_ACT_ERRNO(EAGAIN), call, 0);
  }
  if (seccomp_load(filter) != 0) std::abort();
  seccomp_release(filter);
}

}  // namespace weft::test

#endif  // WEFT_TESTS_CORE_REFUSE_THREADS_H_
