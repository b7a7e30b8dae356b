import * as dashboard from "@grafana/grafana-foundation-sdk/dashboard";
import type * as timeseries from "@grafana/grafana-foundation-sdk/timeseries";

import {
  causeGraph,
  graph,
  labelVariable,
  latencyHeatmap,
  newDashboard,
  row,
} from "./panels.ts";
import { Scope, causes } from "./signals.ts";

const scope = new Scope(['service=~"$service"'], "$__rate_interval");
const daemons = new Scope([], "$__rate_interval");
const legend = "{{service}} {{instance}} {{pid}}";

function worst(expr: string): string {
  return `topk(10, ${expr})`;
}

/** Makes a click on a series open that process's dashboard. */
function drillDown(panel: timeseries.PanelBuilder): timeseries.PanelBuilder {
  const variables = ["service", "instance", "pid"].map(
    (name) => `var-${name}=\${__field.labels.${name}:percentencode}`,
  );
  return panel.dataLinks([
    new dashboard.DashboardLinkBuilder("Open this process").url(
      `/d/weft-process?${variables.join("&")}&\${datasource:queryparam}&\${__url_time_range}`,
    ),
  ]);
}

const builder = newDashboard("Weft fleet", "weft-fleet")
  .withVariable(
    labelVariable("service", "weft_procs")
      .multi(true)
      .includeAll(true)
      .allValue(".*")
      .current({ text: "All", value: "$__all" }),
  )
  .withRow(row("Who is late, and why (the worst 10 processes)"))
  .withPanel(
    drillDown(
      graph("p99 scheduling latency", "s", {
        [legend]: worst(scope.latency(0.99)),
      }),
    ),
  );

for (const cause of causes) {
  builder.withPanel(
    drillDown(causeGraph(cause, legend, worst(cause.signal(scope)))),
  );
}

export const fleet = builder
  .withRow(row("Load"))
  .withPanel(
    latencyHeatmap("Scheduling latency", scope, "weft_sched_latencies_seconds"),
  )
  .withPanel(
    drillDown(
      graph("Busy share of the Ps", "percentunit", {
        [legend]: worst(scope.busy()),
      }),
    ),
  )
  .withPanel(
    drillDown(
      graph("Oldest runnable fiber", "s", {
        [legend]: worst(scope.gauge("weft_oldest_runnable_age_seconds")),
      }),
    ),
  )
  .withPanel(
    graph("Processes", "short", {
      "{{service}}": `count by (service) (${scope.gauge("weft_procs")})`,
    }),
  )
  .withPanel(
    graph("Fibers", "short", {
      "{{service}}": `sum by (service) (${scope.gauge("weft_fibers")})`,
    }),
  )
  .withPanel(
    graph("Steals by distance", "ops", {
      "{{distance}}": `sum by (distance) (${scope.rate("weft_steals_total")})`,
    }),
  )
  .withRow(row("The daemons"))
  .withPanel(
    graph("Daemons", "short", {
      running: "count(weft_ebpf_up)",
      "with eBPF": "sum(weft_ebpf_up)",
    }),
  )
  .withPanel(
    graph("Processes that cannot be read", "short", {
      "{{reason}}": "sum by (reason) (weft_unreadable_segments)",
    }),
  )
  .withPanel(
    graph("Kernel events lost", "ops", {
      "{{reason}}": `sum by (reason) (${daemons.rate("weft_ebpf_drops_total")})`,
    }),
  )
  .build();
