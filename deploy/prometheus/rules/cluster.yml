# A single machine has no handovers, and exports none of the other series, so these stay quiet there.
groups:
  - name: tallyfold-cluster
    rules:
      # A node drops its store-wide series when it cannot reach every shard. Counting served shards instead would
      # give a false alarm whenever a healthy node is not scraped.
      - alert: TallyfoldShardMissing
        expr: count by (job) (tallyfold_cluster_shards unless on (job, instance) tallyfold_known_users)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }}: a shard is missing, and questions fail on {{ $value }} of the nodes."
          runbook: docs/runbook.md#tallyfoldshardmissing

      - alert: TallyfoldShardLag
        expr: max by (job, shard) (tallyfold_shard_lag) > 1000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }}: shard {{ $labels.shard }} is {{ $value | humanize }} shuffle records behind."
          runbook: docs/runbook.md#tallyfoldshardlag

      # The age at which answers start to warn.
      - alert: TallyfoldHandoverLate
        expr: max by (job) (tallyfold_handover_age_seconds) > 10
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }}: a handover between shards has waited {{ $value | humanizeDuration }}, so counts of people may be too low."
          runbook: docs/runbook.md#tallyfoldhandoverlate

      # A retention that the nodes may not read is taken as an hour. The second half is a shard with no checkpoint at all.
      - alert: TallyfoldCheckpointOld
        expr: |
          (time() - max by (job, shard) (tallyfold_checkpoint_timestamp_seconds))
            > on (job) group_left () (
              min by (job) (tallyfold_shuffle_retention_seconds)
              or 3600 * group by (job) (tallyfold_checkpoint_timestamp_seconds)
            ) / 4
          or (
            max by (job, shard) (tallyfold_shard_serving) == 1
            unless on (job, shard) tallyfold_checkpoint_timestamp_seconds
          )
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }}: shard {{ $labels.shard }} has no checkpoint from the last quarter of the shuffle log's retention."
          runbook: docs/runbook.md#tallyfoldcheckpointold
