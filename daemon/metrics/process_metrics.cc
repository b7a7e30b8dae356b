#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "daemon/metrics/metric.h"
#include "daemon/metrics/scheduler_metrics.h"
#include "daemon/watch/time.h"
#include "observability/counter.h"
#include "observability/labels.h"
#include "observability/segment.h"
#include "observability/snapshot.h"

namespace weft::daemon {
namespace {

using internal::ProcessCounters;
using internal::XdpCount;

template <internal::Counter ProcessCounters::* kField, int64_t kUnit = 1>
void Field(const SchedulerSample& sample, Series& series) {
  series.Add({}, static_cast<double>((sample.segment.process.*kField).Get()) /
                     static_cast<double>(kUnit));
}

void FibersByState(const SchedulerSample& sample, Series& series) {
  double running = 0;
  double runnable = 0;
  double waiting = 0;
  for (const auto& proc : internal::CurrentProcs(sample.segment)) {
    if (proc.activity.Get() == static_cast<int>(internal::Activity::kBusy)) {
      ++running;
    }
    runnable += static_cast<double>(proc.runqueue_length.Get());
  }
  for (const auto& node : internal::Nodes(sample.segment)) {
    runnable += static_cast<double>(node.runqueue_length.Get());
  }
  for (const int64_t count : sample.fibers.waiting) {
    waiting += static_cast<double>(count);
  }
  series.Add({"running"}, running);
  series.Add({"runnable"}, runnable);
  series.Add({"waiting"}, waiting);
  series.Add({"without_p"}, sample.segment.process.fibers_without_proc.Get());
}

void FibersWaiting(const SchedulerSample& sample, Series& series) {
  for (size_t i = 0; i < internal::kWaitReasonNames.size(); ++i) {
    series.Add({internal::kWaitReasonNames[i]}, sample.fibers.waiting[i]);
  }
}

void Xdp(const SchedulerSample& sample, Series& series, XdpCount what,
         Series::Values labels) {
  series.Add(
      labels,
      sample.segment.process.xdp.counts[static_cast<size_t>(what)].Get());
}

}  // namespace

std::span<const Metric<SchedulerSample>> ProcessMetrics() {
  static const auto* const kMetrics = new std::vector<Metric<SchedulerSample>>{
      {{.name = "weft_sched_latencies_seconds",
        .type = kHistogram,
        .help = "Time from a fiber becoming runnable to its running.",
        .sampling = "Short waits sampled and weighted, long waits all counted",
        .go = "/sched/latencies:seconds"},
       [](const SchedulerSample& sample, Series& series) {
         series.Add({}, sample.stats.latencies);
       }},
      {{.name = "weft_procs",
        .type = kGauge,
        .help = "Ps: the number of fibers that can run at once.",
        .sampling = "Exact",
        .go = "/sched/gomaxprocs:threads"},
       Field<&ProcessCounters::procs>},
      {{.name = "weft_fibers",
        .type = kGauge,
        .help = "Fibers that have been created and have not finished.",
        .sampling = "Exact",
        .go = "/sched/goroutines:goroutines"},
       [](const SchedulerSample& sample, Series& series) {
         series.Add({}, sample.fibers.live);
       }},
      {{.name = "weft_fibers_created_total",
        .type = kCounter,
        .help = "Fibers created.",
        .sampling = "Exact",
        .go = "/sched/goroutines-created:goroutines"},
       [](const SchedulerSample& sample, Series& series) {
         series.Add({}, sample.fibers.created);
       }},
      {{.name = "weft_fibers_by_state",
        .type = kGauge,
        .labels = {"state"},
        .help = "Fibers that are running, runnable, waiting, or without_p (in "
                "a blocking call or just preempted).",
        .sampling = "Read at different moments, so the sum is approximate",
        .go = "/sched/goroutines/running:goroutines "
              "/sched/goroutines/runnable:goroutines "
              "/sched/goroutines/waiting:goroutines "
              "/sched/goroutines/not-in-go:goroutines"},
       FibersByState},
      {{.name = "weft_fibers_waiting",
        .type = kGauge,
        .labels = {"reason"},
        .help = "Parked fibers, by what they wait for.",
        .sampling = "Exact"},
       FibersWaiting},
      {{.name = "weft_threads",
        .type = kGauge,
        .help = "Threads that the runtime owns.",
        .sampling = "Exact",
        .go = "/sched/threads/total:threads"},
       Field<&ProcessCounters::threads>},
      {{.name = "weft_spare_threads",
        .type = kGauge,
        .help = "Idle threads that are ready to take over a P.",
        .sampling = "Exact"},
       Field<&ProcessCounters::spare_threads>},
      {{.name = "weft_thread_limit",
        .type = kGauge,
        .help = "The most threads that the runtime will start.",
        .sampling = "Exact"},
       Field<&ProcessCounters::thread_limit>},
      {{.name = "weft_thread_refusals_total",
        .type = kCounter,
        .help = "Times that work waited because the limit or the kernel "
                "refused a new thread.",
        .sampling = "Exact"},
       Field<&ProcessCounters::thread_refusals>},
      {{.name = "weft_stacks",
        .type = kGauge,
        .help = "Fiber stacks that hold memory, in use or cached.",
        .sampling = "Polled by the runtime"},
       Field<&ProcessCounters::stacks>},
      {{.name = "weft_stack_bytes",
        .type = kGauge,
        .help = "The size of those stacks. Only touched pages are resident.",
        .sampling = "Polled by the runtime",
        .go = "/memory/classes/heap/stacks:bytes"},
       Field<&ProcessCounters::stack_bytes>},
      {{.name = "weft_pinned",
        .type = kGauge,
        .help = "1 if each thread is pinned to its P's CPU.",
        .sampling = "Exact"},
       Field<&ProcessCounters::pinned>},
      {{.name = "weft_file_engine",
        .type = kGauge,
        .labels = {"engine"},
        .help = "1 for what serves file I/O: io_uring, blocking where the "
                "kernel forbids that, or none before a file is opened.",
        .sampling = "Exact"},
       [](const SchedulerSample& sample, Series& series) {
         const int64_t engine = sample.segment.process.file_engine.Get();
         for (int i = 0; i < std::ssize(internal::kFileEngineNames); ++i) {
           series.Add({internal::kFileEngineNames[i]}, int64_t{i == engine});
         }
       }},
      {{.name = "weft_xdp_queues",
        .type = kGauge,
        .labels = {"mode"},
        .help = "Device queues that AF_XDP sockets hold, in copy or zero_copy "
                "mode.",
        .sampling = "Exact"},
       [](const SchedulerSample& sample, Series& series) {
         for (size_t i = 0; i < internal::kXdpModeNames.size(); ++i) {
           series.Add({internal::kXdpModeNames[i]},
                      sample.segment.process.xdp.queues[i].Get());
         }
       }},
      {{.name = "weft_xdp_datagrams_total",
        .type = kCounter,
        .labels = {"direction", "path"},
        .help = "Datagrams that AF_XDP sockets moved, by receive or send, and "
                "by their path: xdp or kernel.",
        .sampling = "Exact"},
       [](const SchedulerSample& sample, Series& series) {
         using enum XdpCount;
         Xdp(sample, series, kReceived, {"receive", "xdp"});
         Xdp(sample, series, kReceivedByKernel, {"receive", "kernel"});
         Xdp(sample, series, kSent, {"send", "xdp"});
         Xdp(sample, series, kSentByKernel, {"send", "kernel"});
       }},
      {{.name = "weft_xdp_drops_total",
        .type = kCounter,
        .labels = {"reason"},
        .help = "Frames that AF_XDP sockets lost: malformed, checksum, "
                "ring_full on receiving, or device on sending.",
        .sampling = "Exact, but ring_full only as the ring is next read"},
       [](const SchedulerSample& sample, Series& series) {
         using enum XdpCount;
         Xdp(sample, series, kMalformed, {"malformed"});
         Xdp(sample, series, kBadChecksum, {"checksum"});
         Xdp(sample, series, kReceiveRingFull, {"ring_full"});
         Xdp(sample, series, kDroppedByDevice, {"device"});
       }},
      {{.name = "weft_xdp_send_waits_total",
        .type = kCounter,
        .help = "Sends that waited because an AF_XDP ring or its device was "
                "full.",
        .sampling = "Exact"},
       [](const SchedulerSample& sample, Series& series) {
         Xdp(sample, series, XdpCount::kSendRingFull, {});
       }},
      {{.name = "weft_cgroup_quota_cpus",
        .type = kGauge,
        .help = "The tightest CPU quota of the process's cgroups, or 0.",
        .sampling = "Polled by the runtime"},
       Field<&ProcessCounters::quota_millicpus, 1000>},
      {{.name = "weft_cgroup_throttled_periods_total",
        .type = kCounter,
        .help = "Periods in which that cgroup used up its quota.",
        .sampling = "Polled by the runtime"},
       Field<&ProcessCounters::throttled_periods>},
      {{.name = "weft_cgroup_throttled_seconds_total",
        .type = kCounter,
        .help = "Time for which that cgroup was throttled, summed over CPUs.",
        .sampling = "Polled by the runtime"},
       Field<&ProcessCounters::throttled_nanos, 1'000'000'000>},
      {{.name = "weft_start_time_seconds",
        .type = kGauge,
        .help = "When the runtime started, in Unix time.",
        .sampling = "Exact"},
       [](const SchedulerSample& sample, Series& series) {
         series.Add({}, Seconds(sample.segment.header.start_unix_nanos));
       }},
  };
  return *kMetrics;
}

}  // namespace weft::daemon
