# An alert about a store fires once, with its job. Only an alert about one node names an instance.
groups:
  - name: tallyfold-pipeline
    rules:
      # `up` does not say why a scrape failed, and a refused token looks like a dead node.
      - alert: TallyfoldDown
        expr: up{job=~"tallyfold.*"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }}: {{ $labels.instance }} does not answer scrapes, or refuses their token."
          runbook: docs/runbook.md#tallyfolddown

      # With service discovery, a store that has no node left has no `up` series to be 0.
      - alert: TallyfoldNoTargets
        expr: |
          group by (job) (present_over_time(up{job=~"tallyfold.*"}[1d]))
          unless on (job) up{job=~"tallyfold.*"}
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }}: Prometheus no longer finds any node to scrape."
          runbook: docs/runbook.md#tallyfoldnotargets

      # Over a range, or each moment of reading between two failures would start the wait again.
      - alert: TallyfoldSourceDown
        expr: |
          min by (job, instance, topic) (min_over_time(tallyfold_source_up[3m])) == 0
          unless on (job, instance, topic) (tallyfold_source_gap == 1)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }}: {{ $labels.instance }} cannot read the topic {{ $labels.topic }}."
          runbook: docs/runbook.md#tallyfoldsourcedown

      # No wait: a gap never heals by itself, and retention goes on deleting while the source stands still.
      - alert: TallyfoldSourceGap
        expr: tallyfold_source_gap == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }}: {{ $labels.instance }} stopped reading {{ $labels.topic }} at a gap."
          runbook: docs/runbook.md#tallyfoldsourcegap

      # Over a range, so that work which is retried and stalls again counts as one stall.
      - alert: TallyfoldStalled
        expr: max_over_time(tallyfold_stalled[3m]) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }}: {{ $labels.work }} on {{ $labels.instance }} makes no progress."
          runbook: docs/runbook.md#tallyfoldstalled

      - alert: TallyfoldIngestStalled
        expr: job:tallyfold_consumer_lag:sum > 0 and on (job) (job:tallyfold_read_events:rate5m == 0)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }}: {{ $value | humanize }} records are waiting and none is being read."
          runbook: docs/runbook.md#tallyfoldingeststalled

      # Quiet for a store that has never had an event, and in hours that were nearly idle last week too.
      - alert: TallyfoldNoEvents
        expr: |
          job:tallyfold_events:rate5m == 0
          and on (job) (tallyfold_events_total > 0)
          unless on (job) (job:tallyfold_consumer_lag:sum > 0)
          unless on (job) (max by (job) (job_of:tallyfold_hourly:week_ago_min) < 20)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }}: no event has been accepted for over 30 minutes."
          runbook: docs/runbook.md#tallyfoldnoevents

      - alert: TallyfoldConsumerLag
        expr: job:tallyfold_consumer_lag:sum > 10000 + 300 * job:tallyfold_read_events:rate5m
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }}: {{ $value | humanize }} records behind, which is over five minutes of reading."
          runbook: docs/runbook.md#tallyfoldconsumerlag

      - alert: TallyfoldRejectRate
        expr: |
          (sum by (job) (job_reason:tallyfold_rejected_events:rate5m) > 0.1) / job:tallyfold_read_events:rate5m > 0.01
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }}: {{ $value | humanizePercentage }} of events are rejected."
          runbook: docs/runbook.md#tallyfoldrejectrate

      # A value on any node shows that the path is right. The wait gives a rare field time to come after a restart.
      - alert: TallyfoldFieldMissing
        expr: |
          min by (job, field, path) (tallyfold_field_missing) == 1
          and on (job) (increase(tallyfold_events_total[1h]) > 0)
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }}: events are accepted, but none has had a value for {{ $labels.field }} at {{ $labels.path }}."
          runbook: docs/runbook.md#tallyfoldfieldmissing

      # A missing shard stops the gauges of every node too, and has an alert of its own.
      - alert: TallyfoldRollupsStale
        expr: |
          time() - tallyfold_rollup_timestamp_seconds > 5 * 60
          unless (tallyfold_cluster_shards unless tallyfold_known_users)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }}: the gauges of {{ $labels.instance }} are {{ $value | humanizeDuration }} old."
          runbook: docs/runbook.md#tallyfoldrollupsstale

      # Prometheus treats a failed remote read as an empty one, which would silence the product alerts unnoticed.
      - alert: TallyfoldHistoryUnreadable
        expr: max by (job) (tallyfold_events_total) > 0 unless on (job) job:tallyfold_history_readable:info
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }}: remote read returns nothing, so trends and weekly comparisons are blank."
          runbook: docs/runbook.md#tallyfoldhistoryunreadable

      - alert: TallyfoldSeriesBudget
        expr: max by (job) (tallyfold_series / tallyfold_series_limit) > 0.8
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }}: {{ $value | humanizePercentage }} of the series budget is used."
          runbook: docs/runbook.md#tallyfoldseriesbudget

      # The forecast counts only once the store could double into the free space, or every import would set it off.
      - alert: TallyfoldDiskLow
        expr: |
          tallyfold_disk_free_bytes < 2 * tallyfold_disk_reserve_bytes
          or (
            tallyfold_disk_free_bytes < tallyfold_store_bytes + tallyfold_disk_reserve_bytes
            and predict_linear(tallyfold_disk_free_bytes[6h], 2 * 86400) < tallyfold_disk_reserve_bytes
          )
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }}: {{ $labels.instance }} has {{ $value | humanize1024 }}B of disk left."
          runbook: docs/runbook.md#tallyfolddisklow

      - alert: TallyfoldIngestPaused
        expr: tallyfold_ingest_paused == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }}: {{ $labels.instance }} is down to its disk reserve and takes no events."
          runbook: docs/runbook.md#tallyfoldingestpaused
