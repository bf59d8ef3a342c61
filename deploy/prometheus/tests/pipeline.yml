# In a quiet case, each job is one reason to stay quiet.
rule_files: [../rules/recording.yml, ../rules/pipeline.yml]
group_eval_order: [tallyfold-recording, tallyfold-pipeline]
evaluation_interval: 1m

tests:
  - name: a node stops answering
    interval: 1m
    input_series:
      - {series: 'up{job="tallyfold-shop", instance="a"}', values: 0x10}
      - {series: 'up{job="tallyfold-shop", instance="b"}', values: 1x10}
    alert_rule_test:
      - alertname: TallyfoldDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: tallyfold-shop, instance: a, severity: critical}
            exp_annotations:
              summary: "tallyfold-shop: a does not answer scrapes, or refuses their token."
              runbook: docs/runbook.md#tallyfolddown

  - name: a store loses its last target
    interval: 1m
    input_series:
      - {series: 'up{job="tallyfold", instance="a"}', values: 1 1 stale}
    alert_rule_test:
      - alertname: TallyfoldNoTargets
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: tallyfold, severity: critical}
            exp_annotations:
              summary: "tallyfold: Prometheus no longer finds any node to scrape."
              runbook: docs/runbook.md#tallyfoldnotargets

  - name: restarts, scaling down and other jobs are no outage
    interval: 1m
    input_series:
      - {series: 'up{job="tallyfold-restarted", instance="a"}', values: 1x7 0 0 0}
      - {series: 'up{job="tallyfold-scaled-down", instance="a"}', values: 1x10}
      - {series: 'up{job="tallyfold-scaled-down", instance="b"}', values: 1 stale}
      - {series: 'up{job="something-else", instance="a"}', values: 0x10}
    alert_rule_test:
      - {alertname: TallyfoldDown, eval_time: 10m, exp_alerts: []}
      - {alertname: TallyfoldNoTargets, eval_time: 10m, exp_alerts: []}

  - name: a topic cannot be read
    interval: 1m
    input_series:
      - {series: 'tallyfold_source_up{job="shop", instance="a", topic="visits"}', values: 0x10}
      - {series: 'tallyfold_source_gap{job="shop", instance="a", topic="visits"}', values: 0x10}
    alert_rule_test:
      - alertname: TallyfoldSourceDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: shop, instance: a, topic: visits, severity: warning}
            exp_annotations:
              summary: "shop: a cannot read the topic visits."
              runbook: docs/runbook.md#tallyfoldsourcedown
      - {alertname: TallyfoldSourceGap, eval_time: 10m, exp_alerts: []}

  - name: a topic is read for a moment between failures
    interval: 1m
    input_series:
      - {series: 'tallyfold_source_up{job="shop", instance="a", topic="visits"}', values: 0 0 1 0 1 1 0 0 1 0 1}
      - {series: 'tallyfold_source_gap{job="shop", instance="a", topic="visits"}', values: 0x10}
    alert_rule_test:
      - alertname: TallyfoldSourceDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: shop, instance: a, topic: visits, severity: warning}
            exp_annotations:
              summary: "shop: a cannot read the topic visits."
              runbook: docs/runbook.md#tallyfoldsourcedown

  - name: outages that pass
    interval: 1m
    input_series:
      - {series: 'tallyfold_source_up{job="five-minutes", instance="a", topic="t"}', values: 0x4 1x5}
      - {series: 'tallyfold_source_up{job="rolling-restart", instance="a", topic="t"}', values: 0 1x3 0 1x3 0}
    alert_rule_test:
      - {alertname: TallyfoldSourceDown, eval_time: 10m, exp_alerts: []}

  - name: a gap is reported at once, and not as an outage too
    interval: 1m
    input_series:
      - {series: 'tallyfold_source_up{job="shop", instance="a", topic="visits"}', values: 0x10}
      - {series: 'tallyfold_source_gap{job="shop", instance="a", topic="visits"}', values: 1x10}
      - {series: 'tallyfold_source_up{job="shop", instance="a", topic="activity"}', values: 1x7 0 0 0}
    alert_rule_test:
      - alertname: TallyfoldSourceGap
        eval_time: 0m
        exp_alerts:
          - exp_labels: {job: shop, instance: a, topic: visits, severity: critical}
            exp_annotations:
              summary: "shop: a stopped reading visits at a gap."
              runbook: docs/runbook.md#tallyfoldsourcegap
      - {alertname: TallyfoldSourceDown, eval_time: 10m, exp_alerts: []}

  - name: one piece of work stalls for good, and another after each retry
    interval: 1m
    input_series:
      - {series: 'tallyfold_stalled{job="shop", instance="a", work="topic visits"}', values: 1x5}
      - {series: 'tallyfold_stalled{job="shop", instance="a", work="commit"}', values: 0x5}
      - {series: 'tallyfold_stalled{job="shop", instance="b", work="shard 3"}', values: 1 0 0 1 0 0}
    alert_rule_test:
      - alertname: TallyfoldStalled
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: shop, instance: a, work: topic visits, severity: critical}
            exp_annotations:
              summary: "shop: topic visits on a makes no progress."
              runbook: docs/runbook.md#tallyfoldstalled
          - exp_labels: {job: shop, instance: b, work: shard 3, severity: critical}
            exp_annotations:
              summary: "shop: shard 3 on b makes no progress."
              runbook: docs/runbook.md#tallyfoldstalled

  - name: a stall that passes
    interval: 1m
    input_series:
      - {series: 'tallyfold_stalled{job="shop", instance="a", work="commit"}', values: 1 1 0x3}
    alert_rule_test:
      - {alertname: TallyfoldStalled, eval_time: 5m, exp_alerts: []}

  - name: records wait and nothing is read
    interval: 1m
    input_series:
      - {series: 'tallyfold_events_total{job="shop", instance="a"}', values: 900x40}
      - {series: 'tallyfold_rejected_events_total{job="shop", instance="a", reason="id"}', values: 0x40}
      - {series: 'tallyfold_skipped_events_total{job="shop", instance="a", reason="bot"}', values: 0x40}
      - {series: 'tallyfold_consumer_lag{job="shop", instance="a", topic="t", partition="0"}', values: 40x40}
    alert_rule_test:
      - alertname: TallyfoldIngestStalled
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: shop, severity: critical}
            exp_annotations:
              summary: "shop: 40 records are waiting and none is being read."
              runbook: docs/runbook.md#tallyfoldingeststalled
      - {alertname: TallyfoldNoEvents, eval_time: 40m, exp_alerts: []}

  - name: events stop arriving
    interval: 1m
    input_series:
      - {series: 'tallyfold_events_total{job="shop", instance="a"}', values: 900x40}
      - {series: 'tallyfold_rejected_events_total{job="shop", instance="a", reason="id"}', values: 0x40}
      - {series: 'tallyfold_skipped_events_total{job="shop", instance="a", reason="bot"}', values: 0x40}
      - {series: 'tallyfold_consumer_lag{job="shop", instance="a", topic="t", partition="0"}', values: 0x40}
      - {series: 'job_of:tallyfold_hourly:week_ago_min{job="shop", of="user"}', values: 300x40}
      - {series: 'job_of:tallyfold_hourly:week_ago_min{job="shop", of="visitor"}', values: 0x40}
    alert_rule_test:
      - alertname: TallyfoldNoEvents
        eval_time: 35m
        exp_alerts:
          - exp_labels: {job: shop, severity: warning}
            exp_annotations:
              summary: "shop: no event has been accepted for over 30 minutes."
              runbook: docs/runbook.md#tallyfoldnoevents
      - {alertname: TallyfoldIngestStalled, eval_time: 40m, exp_alerts: []}

  - name: silence and lag that are in order
    interval: 1m
    input_series:
      - {series: 'tallyfold_events_total{job="empty"}', values: 0x40}
      - {series: 'tallyfold_events_total{job="closed-at-night"}', values: 900x40}
      - {series: 'job_of:tallyfold_hourly:week_ago_min{job="closed-at-night", of="user"}', values: 3x40}
      - {series: 'tallyfold_events_total{job="only-bots"}', values: 0x40}
      - {series: 'tallyfold_rejected_events_total{job="only-bots"}', values: 0x40}
      - {series: 'tallyfold_skipped_events_total{job="only-bots"}', values: 0+60x40}
      - {series: 'tallyfold_consumer_lag{job="only-bots"}', values: 5000x40}
      - {series: 'tallyfold_events_total{job="fast"}', values: 0+6000000x40}
      - {series: 'tallyfold_rejected_events_total{job="fast"}', values: 0x40}
      - {series: 'tallyfold_skipped_events_total{job="fast"}', values: 0x40}
      - {series: 'tallyfold_consumer_lag{job="fast"}', values: 1000000x40}
    alert_rule_test:
      - {alertname: TallyfoldNoEvents, eval_time: 40m, exp_alerts: []}
      - {alertname: TallyfoldIngestStalled, eval_time: 40m, exp_alerts: []}
      - {alertname: TallyfoldConsumerLag, eval_time: 40m, exp_alerts: []}

  - name: the lag of two nodes' partitions adds up
    interval: 1m
    input_series:
      - {series: 'tallyfold_events_total{job="shop", instance="a"}', values: 0+6000x20}
      - {series: 'tallyfold_events_total{job="shop", instance="b"}', values: 0+6000x20}
      - {series: 'tallyfold_rejected_events_total{job="shop", instance="a", reason="id"}', values: 0x20}
      - {series: 'tallyfold_skipped_events_total{job="shop", instance="a", reason="bot"}', values: 0x20}
      - {series: 'tallyfold_consumer_lag{job="shop", instance="a", topic="t", partition="0"}', values: 25000x20}
      - {series: 'tallyfold_consumer_lag{job="shop", instance="b", topic="t", partition="1"}', values: 25000x20}
    alert_rule_test:
      - alertname: TallyfoldConsumerLag
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: shop, severity: warning}
            exp_annotations:
              summary: "shop: 50k records behind, which is over five minutes of reading."
              runbook: docs/runbook.md#tallyfoldconsumerlag

  - name: a tenth of the events are rejected
    interval: 1m
    input_series:
      - {series: 'tallyfold_events_total{job="shop", instance="a"}', values: 0+540x20}
      - {series: 'tallyfold_rejected_events_total{job="shop", instance="a", reason="id"}', values: 0+30x20}
      - {series: 'tallyfold_rejected_events_total{job="shop", instance="a", reason="time"}', values: 0+30x20}
      - {series: 'tallyfold_rejected_events_total{job="shop", instance="b", reason="time"}', values: 0+30x20}
      - {series: 'tallyfold_skipped_events_total{job="shop", instance="a", reason="bot"}', values: 0x20}
    alert_rule_test:
      - alertname: TallyfoldRejectRate
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: shop, severity: warning}
            exp_annotations:
              summary: "shop: 10% of events are rejected."
              runbook: docs/runbook.md#tallyfoldrejectrate

  - name: rejects are a small share, or few
    interval: 1m
    input_series:
      - {series: 'tallyfold_events_total{job="small-share"}', values: 0+60000x20}
      - {series: 'tallyfold_rejected_events_total{job="small-share"}', values: 0+300x20}
      - {series: 'tallyfold_skipped_events_total{job="small-share"}', values: 0x20}
      - {series: 'tallyfold_events_total{job="few"}', values: 0+2x20}
      - {series: 'tallyfold_rejected_events_total{job="few"}', values: 0+2x20}
      - {series: 'tallyfold_skipped_events_total{job="few"}', values: 0x20}
    alert_rule_test:
      - {alertname: TallyfoldRejectRate, eval_time: 20m, exp_alerts: []}

  - name: a field has no value on either node, while an event comes every half hour
    interval: 5m
    input_series:
      - series: 'tallyfold_events_total{job="shop", instance="a"}'
        values: 0 1x5 2x5 3x5 4x5 5x5 6x5 7x5 8x5 9x5 10x5 11x5 12x5 13x5
      - {series: 'tallyfold_field_missing{job="shop", instance="a", field="page", path="url"}', values: 1x78}
      - {series: 'tallyfold_field_missing{job="shop", instance="b", field="page", path="url"}', values: 1x78}
    alert_rule_test:
      - {alertname: TallyfoldFieldMissing, eval_time: 5h, exp_alerts: []}
      - alertname: TallyfoldFieldMissing
        eval_time: 6h30m
        exp_alerts:
          - exp_labels: {job: shop, field: page, path: url, severity: warning}
            exp_annotations:
              summary: "shop: events are accepted, but none has had a value for page at url."
              runbook: docs/runbook.md#tallyfoldfieldmissing

  - name: fields without a value that show no mistake
    interval: 5m
    input_series:
      - {series: 'tallyfold_events_total{job="idle", instance="a"}', values: 0 900x77}
      - {series: 'tallyfold_field_missing{job="idle", instance="a", field="page", path="url"}', values: 1x78}
      - {series: 'tallyfold_events_total{job="rare", instance="a"}', values: 0+100x78}
      - {series: 'tallyfold_field_missing{job="rare", instance="a", field="page", path="url"}', values: 1x60 0x17}
      - {series: 'tallyfold_events_total{job="elsewhere", instance="a"}', values: 0+100x78}
      - {series: 'tallyfold_field_missing{job="elsewhere", instance="a", field="page", path="url"}', values: 1x78}
      - {series: 'tallyfold_field_missing{job="elsewhere", instance="b", field="page", path="url"}', values: 0x78}
    alert_rule_test:
      - {alertname: TallyfoldFieldMissing, eval_time: 6h30m, exp_alerts: []}

  - name: one node's scheduler stops
    interval: 1m
    input_series:
      - {series: 'tallyfold_rollup_timestamp_seconds{job="shop", instance="a"}', values: 0+60x10 600x20}
      - {series: 'tallyfold_rollup_timestamp_seconds{job="shop", instance="b"}', values: 0+60x31}
      - {series: 'tallyfold_rollup_timestamp_seconds{job="shard-missing", instance="a"}', values: 0x31}
      - {series: 'tallyfold_cluster_shards{job="shard-missing", instance="a"}', values: 4x31}
    alert_rule_test:
      - {alertname: TallyfoldRollupsStale, eval_time: 15m, exp_alerts: []}
      - alertname: TallyfoldRollupsStale
        eval_time: 25m
        exp_alerts:
          - exp_labels: {job: shop, instance: a, severity: warning}
            exp_annotations:
              summary: "shop: the gauges of a are 15m 0s old."
              runbook: docs/runbook.md#tallyfoldrollupsstale

  - name: remote read stops working
    interval: 1m
    input_series:
      - {series: 'tallyfold_events_total{job="shop", instance="a"}', values: 900x40}
      - {series: 'job:tallyfold_history_readable:info{job="shop"}', values: 1x20 stale}
      - {series: 'tallyfold_events_total{job="empty", instance="a"}', values: 0x40}
    alert_rule_test:
      - {alertname: TallyfoldHistoryUnreadable, eval_time: 20m, exp_alerts: []}
      - alertname: TallyfoldHistoryUnreadable
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: shop, severity: warning}
            exp_annotations:
              summary: "shop: remote read returns nothing, so trends and weekly comparisons are blank."
              runbook: docs/runbook.md#tallyfoldhistoryunreadable

  - name: series near the budget, as two nodes both report
    interval: 1m
    input_series:
      - {series: 'tallyfold_series{job="shop", instance="a"}', values: &series 70x20 90x20}
      - {series: 'tallyfold_series{job="shop", instance="b"}', values: *series}
      - {series: 'tallyfold_series_limit{job="shop", instance="a"}', values: 100x41}
      - {series: 'tallyfold_series_limit{job="shop", instance="b"}', values: 100x41}
    alert_rule_test:
      - {alertname: TallyfoldSeriesBudget, eval_time: 20m, exp_alerts: []}
      - alertname: TallyfoldSeriesBudget
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: shop, severity: warning}
            exp_annotations:
              summary: "shop: 90% of the series budget is used."
              runbook: docs/runbook.md#tallyfoldseriesbudget

  - name: one disk is nearly full and another is filling
    interval: 1m
    input_series:
      - {series: 'tallyfold_disk_free_bytes{job="shop", instance="full"}', values: 900x40}
      - {series: 'tallyfold_disk_reserve_bytes{job="shop", instance="full"}', values: 500x40}
      - {series: 'tallyfold_store_bytes{job="shop", instance="full"}', values: 100x40}
      - {series: 'tallyfold_disk_free_bytes{job="shop", instance="filling"}', values: 8272-2x40}
      - {series: 'tallyfold_disk_reserve_bytes{job="shop", instance="filling"}', values: 3000x40}
      - {series: 'tallyfold_store_bytes{job="shop", instance="filling"}', values: 9000+2x40}
    alert_rule_test:
      - alertname: TallyfoldDiskLow
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: shop, instance: full, severity: warning}
            exp_annotations:
              summary: "shop: full has 900B of disk left."
              runbook: docs/runbook.md#tallyfolddisklow
          - exp_labels: {job: shop, instance: filling, severity: warning}
            exp_annotations:
              summary: "shop: filling has 8kiB of disk left."
              runbook: docs/runbook.md#tallyfolddisklow

  - name: disks with room
    interval: 1m
    input_series:
      - {series: 'tallyfold_disk_free_bytes{job="steady"}', values: 2000x40}
      - {series: 'tallyfold_disk_reserve_bytes{job="steady"}', values: 500x40}
      - {series: 'tallyfold_store_bytes{job="steady"}', values: 9000x40}
      - {series: 'tallyfold_disk_free_bytes{job="importing"}', values: 90000-100x40}
      - {series: 'tallyfold_disk_reserve_bytes{job="importing"}', values: 500x40}
      - {series: 'tallyfold_store_bytes{job="importing"}', values: 0+100x40}
    alert_rule_test:
      - {alertname: TallyfoldDiskLow, eval_time: 40m, exp_alerts: []}

  - name: ingest pauses, then resumes
    interval: 1m
    input_series:
      - {series: 'tallyfold_ingest_paused{job="shop", instance="a"}', values: 1x3 0x5}
    alert_rule_test:
      - alertname: TallyfoldIngestPaused
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: shop, instance: a, severity: critical}
            exp_annotations:
              summary: "shop: a is down to its disk reserve and takes no events."
              runbook: docs/runbook.md#tallyfoldingestpaused
      - {alertname: TallyfoldIngestPaused, eval_time: 8m, exp_alerts: []}
