#include "runtime/control/configure.h"

#include <pthread.h>
#include <sys/prctl.h>

#include <algorithm>
#include <cerrno>
#include <string>

#include "absl/strings/str_format.h"
#include "runtime/sched/job.h"

namespace weft::internal {
namespace {

constexpr int64_t kDefaultSlice = kMillisecond;
constexpr int64_t kMinSlice = 100 * kMicrosecond;
// Longer is as good as for ever, and this cannot overflow when added to a time.
constexpr int64_t kMaxSlice = kNever / 4;
constexpr size_t kDefaultStackSize = size_t{256} << 10;
constexpr int kDefaultMaxThreads = 10'000;
constexpr size_t kDefaultTraceBuffer = size_t{4} << 20;
constexpr size_t kMinTraceBuffer =
    trace::EventRing::kMinBlocks * trace::EventRing::kBlockSize;
constexpr size_t kMaxTraceBuffer = size_t{1} << 30;

template <typename T>
T FirstSet(const T& option, const T& variable, const T& fallback) {
  return option != T() ? option : variable != T() ? variable : fallback;
}

bool AreCpus(const std::vector<int>& cpus) {
  return std::ranges::all_of(
      cpus, [](int cpu) { return cpu >= 0 && cpu < CpuSet::kMaxCpus; });
}

CpuSet SetOf(const std::vector<int>& cpus) {
  CpuSet set;
  for (const int cpu : cpus) set.Add(cpu);
  return set;
}

absl::Status Check(const Options& options) {
  std::string problem;
  if (options.max_procs < 0 || options.max_procs > kMaxProcs) {
    problem = absl::StrFormat("max_procs is %d; use 0 to %d", options.max_procs,
                              kMaxProcs);
  } else if (options.slice.nanos() != 0 && options.slice.nanos() < kMinSlice) {
    problem = absl::StrFormat("slice is %d ns; the least is 100 µs",
                              options.slice.nanos());
  } else if (options.stack_size > size_t{1} << kMaxStackClass) {
    problem = absl::StrFormat("stack_size is %d; the most is 1 GiB",
                              options.stack_size);
  } else if (options.max_threads < 0) {
    problem = absl::StrFormat("max_threads is %d", options.max_threads);
  } else if (!AreCpus(options.poll_cpus) || !AreCpus(options.monitor_cpus)) {
    problem = "poll_cpus and monitor_cpus take CPUs from 0 to 8191";
  } else if (options.prefaulted_stacks < 0 || options.locked_stacks < 0) {
    problem = "prefaulted_stacks and locked_stacks cannot be negative";
  } else if (const size_t size = options.trace_buffer_size;
             size != 0 && (size < kMinTraceBuffer || size > kMaxTraceBuffer)) {
    problem =
        absl::StrFormat("trace_buffer_size is %d; use 512 KiB to 1 GiB", size);
  }
  return problem.empty() ? absl::OkStatus()
                         : absl::InvalidArgumentError("Options::" + problem);
}

}  // namespace

absl::StatusOr<Configuration> Configure(const Options& options,
                                        const Environment& environment,
                                        bool is_this_system) {
  if (absl::Status checked = Check(options); !checked.ok()) return checked;
  const int64_t slice_variable = absl::ToInt64Nanoseconds(
      environment.slice.value_or(absl::ZeroDuration()));
  Configuration result = {
      .scheduler =
          {
              .slice = std::min(FirstSet(options.slice.nanos(), slice_variable,
                                         kDefaultSlice),
                                kMaxSlice),
              .stack_class = StackClassOf(
                  FirstSet<size_t>(options.stack_size, 0, kDefaultStackSize)),
              .trace_buffer_size = FirstSet(
                  options.trace_buffer_size,
                  static_cast<size_t>(environment.trace_buffer_mib) << 20,
                  kDefaultTraceBuffer),
              .max_threads =
                  FirstSet(options.max_threads, environment.max_threads,
                           kDefaultMaxThreads),
              // The monitor, the starter, the steward and schedtrace's.
              .service_threads = environment.schedtrace_ms > 0 ? 4 : 3,
              .pin = options.pin && is_this_system,
              .service =
                  FirstSet<std::string>(options.service, environment.service,
                                        program_invocation_short_name),
          },
      .placement =
          {
              .max_procs =
                  FirstSet(options.max_procs, environment.max_procs, 0),
              .max_procs_source = options.max_procs != 0 ? "Options::max_procs"
                                                         : "WEFTMAXPROCS",
              .cpus = options.cpus,
              .skip_smt_siblings = options.skip_smt_siblings,
              .round_quota_down = options.round_quota_down,
          },
  };
  SchedulerConfig& scheduler = result.scheduler;
  scheduler.poll_cpus =
      SetOf(FirstSet(options.poll_cpus, environment.poll_cpus, {}));
  scheduler.polls =
      scheduler.poll_cpus.Count() > 0 || options.poll || environment.poll;
  scheduler.monitor_cpus =
      SetOf(FirstSet(options.monitor_cpus, environment.monitor_cpus, {}));
  result.prefaulted_stacks =
      FirstSet(options.prefaulted_stacks, environment.prefaulted_stacks, 0);
  result.locked_stacks =
      FirstSet(options.locked_stacks, environment.locked_stacks, 0);
  pthread_sigmask(SIG_SETMASK, nullptr, &result.scheduler.signal_mask);
  scheduler.floating_point_mode = FloatingPointMode::Read();
  scheduler.timer_slack = prctl(PR_GET_TIMERSLACK);
  return result;
}

}  // namespace weft::internal
