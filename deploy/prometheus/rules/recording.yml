# Every node of a store reports the same store-wide figures, so these rules take the maximum over nodes, never the sum.
groups:
  - name: tallyfold-recording
    rules:
      - record: job:tallyfold_events:rate5m
        expr: max by (job) (rate(tallyfold_events_total[5m]))

      - record: job_reason:tallyfold_rejected_events:rate5m
        expr: max by (job, reason) (rate(tallyfold_rejected_events_total[5m]))

      # Everything that was read, whatever became of it.
      - record: job:tallyfold_read_events:rate5m
        expr: |
          job:tallyfold_events:rate5m
          + sum by (job) (job_reason:tallyfold_rejected_events:rate5m)
          + sum by (job) (max by (job, reason) (rate(tallyfold_skipped_events_total[5m])))

      # A standby reads the same partitions as its primary, so each partition counts once, at its worst.
      - record: job:tallyfold_consumer_lag:sum
        expr: sum by (job) (max by (job, topic, partition) (tallyfold_consumer_lag))

      # Present only while the store's figures are up to date. Every product alert requires it.
      - record: job:tallyfold_up_to_date:info
        expr: |
          group by (job) (job:tallyfold_events:rate5m > 0)
          and on (job) (time() - tallyfold_last_event_timestamp_seconds < 15 * 60)
          unless on (job) (job:tallyfold_consumer_lag:sum > 100 + 60 * job:tallyfold_read_events:rate5m)
          unless on (job) (tallyfold_shard_lag > 1000)
          unless on (job) (time() - tallyfold_rollup_timestamp_seconds > 5 * 60)
          unless on (job) (tallyfold_source_up == 0)
          unless on (job) (tallyfold_source_gap == 1)
          unless on (job) (tallyfold_stalled == 1)
          unless on (job) (tallyfold_ingest_paused == 1)

      - record: job:tallyfold_dau:today
        expr: max by (job) (tallyfold_active_users{period="day", window="current"})

      # History knows only a day's final figure, so "by this time last week" has to come from scrapes. The lowest
      # value within an hour either way keeps a clock change from setting just after midnight against just before it.
      - record: job:tallyfold_dau:week_ago
        expr: min by (job) (min_over_time(tallyfold_active_users{period="day", window="current"}[2h] offset 167h))

      # What "yesterday" had a week ago, with the same allowance for a clock change.
      - record: job_currency:tallyfold_revenue:week_ago
        expr: min by (job, currency) (min_over_time(tallyfold_revenue{period="day", window="previous"}[2h] offset 167h))
