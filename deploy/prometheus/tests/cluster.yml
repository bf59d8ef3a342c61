# In a quiet case, each job is one reason to stay quiet.
rule_files: [../rules/cluster.yml]
evaluation_interval: 1m

tests:
  - name: a shard has no owner
    interval: 1m
    input_series:
      - {series: 'tallyfold_cluster_shards{job="shop", instance="a"}', values: 4x10}
      - {series: 'tallyfold_cluster_shards{job="shop", instance="b"}', values: 4x10}
      - {series: 'tallyfold_known_users{job="shop", instance="a"}', values: 70 stale}
      - {series: 'tallyfold_known_users{job="shop", instance="b"}', values: 70 stale}
    alert_rule_test:
      - alertname: TallyfoldShardMissing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: shop, severity: critical}
            exp_annotations:
              summary: "shop: a shard is missing, and questions fail on 2 of the nodes."
              runbook: docs/runbook.md#tallyfoldshardmissing

  - name: no shard is missing for long
    interval: 1m
    input_series:
      - {series: 'tallyfold_cluster_shards{job="one-node-scraped", instance="a"}', values: 4x10}
      - {series: 'tallyfold_shard_serving{job="one-node-scraped", instance="a", shard="0"}', values: 1x10}
      - {series: 'tallyfold_known_users{job="one-node-scraped", instance="a"}', values: 70x10}
      - {series: 'tallyfold_cluster_shards{job="rebalancing", instance="a"}', values: 4x10}
      - {series: 'tallyfold_known_users{job="rebalancing", instance="a"}', values: 70x7 stale}
      - {series: 'tallyfold_known_users{job="one-machine", instance="a"}', values: 70 stale}
    alert_rule_test:
      - {alertname: TallyfoldShardMissing, eval_time: 10m, exp_alerts: []}

  - name: a shard falls behind
    interval: 1m
    input_series:
      - {series: 'tallyfold_shard_lag{job="shop", instance="a", shard="3"}', values: 800x20 5000x20}
    alert_rule_test:
      - {alertname: TallyfoldShardLag, eval_time: 20m, exp_alerts: []}
      - alertname: TallyfoldShardLag
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: shop, shard: "3", severity: warning}
            exp_annotations:
              summary: "shop: shard 3 is 5k shuffle records behind."
              runbook: docs/runbook.md#tallyfoldshardlag

  - name: a handover is not sent
    interval: 1m
    input_series:
      - {series: 'tallyfold_handover_age_seconds{job="shop", instance="a"}', values: 0+60x10}
      - {series: 'tallyfold_handover_age_seconds{job="shop", instance="b"}', values: 0+60x10}
    alert_rule_test:
      - alertname: TallyfoldHandoverLate
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: shop, severity: warning}
            exp_annotations:
              summary: "shop: a handover between shards has waited 10m 0s, so counts of people may be too low."
              runbook: docs/runbook.md#tallyfoldhandoverlate

  - name: no handover is late for long
    interval: 1m
    input_series:
      - {series: 'tallyfold_handover_age_seconds{job="busy", instance="a"}', values: 2x10}
      - {series: 'tallyfold_handover_age_seconds{job="rebalancing", instance="a"}', values: 0x7 30 90 150}
      - {series: 'tallyfold_handover_age_seconds{job="one-machine", instance="a"}', values: 0x10}
    alert_rule_test:
      - {alertname: TallyfoldHandoverLate, eval_time: 10m, exp_alerts: []}

  - name: of an hour's retention, one checkpoint uses up a quarter and another was never written
    interval: 1m
    input_series:
      - {series: 'tallyfold_shuffle_retention_seconds{job="shop", instance="a"}', values: 3600x40}
      - {series: 'tallyfold_shuffle_retention_seconds{job="shop", instance="b"}', values: 3600x40}
      - {series: 'tallyfold_shard_serving{job="shop", instance="a", shard="0"}', values: 1x40}
      - {series: 'tallyfold_shard_serving{job="shop", instance="b", shard="1"}', values: 1x40}
      - {series: 'tallyfold_checkpoint_timestamp_seconds{job="shop", instance="a", shard="0"}', values: 0x40}
    alert_rule_test:
      - alertname: TallyfoldCheckpointOld
        eval_time: 35m
        exp_alerts:
          - exp_labels: {job: shop, shard: "0", severity: critical}
            exp_annotations:
              summary: "shop: shard 0 has no checkpoint from the last quarter of the shuffle log's retention."
              runbook: docs/runbook.md#tallyfoldcheckpointold
          - exp_labels: {job: shop, shard: "1", severity: critical}
            exp_annotations:
              summary: "shop: shard 1 has no checkpoint from the last quarter of the shuffle log's retention."
              runbook: docs/runbook.md#tallyfoldcheckpointold

  - name: a checkpoint grows old where the retention is not known
    interval: 1m
    input_series:
      - {series: 'tallyfold_shard_serving{job="shop", instance="a", shard="0"}', values: 1x40}
      - {series: 'tallyfold_checkpoint_timestamp_seconds{job="shop", instance="a", shard="0"}', values: 0x40}
      - {series: 'tallyfold_shard_serving{job="shop", instance="a", shard="1"}', values: 1x40}
      - {series: 'tallyfold_checkpoint_timestamp_seconds{job="shop", instance="a", shard="1"}', values: 0+60x40}
    alert_rule_test:
      - {alertname: TallyfoldCheckpointOld, eval_time: 25m, exp_alerts: []}
      - alertname: TallyfoldCheckpointOld
        eval_time: 35m
        exp_alerts:
          - exp_labels: {job: shop, shard: "0", severity: critical}
            exp_annotations:
              summary: "shop: shard 0 has no checkpoint from the last quarter of the shuffle log's retention."
              runbook: docs/runbook.md#tallyfoldcheckpointold

  - name: checkpoints that can be replayed from
    interval: 1m
    input_series:
      - {series: 'tallyfold_shuffle_retention_seconds{job="moved", instance="a"}', values: 3600x40}
      - {series: 'tallyfold_shard_serving{job="moved", instance="b", shard="0"}', values: 1x40}
      - {series: 'tallyfold_checkpoint_timestamp_seconds{job="moved", instance="a", shard="0"}', values: 0x40}
      - {series: 'tallyfold_checkpoint_timestamp_seconds{job="moved", instance="b", shard="0"}', values: 0+60x40}
      - {series: 'tallyfold_shuffle_retention_seconds{job="kept-for-ever", instance="a"}', values: Inf+0x40}
      - {series: 'tallyfold_shard_serving{job="kept-for-ever", instance="a", shard="0"}', values: 1x40}
      - {series: 'tallyfold_checkpoint_timestamp_seconds{job="kept-for-ever", instance="a", shard="0"}', values: 0x40}
    alert_rule_test:
      - {alertname: TallyfoldCheckpointOld, eval_time: 40m, exp_alerts: []}
