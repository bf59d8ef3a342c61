rule_files: [../rules/recording.yml]
evaluation_interval: 1h

tests:
  - name: rates and lag count a store once, however many nodes report it
    interval: 1m
    input_series:
      - {series: 'tallyfold_events_total{job="shop", instance="a"}', values: 0+600x60}
      - {series: 'tallyfold_events_total{job="shop", instance="b"}', values: 0+600x60}
      - {series: 'tallyfold_rejected_events_total{job="shop", instance="a", reason="id"}', values: 0+120x60}
      - {series: 'tallyfold_rejected_events_total{job="shop", instance="b", reason="id"}', values: 0+120x60}
      - {series: 'tallyfold_skipped_events_total{job="shop", instance="a", reason="bot"}', values: 0+60x60}
      - {series: 'tallyfold_skipped_events_total{job="shop", instance="b", reason="bot"}', values: 0+60x60}
      - {series: 'tallyfold_consumer_lag{job="shop", instance="a", topic="t", partition="0"}', values: 5x60}
      - {series: 'tallyfold_consumer_lag{job="shop", instance="b", topic="t", partition="0"}', values: 7x60}
      - {series: 'tallyfold_consumer_lag{job="shop", instance="b", topic="t", partition="1"}', values: 1x60}
    promql_expr_test:
      - expr: round(job:tallyfold_read_events:rate5m)
        eval_time: 1h
        exp_samples: [{labels: '{job="shop"}', value: 13}]
      - expr: sum(job:tallyfold_consumer_lag:sum)
        eval_time: 1h
        exp_samples: [{labels: "{}", value: 8}]

  - name: any one fault means that a store is not up to date
    interval: 1m
    input_series:
      - {series: 'tallyfold_events_total{job="healthy"}', values: &busy 0+600x60}
      - {series: 'tallyfold_last_event_timestamp_seconds{job="healthy"}', values: &now 0+60x60}
      - {series: 'tallyfold_rejected_events_total{job="healthy"}', values: 0x60}
      - {series: 'tallyfold_skipped_events_total{job="healthy"}', values: 0x60}
      - {series: 'tallyfold_consumer_lag{job="healthy"}', values: 500x60}
      - {series: 'tallyfold_shard_lag{job="healthy"}', values: 10x60}
      - {series: 'tallyfold_rollup_timestamp_seconds{job="healthy"}', values: *now}
      - {series: 'tallyfold_source_up{job="healthy"}', values: 1x60}
      - {series: 'tallyfold_source_gap{job="healthy"}', values: 0x60}
      - {series: 'tallyfold_stalled{job="healthy"}', values: 0x60}
      - {series: 'tallyfold_ingest_paused{job="healthy"}', values: 0x60}

      - {series: 'tallyfold_events_total{job="without-kafka"}', values: *busy}
      - {series: 'tallyfold_last_event_timestamp_seconds{job="without-kafka"}', values: *now}

      - {series: 'tallyfold_events_total{job="idle-after-a-future-event"}', values: 600x60}
      - {series: 'tallyfold_last_event_timestamp_seconds{job="idle-after-a-future-event"}', values: 80000x60}

      - {series: 'tallyfold_events_total{job="replaying"}', values: *busy}
      - {series: 'tallyfold_last_event_timestamp_seconds{job="replaying"}', values: 0+10x60}

      - {series: 'tallyfold_events_total{job="lagging"}', values: *busy}
      - {series: 'tallyfold_last_event_timestamp_seconds{job="lagging"}', values: *now}
      - {series: 'tallyfold_rejected_events_total{job="lagging"}', values: 0x60}
      - {series: 'tallyfold_skipped_events_total{job="lagging"}', values: 0x60}
      - {series: 'tallyfold_consumer_lag{job="lagging"}', values: 900x60}

      - {series: 'tallyfold_events_total{job="shard-lagging"}', values: *busy}
      - {series: 'tallyfold_last_event_timestamp_seconds{job="shard-lagging"}', values: *now}
      - {series: 'tallyfold_shard_lag{job="shard-lagging"}', values: 2000x60}

      - {series: 'tallyfold_events_total{job="stale"}', values: *busy}
      - {series: 'tallyfold_last_event_timestamp_seconds{job="stale"}', values: *now}
      - {series: 'tallyfold_rollup_timestamp_seconds{job="stale"}', values: 0x60}

      - {series: 'tallyfold_events_total{job="source-down"}', values: *busy}
      - {series: 'tallyfold_last_event_timestamp_seconds{job="source-down"}', values: *now}
      - {series: 'tallyfold_source_up{job="source-down"}', values: 0x60}

      - {series: 'tallyfold_events_total{job="gap"}', values: *busy}
      - {series: 'tallyfold_last_event_timestamp_seconds{job="gap"}', values: *now}
      - {series: 'tallyfold_source_gap{job="gap"}', values: 1x60}

      - {series: 'tallyfold_events_total{job="stalled"}', values: *busy}
      - {series: 'tallyfold_last_event_timestamp_seconds{job="stalled"}', values: *now}
      - {series: 'tallyfold_stalled{job="stalled", work="commit"}', values: 0x60}
      - {series: 'tallyfold_stalled{job="stalled", work="topic visits"}', values: 1x60}

      - {series: 'tallyfold_events_total{job="paused"}', values: *busy}
      - {series: 'tallyfold_last_event_timestamp_seconds{job="paused"}', values: *now}
      - {series: 'tallyfold_ingest_paused{job="paused"}', values: 1x60}
    promql_expr_test:
      - expr: group by (job) (job:tallyfold_up_to_date:info)
        eval_time: 1h
        exp_samples:
          - {labels: '{job="healthy"}', value: 1}
          - {labels: '{job="without-kafka"}', value: 1}

  - name: last week's DAU is the lowest within an hour of this time, even across midnight
    interval: 30m
    input_series:
      - series: 'tallyfold_active_users{job="shop", instance="a", period="day", window="current"}'
        values: &days 0+100x47 0+100x47 _x287 70x2
      - series: 'tallyfold_active_users{job="shop", instance="b", period="day", window="current"}'
        values: *days
    promql_expr_test:
      - expr: sum(job:tallyfold_dau:week_ago) >= bool 2200 and sum(job:tallyfold_dau:week_ago) <= 2300
        eval_time: 7d12h
        exp_samples: [{labels: "{}", value: 1}]
      - expr: sum(job:tallyfold_dau:week_ago)
        eval_time: 7d23h
        exp_samples: [{labels: "{}", value: 0}]
      - expr: sum(job:tallyfold_dau:today)
        eval_time: 8d
        exp_samples: [{labels: "{}", value: 70}]

  - name: last week's revenue is that of the same weekday, by currency, from either node
    interval: 1h
    input_series:
      - series: 'tallyfold_revenue{job="shop", instance="a", currency="USD", period="day", window="previous"}'
        values: &paid 900x23 200x23 900x167
      - series: 'tallyfold_revenue{job="shop", instance="b", currency="USD", period="day", window="previous"}'
        values: *paid
    promql_expr_test:
      - expr: sum by (currency) (job_currency:tallyfold_revenue:week_ago)
        eval_time: 8d12h
        exp_samples: [{labels: '{currency="USD"}', value: 200}]
