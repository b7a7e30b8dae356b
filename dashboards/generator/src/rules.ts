import { Scope, causes } from "./signals.ts";

type Rule =
  | { record: string; expr: string }
  | {
      alert: string;
      expr: string;
      for: string;
      labels: { severity: Severity };
      annotations: { summary: string; runbook: string };
    };

type Severity = "critical" | "warning" | "info";

const scope = new Scope([], "1m");
const p99 = "process:weft_sched_latencies_seconds:p99_1m";
const service =
  "{{ $labels.service }} (PID {{ $labels.pid }} on {{ $labels.instance }})";
const daemon = "weftd on {{ $labels.instance }}";

function alert(
  name: string,
  expr: string,
  severity: Severity,
  summary: string,
  pending = "5m",
): Rule {
  return {
    alert: name,
    expr,
    for: pending,
    labels: { severity },
    annotations: { summary, runbook: `docs/runbooks.md#${name.toLowerCase()}` },
  };
}

// One group, so that each alert sees the values recorded just before it.
const rules: Rule[] = [
  { record: p99, expr: scope.latency(0.99) },
  { record: "process:weft_busy:ratio1m", expr: scope.busy() },
  ...causes.map((cause) => ({
    record: cause.record,
    expr: cause.signal(scope),
  })),

  alert(
    "WeftSchedulingLatencyHigh",
    `${p99} > 0.02`,
    "warning",
    `${service}: 1% of fibers wait over 20 ms to run.`,
  ),
  alert(
    "WeftFiberStarved",
    "weft_oldest_runnable_age_seconds > 1",
    "critical",
    `${service}: a runnable fiber has waited over 1 s.`,
    "1m",
  ),
  alert(
    "WeftOutOfThreads",
    "increase(weft_thread_refusals_total[5m]) > 0",
    "critical",
    `${service}: work waits because no thread can be started.`,
    "1m",
  ),
  ...causes.map((cause) =>
    alert(
      cause.alert,
      `${cause.record} > ${String(cause.threshold)}`,
      "warning",
      `${service}: ${cause.title.toLowerCase()} delays fibers.`,
    ),
  ),

  alert(
    "WeftDaemonDown",
    "up == 0 and on (job, instance) last_over_time(weft_build_info[1h])",
    "warning",
    `${daemon} does not answer.`,
  ),
  alert(
    "WeftSegmentUnreadable",
    "weft_unreadable_segments > 0",
    "warning",
    `${daemon} skips a process: {{ $labels.reason }}.`,
  ),
  alert(
    "WeftProbesDown",
    "weft_ebpf_up == 0",
    "info",
    `${daemon} runs without eBPF.`,
  ),
  alert(
    "WeftProbesDropping",
    `${scope.rate("weft_ebpf_drops_total", 'reason!="unreadable"')} > 0`,
    "info",
    `${daemon} loses kernel events: {{ $labels.reason }}.`,
  ),
];

export const ruleFile = { groups: [{ name: "weft", rules }] };
