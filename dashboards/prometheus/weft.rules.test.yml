# promtool test rules weft.rules.test.yml
#
# Counters step every 15 s, so a step of 15 is a rate of 1.
rule_files: [weft.rules.yml]
evaluation_interval: 15s

tests:
  - name: just under every threshold
    interval: 15s
    input_series:
      - &busy
        series: 'weft_proc_seconds_total{job="weft", instance="host", service="api", pid="7", p="0", activity="busy"}'
        values: 0+7.5x40
      - &idle
        series: 'weft_proc_seconds_total{job="weft", instance="host", service="api", pid="7", p="0", activity="idle"}'
        values: 0+7.5x40
      - &placed
        series: 'weft_proc_info{job="weft", instance="host", service="api", pid="7", p="0", cpu="0", core="0", node="0"}'
        values: 1x40
      - series: 'weft_sched_latencies_seconds_sum{job="weft", instance="host", service="api", pid="7"}'
        values: 0+105x40
      - series: 'weft_sched_latencies_seconds_bucket{job="weft", instance="host", service="api", pid="7", le="0.02"}'
        values: 0+995x40
      - series: 'weft_sched_latencies_seconds_bucket{job="weft", instance="host", service="api", pid="7", le="+Inf"}'
        values: 0+1000x40
      - series: 'weft_oldest_runnable_age_seconds{job="weft", instance="host", service="api", pid="7"}'
        values: 0.9x40
      - series: 'weft_thread_refusals_total{job="weft", instance="host", service="api", pid="7"}'
        values: 3x40
      - series: 'weft_preemptions_total{job="weft", instance="host", service="api", pid="7", p="0"}'
        values: 0+135x40
      - series: 'weft_handovers_total{job="weft", instance="host", service="api", pid="7", p="0", call="undeclared"}'
        values: 0+60x40
      - series: 'weft_handovers_total{job="weft", instance="host", service="api", pid="7", p="0", call="declared"}'
        values: 0+9000x40
      - series: 'weft_kernel_displaced_seconds_total{job="weft", instance="host", service="api", pid="7", p="0", by="process"}'
        values: 0+1x40
      - series: 'weft_kernel_displaced_seconds_total{job="weft", instance="host", service="api", pid="7", p="0", by="self"}'
        values: 0+7x40
      - series: 'weft_cgroup_throttled_seconds_total{job="weft", instance="host", service="api", pid="7"}'
        values: 0+0.5x40
      - series: 'weft_ebpf_up{job="weft", instance="host"}'
        values: 1x40
      - series: 'weft_ebpf_drops_total{job="weft", instance="host", reason="unreadable"}'
        values: 0+1x40
      - series: 'weft_unreadable_segments{job="weft", instance="host", reason="size"}'
        values: 0x40
      - series: 'up{job="other", instance="host"}'
        values: 0x40
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 8m
        exp_samples: []
      - expr: sum(process:weft_busy:ratio1m)
        eval_time: 8m
        exp_samples: [{ value: 0.5 }]

  - name: overload, where a retired P does not dilute the queue
    interval: 15s
    input_series:
      - *busy
      - *idle
      - *placed
      - series: 'weft_proc_seconds_total{job="weft", instance="host", service="api", pid="7", p="1", activity="idle"}'
        values: 0+15x40
      - series: 'weft_sched_latencies_seconds_sum{job="weft", instance="host", service="api", pid="7"}'
        values: 0+135x40
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 8m
        exp_samples:
          - { labels: '{alertname="WeftOverloaded"}', value: 1 }
      - expr: sum(process:weft_runnable_per_proc:mean1m)
        eval_time: 8m
        exp_samples: [{ value: 9 }]

  - name: a hog
    interval: 15s
    input_series:
      - *busy
      - *idle
      - *placed
      - series: 'weft_preemptions_total{job="weft", instance="host", service="api", pid="7", p="0"}'
        values: 0+165x40
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 8m
        exp_samples:
          - { labels: '{alertname="WeftHog"}', value: 1 }

  - name: a blocking call
    interval: 15s
    input_series:
      - *busy
      - *idle
      - *placed
      - series: 'weft_handovers_total{job="weft", instance="host", service="api", pid="7", p="0", call="undeclared"}'
        values: 0+90x40
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 8m
        exp_samples:
          - { labels: '{alertname="WeftUndeclaredBlocking"}', value: 1 }

  - name: two neighbours that add up
    interval: 15s
    input_series:
      - *busy
      - *idle
      - *placed
      - series: 'weft_kernel_displaced_seconds_total{job="weft", instance="host", service="api", pid="7", p="0", by="process", command="gzip"}'
        values: 0+1x40
      - series: 'weft_kernel_displaced_seconds_total{job="weft", instance="host", service="api", pid="7", p="0", by="process", command="java"}'
        values: 0+1x40
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 8m
        exp_samples:
          - { labels: '{alertname="WeftNoisyNeighbour"}', value: 1 }

  - name: throttling
    interval: 15s
    input_series:
      - *busy
      - *idle
      - *placed
      - series: 'weft_cgroup_throttled_seconds_total{job="weft", instance="host", service="api", pid="7"}'
        values: 0+1x40
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 8m
        exp_samples:
          - { labels: '{alertname="WeftThrottled"}', value: 1 }

  - name: late fibers
    interval: 15s
    input_series:
      - series: 'weft_sched_latencies_seconds_bucket{job="weft", instance="host", service="api", pid="7", le="0.02"}'
        values: 0+980x40
      - series: 'weft_sched_latencies_seconds_bucket{job="weft", instance="host", service="api", pid="7", le="0.05"}'
        values: 0+1000x40
      - series: 'weft_sched_latencies_seconds_bucket{job="weft", instance="host", service="api", pid="7", le="+Inf"}'
        values: 0+1000x40
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 8m
        exp_samples:
          - { labels: '{alertname="WeftSchedulingLatencyHigh"}', value: 1 }

  - name: no threads
    interval: 15s
    input_series:
      - series: 'weft_oldest_runnable_age_seconds{job="weft", instance="host", service="api", pid="7"}'
        values: 0+15x40
      - series: 'weft_thread_refusals_total{job="weft", instance="host", service="api", pid="7"}'
        values: 0+1x40
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples:
          - { labels: '{alertname="WeftFiberStarved"}', value: 1 }
          - { labels: '{alertname="WeftOutOfThreads"}', value: 1 }

  - name: a troubled daemon
    interval: 15s
    input_series:
      - series: 'weft_ebpf_up{job="weft", instance="host"}'
        values: 0x40
      - series: 'weft_ebpf_drops_total{job="weft", instance="host", reason="threads"}'
        values: 0+1x40
      - series: 'weft_unreadable_segments{job="weft", instance="host", reason="denied"}'
        values: 1x40
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 8m
        exp_samples:
          - { labels: '{alertname="WeftProbesDown"}', value: 1 }
          - { labels: '{alertname="WeftProbesDropping"}', value: 1 }
          - { labels: '{alertname="WeftSegmentUnreadable"}', value: 1 }

  - name: a dead daemon
    interval: 15s
    input_series:
      - series: 'up{job="weft", instance="host"}'
        values: 1 1 0x40
      - series: 'weft_build_info{job="weft", instance="host", version="1"}'
        values: 1 1 stale
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 8m
        exp_samples:
          - { labels: '{alertname="WeftDaemonDown"}', value: 1 }
