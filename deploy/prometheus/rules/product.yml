# Each alert needs figures that are up to date, and at least 200 people or payments to expect: below that,
# chance alone moves a count by as much as these thresholds.
groups:
  - name: tallyfold-product
    rules:
      - alert: TallyfoldDauDrop
        expr: |
          job:tallyfold_dau:today / (job:tallyfold_dau:week_ago >= 200) < 0.7
          and on (job) job:tallyfold_up_to_date:info
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }}: today's active users are {{ $value | humanizePercentage }} of last week's at this time."
          runbook: docs/runbook.md#tallyfolddaudrop

      - alert: TallyfoldHauDrop
        expr: |
          job_of:tallyfold_hourly:last{of="user"} / (job_of:tallyfold_hourly:week_ago_min >= 200) < 0.5
          and on (job) job:tallyfold_up_to_date:info
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }}: the last hour's active users were {{ $value | humanizePercentage }} of last week's."
          runbook: docs/runbook.md#tallyfoldhaudrop

      # The wait outlasts the hour after a clock change in which "nine days ago" is another weekday.
      - alert: TallyfoldRetentionDrop
        expr: |
          max by (job) (tallyfold_retention_ratio{period="day", age="1"}) / job:tallyfold_day1_retention:week_ago < 0.7
          and on (job) (job:tallyfold_day1_retention:week_ago * job:tallyfold_day1_cohort:week_ago >= 200)
          and on (job) (
            job:tallyfold_day1_retention:week_ago
            * max by (job) (tallyfold_retention_cohort_users{period="day", age="1"}) >= 200
          )
          and on (job) job:tallyfold_up_to_date:info
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }}: day-1 retention is {{ $value | humanizePercentage }} of what it was a week earlier."
          runbook: docs/runbook.md#tallyfoldretentiondrop

      - alert: TallyfoldVisitorsAnomaly
        expr: |
          (
            job_of:tallyfold_hourly:last{of="visitor"} / (job_of:tallyfold_hourly:week_ago_min >= 200) < 0.5
            or
            job_of:tallyfold_hourly:last{of="visitor"} / (job_of:tallyfold_hourly:week_ago_max >= 200) > 3
          )
          and on (job) job:tallyfold_up_to_date:info
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }}: the last hour's unique visitors were {{ $value | humanizePercentage }} of last week's."
          runbook: docs/runbook.md#tallyfoldvisitorsanomaly

      # Both windows need enough people: the latest day to expect at the last step, and the baseline to have had there.
      - alert: TallyfoldConversionDrop
        expr: |
          max by (job, funnel) (tallyfold_funnel_conversion_ratio{window="latest"})
          / max by (job, funnel) (tallyfold_funnel_conversion_ratio{window="baseline"}) < 0.7
          and on (job, funnel) (
            min by (job, funnel) (tallyfold_funnel_people{step="1", window=~"latest|baseline"})
            * max by (job, funnel) (tallyfold_funnel_conversion_ratio{window="baseline"}) >= 200
          )
          and on (job) job:tallyfold_up_to_date:info
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }}: conversion in {{ $labels.funnel }} is {{ $value | humanizePercentage }} of the 7 days before."
          runbook: docs/runbook.md#tallyfoldconversiondrop

      # The baseline is a mean over all weekdays, so a day that was about as low a week earlier is no news.
      - alert: TallyfoldRevenueDrop
        expr: |
          max by (job, currency) (tallyfold_revenue{period="day", window="previous"})
          / (max by (job, currency) (tallyfold_revenue{period="day", window="baseline"}) > 0) < 0.5
          and on (job, currency) (tallyfold_payments{period="day", window="baseline"} >= 200)
          and on (job) job:tallyfold_up_to_date:info
          unless on (job, currency) (
            max by (job, currency) (tallyfold_revenue{period="day", window="previous"})
            >= 0.7 * job_currency:tallyfold_revenue:week_ago
          )
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }}: yesterday's revenue in {{ $labels.currency }} was {{ $value | humanizePercentage }} of the daily mean before it."
          runbook: docs/runbook.md#tallyfoldrevenuedrop
