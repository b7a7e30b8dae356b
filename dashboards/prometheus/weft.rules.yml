# Generated from dashboards/generator/src/rules.ts.
groups:
  - name: weft
    rules:
      - record: process:weft_sched_latencies_seconds:p99_1m
        expr: histogram_quantile(0.99, rate(weft_sched_latencies_seconds_bucket[1m]))
      - record: process:weft_busy:ratio1m
        expr: sum without (p, activity, call, by, command) (rate(weft_proc_seconds_total{activity="busy"}[1m])) / sum without (p, activity, call, by, command) (rate(weft_proc_seconds_total[1m]) and ignoring (activity, cpu, core, node) weft_proc_info)
      - record: process:weft_runnable_per_proc:mean1m
        expr: sum without (p, activity, call, by, command) (rate(weft_sched_latencies_seconds_sum[1m])) / sum without (p, activity, call, by, command) (rate(weft_proc_seconds_total[1m]) and ignoring (activity, cpu, core, node) weft_proc_info)
      - record: process:weft_preemptions_per_proc:rate1m
        expr: sum without (p, activity, call, by, command) (rate(weft_preemptions_total[1m])) / sum without (p, activity, call, by, command) (rate(weft_proc_seconds_total[1m]) and ignoring (activity, cpu, core, node) weft_proc_info)
      - record: process:weft_undeclared_handovers_per_proc:rate1m
        expr: sum without (p, activity, call, by, command) (rate(weft_handovers_total{call="undeclared"}[1m])) / sum without (p, activity, call, by, command) (rate(weft_proc_seconds_total[1m]) and ignoring (activity, cpu, core, node) weft_proc_info)
      - record: process:weft_displaced_by_neighbours:ratio1m
        expr: sum without (p, activity, call, by, command) (rate(weft_kernel_displaced_seconds_total{by="process"}[1m])) / sum without (p, activity, call, by, command) (rate(weft_proc_seconds_total[1m]) and ignoring (activity, cpu, core, node) weft_proc_info)
      - record: process:weft_throttled:ratio1m
        expr: sum without (p, activity, call, by, command) (rate(weft_cgroup_throttled_seconds_total[1m])) / sum without (p, activity, call, by, command) (rate(weft_proc_seconds_total[1m]) and ignoring (activity, cpu, core, node) weft_proc_info)
      - alert: WeftSchedulingLatencyHigh
        expr: process:weft_sched_latencies_seconds:p99_1m > 0.02
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.service }} (PID {{ $labels.pid }} on {{ $labels.instance }}): 1% of fibers wait over 20 ms to run."
          runbook: docs/runbooks.md#weftschedulinglatencyhigh
      - alert: WeftFiberStarved
        expr: weft_oldest_runnable_age_seconds > 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.service }} (PID {{ $labels.pid }} on {{ $labels.instance }}): a runnable fiber has waited over 1 s."
          runbook: docs/runbooks.md#weftfiberstarved
      - alert: WeftOutOfThreads
        expr: increase(weft_thread_refusals_total[5m]) > 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.service }} (PID {{ $labels.pid }} on {{ $labels.instance }}): work waits because no thread can be started."
          runbook: docs/runbooks.md#weftoutofthreads
      - alert: WeftOverloaded
        expr: process:weft_runnable_per_proc:mean1m > 8
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.service }} (PID {{ $labels.pid }} on {{ $labels.instance }}): queueing delays fibers."
          runbook: docs/runbooks.md#weftoverloaded
      - alert: WeftHog
        expr: process:weft_preemptions_per_proc:rate1m > 10
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.service }} (PID {{ $labels.pid }} on {{ $labels.instance }}): a hog delays fibers."
          runbook: docs/runbooks.md#wefthog
      - alert: WeftUndeclaredBlocking
        expr: process:weft_undeclared_handovers_per_proc:rate1m > 5
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.service }} (PID {{ $labels.pid }} on {{ $labels.instance }}): a blocking call delays fibers."
          runbook: docs/runbooks.md#weftundeclaredblocking
      - alert: WeftNoisyNeighbour
        expr: process:weft_displaced_by_neighbours:ratio1m > 0.1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.service }} (PID {{ $labels.pid }} on {{ $labels.instance }}): a neighbour delays fibers."
          runbook: docs/runbooks.md#weftnoisyneighbour
      - alert: WeftThrottled
        expr: process:weft_throttled:ratio1m > 0.05
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.service }} (PID {{ $labels.pid }} on {{ $labels.instance }}): throttling delays fibers."
          runbook: docs/runbooks.md#weftthrottled
      - alert: WeftDaemonDown
        expr: up == 0 and on (job, instance) last_over_time(weft_build_info[1h])
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: weftd on {{ $labels.instance }} does not answer.
          runbook: docs/runbooks.md#weftdaemondown
      - alert: WeftSegmentUnreadable
        expr: weft_unreadable_segments > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "weftd on {{ $labels.instance }} skips a process: {{ $labels.reason }}."
          runbook: docs/runbooks.md#weftsegmentunreadable
      - alert: WeftProbesDown
        expr: weft_ebpf_up == 0
        for: 5m
        labels:
          severity: info
        annotations:
          summary: weftd on {{ $labels.instance }} runs without eBPF.
          runbook: docs/runbooks.md#weftprobesdown
      - alert: WeftProbesDropping
        expr: rate(weft_ebpf_drops_total{reason!="unreadable"}[1m]) > 0
        for: 5m
        labels:
          severity: info
        annotations:
          summary: "weftd on {{ $labels.instance }} loses kernel events: {{ $labels.reason }}."
          runbook: docs/runbooks.md#weftprobesdropping
