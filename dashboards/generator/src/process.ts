import {
  causeGraph,
  graph,
  labelVariable,
  latencyHeatmap,
  newDashboard,
  row,
} from "./panels.ts";
import { Scope, causes } from "./signals.ts";

const scope = new Scope(
  ['service="$service"', 'instance="$instance"', 'pid="$pid"'],
  "$__rate_interval",
);

function rateBy(labels: string, metric: string): string {
  return `sum by (${labels}) (${scope.rate(metric)})`;
}

const builder = newDashboard("Weft process", "weft-process")
  .withVariable(labelVariable("service", "weft_procs"))
  .withVariable(labelVariable("instance", 'weft_procs{service="$service"}'))
  .withVariable(
    labelVariable(
      "pid",
      'weft_procs{service="$service", instance="$instance"}',
    ),
  )
  .withRow(row("Why fibers are late"))
  .withPanel(
    graph("Scheduling latency", "s", {
      p50: scope.latency(0.5),
      p99: scope.latency(0.99),
      "p99.9": scope.latency(0.999),
      "oldest still waiting": scope.gauge("weft_oldest_runnable_age_seconds"),
    }),
  );

for (const cause of causes) {
  builder.withPanel(causeGraph(cause, cause.title, cause.signal(scope)));
}

export const drillDown = builder
  .withRow(row("The scheduler"))
  .withPanel(
    latencyHeatmap(
      "Scheduling latency heatmap",
      scope,
      "weft_sched_latencies_seconds",
    ),
  )
  .withPanel(
    graph("Run queues", "short", {
      "P{{p}}": scope.gauge("weft_runqueue_length"),
      "node {{node}}": scope.gauge("weft_global_runqueue_length"),
    }),
  )
  .withPanel(
    graph("Steals by distance", "ops", {
      "{{distance}}": rateBy("distance", "weft_steals_total"),
    }),
  )
  .withPanel(
    graph("Busy share of each P", "percentunit", {
      "P{{p}} cpu {{cpu}} node {{node}}": `${scope.rate("weft_proc_seconds_total", 'activity="busy"')} * on (job, p) group_left (cpu, node) ${scope.gauge("weft_proc_info")}`,
    }),
  )
  .withPanel(
    graph("Ps by activity", "short", {
      "{{activity}}": rateBy("activity", "weft_proc_seconds_total"),
    }),
  )
  .withPanel(
    graph("Ps taken or moved", "ops", {
      preempted: `sum(${scope.rate("weft_preemptions_total")})`,
      "{{call}} call": rateBy("call", "weft_handovers_total"),
      "re-pinned": `sum(${scope.rate("weft_repins_total")})`,
    }),
  )
  .withRow(row("The kernel (needs eBPF)"))
  .withPanel(
    latencyHeatmap(
      "Waits for a CPU",
      scope,
      "weft_kernel_runqueue_delay_seconds",
    ),
  )
  .withPanel(
    graph("Who had the CPU", "percentunit", {
      "P{{p}}: {{by}} {{command}}": `topk(10, ${scope.rate("weft_kernel_displaced_seconds_total")})`,
    }),
  )
  .withPanel(
    graph("Blocked while holding a P", "percentunit", {
      "{{syscall}}": rateBy("syscall", "weft_kernel_blocked_seconds_total"),
    }),
  )
  .withPanel(
    graph("Involuntary switches", "ops", {
      "{{by}}": rateBy("by", "weft_kernel_involuntary_switches_total"),
    }).span(12),
  )
  .withPanel(
    graph("Migrations", "ops", {
      "P{{p}}": scope.rate("weft_kernel_migrations_total"),
    }).span(12),
  )
  .withRow(row("Resources"))
  .withPanel(
    graph("Fibers by state", "short", {
      "{{state}}": scope.gauge("weft_fibers_by_state"),
    }),
  )
  .withPanel(
    graph("Waiting fibers by reason", "short", {
      "{{reason}}": scope.gauge("weft_fibers_waiting"),
    }),
  )
  .withPanel(
    graph("Fibers created", "ops", {
      created: scope.rate("weft_fibers_created_total"),
    }),
  )
  .withPanel(
    graph("Threads", "short", {
      all: scope.gauge("weft_threads"),
      spare: scope.gauge("weft_spare_threads"),
      "refused per second": scope.rate("weft_thread_refusals_total"),
    }),
  )
  .withPanel(
    graph("Stacks", "bytes", { reserved: scope.gauge("weft_stack_bytes") }),
  )
  .withPanel(
    graph("Ps and CPU quota", "short", {
      Ps: scope.gauge("weft_procs"),
      "quota (0 for none)": scope.gauge("weft_cgroup_quota_cpus"),
    }),
  )
  .withRow(row("AF_XDP"))
  .withPanel(
    graph("Datagrams", "ops", {
      "{{direction}} by {{path}}": rateBy(
        "direction, path",
        "weft_xdp_datagrams_total",
      ),
    }).span(12),
  )
  .withPanel(
    graph("Drops and full send rings", "ops", {
      "{{reason}}": rateBy("reason", "weft_xdp_drops_total"),
      "sends that waited": scope.rate("weft_xdp_send_waits_total"),
    }).span(12),
  )
  .build();
