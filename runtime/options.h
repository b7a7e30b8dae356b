#ifndef WEFT_RUNTIME_OPTIONS_H_
#define WEFT_RUNTIME_OPTIONS_H_

#include <cstddef>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "runtime/base/clock.h"

namespace weft {

// Zero or empty leaves a setting to the environment, and then to its default.
struct Options {
  // The number of Ps, up to 1,024 (WEFTMAXPROCS). By default it follows the
  // CPUs that the process may use and its cgroup's quota.
  int max_procs = 0;

  // How long a fiber keeps its P while others wait: at least 100 µs, and 1 ms
  // by default (WEFTDEBUG=slice=).
  Interval slice = absl::ZeroDuration();

  // Each fiber's, unless its FiberOptions say otherwise. 256 KiB by default.
  size_t stack_size = 0;

  // The most threads that the runtime starts, though each P always gets one,
  // and so does each trace and the flight recorder. It is exceeded if the
  // threads all wait for a fiber that has none.
  // 10,000 by default (WEFTDEBUG=maxthreads=).
  int max_threads = 0;

  // The kernel's numbers of the CPUs to use. By default, all that are allowed.
  std::vector<int> cpus{};
  // Use one hardware thread of each core.
  bool skip_smt_siblings = false;
  // Round a fractional quota down, not up.
  bool round_quota_down = false;
  // Tie each P's thread to its CPU.
  bool pin = true;

  // Ps that have nothing to run never sleep, and each takes a whole CPU
  // (WEFTDEBUG=idle=poll).
  bool poll = false;
  // Only the Ps on these CPUs do so (WEFTDEBUG=pollcpus=2,4-7).
  std::vector<int> poll_cpus{};
  // Where the monitor runs (WEFTDEBUG=monitorcpus=). By default, on the CPUs
  // that no P polls, if there are any.
  std::vector<int> monitor_cpus{};
  // Stacks of `stack_size` that have all their memory from the start, keep it,
  // and are used first (WEFTDEBUG=prefault=N).
  int prefaulted_stacks = 0;
  // The same, and locked against swapping (WEFTDEBUG=lockstacks=N).
  int locked_stacks = 0;

  // How much of each P's latest events is kept in memory while anyone traces,
  // from 512 KiB to 1 GiB. 4 MiB by default (WEFTDEBUG=tracebuffer=, in MiB).
  size_t trace_buffer_size = 0;

  // The `service` label in metrics (WEFTSERVICE). By default, the program's
  // name.
  std::string service{};
};

}  // namespace weft

#endif  // WEFT_RUNTIME_OPTIONS_H_
