#include "tests/differential/child.h"

#include <grp.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "runtime/runtime.h"

namespace weft::differential {
namespace {

void ExitOnError(long return_value, const char* call) {
  if (return_value == 0) return;
  std::perror(call);
  _exit(EXIT_FAILURE);
}

// The scheduler uses thread priorities if it has CAP_SYS_NICE or RLIMIT_NICE,
// which most services lack.
void DropPrivileges() {
  constexpr uid_t kNobody = 65534;
  constexpr rlimit kZeroLimit = {};
  ExitOnError(setrlimit(RLIMIT_NICE, &kZeroLimit), "setrlimit(RLIMIT_NICE)");
  if (geteuid() == 0) {
    ExitOnError(setgroups(0, nullptr), "setgroups");
    ExitOnError(setresgid(kNobody, kNobody, kNobody), "setresgid(nobody)");
    ExitOnError(setresuid(kNobody, kNobody, kNobody), "setresuid(nobody)");
  }
  __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> empty_sets = {};
  ExitOnError(syscall(SYS_capset, &header, empty_sets.data()), "capset");
  // A change of user clears this flag, which gives /proc/self to root.
  ExitOnError(prctl(PR_SET_DUMPABLE, 1), "prctl(PR_SET_DUMPABLE)");
}

// Since Linux 6.17 a process gets a private futex hash table, sized by its
// CPUs. With thousands of waiters, a collision there slows the reference
// several times over. Older kernels reject the call, and have only the global
// table.
void UseGlobalFutexHash() {
  constexpr int kPrFutexHash = 78;
  constexpr int kPrFutexHashSetSlots = 1;
  prctl(kPrFutexHash, kPrFutexHashSetSlots, 0, 0, 0);
}

}  // namespace

void RunChild(const Program& program, BackendKind backend,
              ChildState& state) noexcept {
  DropPrivileges();
  // A change of user also clears this setting, so it comes second.
  ExitOnError(prctl(PR_SET_PDEATHSIG, SIGKILL), "prctl(PR_SET_PDEATHSIG)");
  ExitOnError(clearenv(), "clearenv");

  const Workload workload(program, backend, state.progress);
  const auto run_shape = [&] {
    const auto start = std::chrono::steady_clock::now();
    state.result = program.shape->run(workload, backend);
    state.run_time = absl::FromChrono(std::chrono::steady_clock::now() - start);
    state.has_result = true;
  };
  if (backend == BackendKind::kThreads) {
    UseGlobalFutexHash();
    run_shape();
  } else {
    Run([&] {
      state.proc_count = MaxProcs();
      run_shape();
    });
  }
  _exit(EXIT_SUCCESS);
}

}  // namespace weft::differential
