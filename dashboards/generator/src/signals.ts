// The PromQL that the rules and the dashboards share. Panels use it directly,
// so a dashboard works even where the rules are not loaded.

/** Builds expressions over the series that match `filter`. */
export class Scope {
  private readonly filter: readonly string[];
  private readonly window: string;

  constructor(filter: readonly string[], window: string) {
    this.filter = filter;
    this.window = window;
  }

  gauge(metric: string, ...matchers: string[]): string {
    const all = [...matchers, ...this.filter];
    return all.length > 0 ? `${metric}{${all.join(", ")}}` : metric;
  }

  rate(metric: string, ...matchers: string[]): string {
    return `rate(${this.gauge(metric, ...matchers)}[${this.window}])`;
  }

  /** A counter's growth for each second of one P, by process. */
  perProc(metric: string, ...matchers: string[]): string {
    const labels = "p, activity, call, by, command";
    // Retired Ps have times but no placement.
    const procs = `${this.rate("weft_proc_seconds_total")} and ignoring (activity, cpu, core, node) ${this.gauge("weft_proc_info")}`;
    return `sum without (${labels}) (${this.rate(metric, ...matchers)}) / sum without (${labels}) (${procs})`;
  }

  latency(quantile: number): string {
    return `histogram_quantile(${String(quantile)}, ${this.rate("weft_sched_latencies_seconds_bucket")})`;
  }

  busy(): string {
    return this.perProc("weft_proc_seconds_total", 'activity="busy"');
  }
}

/** A reason for fibers to be late, with the signal that shows it. */
export interface Cause {
  title: string;
  description: string;
  unit: string;
  signal: (scope: Scope) => string;
  record: string;
  alert: string;
  /** The alert fires above this. */
  threshold: number;
}

export const causes: readonly Cause[] = [
  {
    title: "Queueing",
    description:
      "Runnable fibers per P, on average: more work than the Ps can do.",
    unit: "short",
    // Little's law: waiting time per second is the mean length of the queue.
    signal: (scope) => scope.perProc("weft_sched_latencies_seconds_sum"),
    record: "process:weft_runnable_per_proc:mean1m",
    alert: "WeftOverloaded",
    threshold: 8,
  },
  {
    title: "A hog",
    description:
      "Preemptions per P per second: fibers run past their slice while others wait.",
    unit: "ops",
    signal: (scope) => scope.perProc("weft_preemptions_total"),
    record: "process:weft_preemptions_per_proc:rate1m",
    alert: "WeftHog",
    threshold: 10,
  },
  {
    title: "A blocking call",
    description:
      "Hand-overs per P per second from calls that blocked outside weft::Blocking.",
    unit: "ops",
    signal: (scope) =>
      scope.perProc("weft_handovers_total", 'call="undeclared"'),
    record: "process:weft_undeclared_handovers_per_proc:rate1m",
    alert: "WeftUndeclaredBlocking",
    threshold: 5,
  },
  {
    title: "A neighbour",
    description:
      "Share of the Ps' time spent waiting while another process had the CPU. Needs eBPF.",
    unit: "percentunit",
    signal: (scope) =>
      scope.perProc("weft_kernel_displaced_seconds_total", 'by="process"'),
    record: "process:weft_displaced_by_neighbours:ratio1m",
    alert: "WeftNoisyNeighbour",
    threshold: 0.1,
  },
  {
    title: "Throttling",
    description:
      "Share of the Ps' time for which the cgroup was out of CPU quota.",
    unit: "percentunit",
    signal: (scope) => scope.perProc("weft_cgroup_throttled_seconds_total"),
    record: "process:weft_throttled:ratio1m",
    alert: "WeftThrottled",
    threshold: 0.05,
  },
];
