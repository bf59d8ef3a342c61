# In a quiet case, each job is one reason to stay quiet.
rule_files: [../rules/product.yml]
evaluation_interval: 5m

tests:
  - name: DAU is half of last week's
    interval: 5m
    input_series:
      - {series: 'job:tallyfold_dau:today{job="shop"}', values: 500x9}
      - {series: 'job:tallyfold_dau:week_ago{job="shop"}', values: 1000x9}
      - {series: 'job:tallyfold_up_to_date:info{job="shop"}', values: 1x9}
    alert_rule_test:
      - alertname: TallyfoldDauDrop
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: shop, severity: warning}
            exp_annotations:
              summary: "shop: today's active users are 50% of last week's at this time."
              runbook: docs/runbook.md#tallyfolddaudrop

  - name: DAU gives no cause for alarm
    interval: 5m
    input_series:
      - {series: 'job:tallyfold_dau:today{job="slight"}', values: 750x9}
      - {series: 'job:tallyfold_dau:week_ago{job="slight"}', values: 1000x9}
      - {series: 'job:tallyfold_up_to_date:info{job="slight"}', values: 1x9}
      - {series: 'job:tallyfold_dau:today{job="tiny"}', values: 10x9}
      - {series: 'job:tallyfold_dau:week_ago{job="tiny"}', values: 150x9}
      - {series: 'job:tallyfold_up_to_date:info{job="tiny"}', values: 1x9}
      - {series: 'job:tallyfold_dau:today{job="behind"}', values: 500x9}
      - {series: 'job:tallyfold_dau:week_ago{job="behind"}', values: 1000x9}
    alert_rule_test:
      - {alertname: TallyfoldDauDrop, eval_time: 45m, exp_alerts: []}

  - name: the last hour had few users
    interval: 5m
    input_series:
      - {series: 'job_of:tallyfold_hourly:last{job="shop", of="user"}', values: 100x9}
      - {series: 'job_of:tallyfold_hourly:week_ago_min{job="shop", of="user"}', values: 400x9}
      - {series: 'job:tallyfold_up_to_date:info{job="shop"}', values: 1x9}
    alert_rule_test:
      - alertname: TallyfoldHauDrop
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: shop, of: user, severity: warning}
            exp_annotations:
              summary: "shop: the last hour's active users were 25% of last week's."
              runbook: docs/runbook.md#tallyfoldhaudrop
      - {alertname: TallyfoldVisitorsAnomaly, eval_time: 45m, exp_alerts: []}

  - name: the last hour's users give no cause for alarm
    interval: 5m
    input_series:
      - {series: 'job_of:tallyfold_hourly:last{job="slight", of="user"}', values: 220x9}
      - {series: 'job_of:tallyfold_hourly:week_ago_min{job="slight", of="user"}', values: 400x9}
      - {series: 'job:tallyfold_up_to_date:info{job="slight"}', values: 1x9}
      - {series: 'job_of:tallyfold_hourly:last{job="tiny", of="user"}', values: 10x9}
      - {series: 'job_of:tallyfold_hourly:week_ago_min{job="tiny", of="user"}', values: 150x9}
      - {series: 'job:tallyfold_up_to_date:info{job="tiny"}', values: 1x9}
      - {series: 'job_of:tallyfold_hourly:last{job="behind", of="user"}', values: 100x9}
      - {series: 'job_of:tallyfold_hourly:week_ago_min{job="behind", of="user"}', values: 400x9}
    alert_rule_test:
      - {alertname: TallyfoldHauDrop, eval_time: 45m, exp_alerts: []}

  - name: day-1 retention halves, as two nodes both report
    interval: 5m
    input_series:
      - {series: 'tallyfold_retention_ratio{job="shop", instance="a", period="day", age="1"}', values: 0.2x30}
      - {series: 'tallyfold_retention_ratio{job="shop", instance="b", period="day", age="1"}', values: 0.2x30}
      - {series: 'tallyfold_retention_cohort_users{job="shop", instance="a", period="day", age="1"}', values: 900x30}
      - {series: 'tallyfold_retention_cohort_users{job="shop", instance="b", period="day", age="1"}', values: 900x30}
      - {series: 'job:tallyfold_day1_retention:week_ago{job="shop"}', values: 0.4x30}
      - {series: 'job:tallyfold_day1_cohort:week_ago{job="shop"}', values: 1000x30}
      - {series: 'job:tallyfold_up_to_date:info{job="shop"}', values: 1x30}
    alert_rule_test:
      - alertname: TallyfoldRetentionDrop
        eval_time: 2h
        exp_alerts:
          - exp_labels: {job: shop, severity: warning}
            exp_annotations:
              summary: "shop: day-1 retention is 50% of what it was a week earlier."
              runbook: docs/runbook.md#tallyfoldretentiondrop

  - name: retention gives no cause for alarm
    interval: 5m
    input_series:
      - {series: 'tallyfold_retention_ratio{job="slight", period="day", age="1"}', values: 0.3x30}
      - {series: 'tallyfold_retention_cohort_users{job="slight", period="day", age="1"}', values: 900x30}
      - {series: 'job:tallyfold_day1_retention:week_ago{job="slight"}', values: 0.4x30}
      - {series: 'job:tallyfold_day1_cohort:week_ago{job="slight"}', values: 1000x30}
      - {series: 'job:tallyfold_up_to_date:info{job="slight"}', values: 1x30}
      - {series: 'tallyfold_retention_ratio{job="tiny-now", period="day", age="1"}', values: 0.2x30}
      - {series: 'tallyfold_retention_cohort_users{job="tiny-now", period="day", age="1"}', values: 400x30}
      - {series: 'job:tallyfold_day1_retention:week_ago{job="tiny-now"}', values: 0.4x30}
      - {series: 'job:tallyfold_day1_cohort:week_ago{job="tiny-now"}', values: 1000x30}
      - {series: 'job:tallyfold_up_to_date:info{job="tiny-now"}', values: 1x30}
      - {series: 'tallyfold_retention_ratio{job="tiny-then", period="day", age="1"}', values: 0.2x30}
      - {series: 'tallyfold_retention_cohort_users{job="tiny-then", period="day", age="1"}', values: 900x30}
      - {series: 'job:tallyfold_day1_retention:week_ago{job="tiny-then"}', values: 1x30}
      - {series: 'job:tallyfold_day1_cohort:week_ago{job="tiny-then"}', values: 3x30}
      - {series: 'job:tallyfold_up_to_date:info{job="tiny-then"}', values: 1x30}
      - {series: 'tallyfold_retention_ratio{job="behind", period="day", age="1"}', values: 0.2x30}
      - {series: 'tallyfold_retention_cohort_users{job="behind", period="day", age="1"}', values: 900x30}
      - {series: 'job:tallyfold_day1_retention:week_ago{job="behind"}', values: 0.4x30}
      - {series: 'job:tallyfold_day1_cohort:week_ago{job="behind"}', values: 1000x30}
    alert_rule_test:
      - {alertname: TallyfoldRetentionDrop, eval_time: 2h30m, exp_alerts: []}

  - name: visitors fall in one store and surge in another
    interval: 5m
    input_series:
      - {series: 'job_of:tallyfold_hourly:last{job="shop", of="visitor"}', values: 100x9}
      - {series: 'job_of:tallyfold_hourly:week_ago_min{job="shop", of="visitor"}', values: 400x9}
      - {series: 'job_of:tallyfold_hourly:week_ago_max{job="shop", of="visitor"}', values: 500x9}
      - {series: 'job:tallyfold_up_to_date:info{job="shop"}', values: 1x9}
      - {series: 'job_of:tallyfold_hourly:last{job="blog", of="visitor"}', values: 2000x9}
      - {series: 'job_of:tallyfold_hourly:week_ago_min{job="blog", of="visitor"}', values: 400x9}
      - {series: 'job_of:tallyfold_hourly:week_ago_max{job="blog", of="visitor"}', values: 500x9}
      - {series: 'job:tallyfold_up_to_date:info{job="blog"}', values: 1x9}
    alert_rule_test:
      - alertname: TallyfoldVisitorsAnomaly
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: shop, of: visitor, severity: warning}
            exp_annotations:
              summary: "shop: the last hour's unique visitors were 25% of last week's."
              runbook: docs/runbook.md#tallyfoldvisitorsanomaly
          - exp_labels: {job: blog, of: visitor, severity: warning}
            exp_annotations:
              summary: "blog: the last hour's unique visitors were 400% of last week's."
              runbook: docs/runbook.md#tallyfoldvisitorsanomaly

  - name: visitors give no cause for alarm
    interval: 5m
    input_series:
      - {series: 'job_of:tallyfold_hourly:last{job="slight", of="visitor"}', values: 1400x9}
      - {series: 'job_of:tallyfold_hourly:week_ago_min{job="slight", of="visitor"}', values: 400x9}
      - {series: 'job_of:tallyfold_hourly:week_ago_max{job="slight", of="visitor"}', values: 500x9}
      - {series: 'job:tallyfold_up_to_date:info{job="slight"}', values: 1x9}
      - {series: 'job_of:tallyfold_hourly:last{job="tiny", of="visitor"}', values: 1 1 1 1 1 900 900 900 900 900}
      - {series: 'job_of:tallyfold_hourly:week_ago_min{job="tiny", of="visitor"}', values: 20x9}
      - {series: 'job_of:tallyfold_hourly:week_ago_max{job="tiny", of="visitor"}', values: 30x9}
      - {series: 'job:tallyfold_up_to_date:info{job="tiny"}', values: 1x9}
      - {series: 'job_of:tallyfold_hourly:last{job="behind", of="visitor"}', values: 100x9}
      - {series: 'job_of:tallyfold_hourly:week_ago_min{job="behind", of="visitor"}', values: 400x9}
      - {series: 'job_of:tallyfold_hourly:week_ago_max{job="behind", of="visitor"}', values: 500x9}
    alert_rule_test:
      - {alertname: TallyfoldVisitorsAnomaly, eval_time: 20m, exp_alerts: []}
      - {alertname: TallyfoldVisitorsAnomaly, eval_time: 45m, exp_alerts: []}

  - name: one of two funnels converts half as well, as two nodes both report
    interval: 5m
    input_series:
      - {series: 'tallyfold_funnel_conversion_ratio{job="shop", instance="a", funnel="checkout", window="latest"}', values: 0.2x15}
      - {series: 'tallyfold_funnel_conversion_ratio{job="shop", instance="a", funnel="checkout", window="baseline"}', values: 0.4x15}
      - {series: 'tallyfold_funnel_people{job="shop", instance="a", funnel="checkout", step="1", window="latest"}', values: 1000x15}
      - {series: 'tallyfold_funnel_people{job="shop", instance="a", funnel="checkout", step="1", window="baseline"}', values: 7000x15}
      - {series: 'tallyfold_funnel_conversion_ratio{job="shop", instance="b", funnel="checkout", window="latest"}', values: 0.2x15}
      - {series: 'tallyfold_funnel_conversion_ratio{job="shop", instance="b", funnel="checkout", window="baseline"}', values: 0.4x15}
      - {series: 'tallyfold_funnel_people{job="shop", instance="b", funnel="checkout", step="1", window="latest"}', values: 1000x15}
      - {series: 'tallyfold_funnel_people{job="shop", instance="b", funnel="checkout", step="1", window="baseline"}', values: 7000x15}
      - {series: 'tallyfold_funnel_conversion_ratio{job="shop", instance="a", funnel="signup", window="latest"}', values: 0.4x15}
      - {series: 'tallyfold_funnel_conversion_ratio{job="shop", instance="a", funnel="signup", window="baseline"}', values: 0.4x15}
      - {series: 'tallyfold_funnel_people{job="shop", instance="a", funnel="signup", step="1", window="latest"}', values: 1000x15}
      - {series: 'tallyfold_funnel_people{job="shop", instance="a", funnel="signup", step="1", window="baseline"}', values: 7000x15}
      - {series: 'job:tallyfold_up_to_date:info{job="shop"}', values: 1x15}
    alert_rule_test:
      - {alertname: TallyfoldConversionDrop, eval_time: 55m, exp_alerts: []}
      - alertname: TallyfoldConversionDrop
        eval_time: 1h
        exp_alerts:
          - exp_labels: {job: shop, funnel: checkout, severity: warning}
            exp_annotations:
              summary: "shop: conversion in checkout is 50% of the 7 days before."
              runbook: docs/runbook.md#tallyfoldconversiondrop

  - name: conversion gives no cause for alarm
    interval: 5m
    input_series:
      - {series: 'tallyfold_funnel_conversion_ratio{job="slight", funnel="checkout", window="latest"}', values: 0.3x15}
      - {series: 'tallyfold_funnel_conversion_ratio{job="slight", funnel="checkout", window="baseline"}', values: 0.4x15}
      - {series: 'tallyfold_funnel_people{job="slight", funnel="checkout", step="1", window="latest"}', values: 1000x15}
      - {series: 'tallyfold_funnel_people{job="slight", funnel="checkout", step="1", window="baseline"}', values: 7000x15}
      - {series: 'job:tallyfold_up_to_date:info{job="slight"}', values: 1x15}
      - {series: 'tallyfold_funnel_conversion_ratio{job="tiny-now", funnel="checkout", window="latest"}', values: 0.1x15}
      - {series: 'tallyfold_funnel_conversion_ratio{job="tiny-now", funnel="checkout", window="baseline"}', values: 0.4x15}
      - {series: 'tallyfold_funnel_people{job="tiny-now", funnel="checkout", step="1", window="latest"}', values: 400x15}
      - {series: 'tallyfold_funnel_people{job="tiny-now", funnel="checkout", step="1", window="baseline"}', values: 7000x15}
      - {series: 'job:tallyfold_up_to_date:info{job="tiny-now"}', values: 1x15}
      - {series: 'tallyfold_funnel_conversion_ratio{job="tiny-then", funnel="checkout", window="latest"}', values: 0.2x15}
      - {series: 'tallyfold_funnel_conversion_ratio{job="tiny-then", funnel="checkout", window="baseline"}', values: 1x15}
      - {series: 'tallyfold_funnel_people{job="tiny-then", funnel="checkout", step="1", window="latest"}', values: 1000x15}
      - {series: 'tallyfold_funnel_people{job="tiny-then", funnel="checkout", step="1", window="baseline"}', values: 3x15}
      - {series: 'job:tallyfold_up_to_date:info{job="tiny-then"}', values: 1x15}
      - {series: 'tallyfold_funnel_conversion_ratio{job="never", funnel="checkout", window="latest"}', values: 0x15}
      - {series: 'tallyfold_funnel_conversion_ratio{job="never", funnel="checkout", window="baseline"}', values: 0x15}
      - {series: 'tallyfold_funnel_people{job="never", funnel="checkout", step="1", window="latest"}', values: 1000x15}
      - {series: 'tallyfold_funnel_people{job="never", funnel="checkout", step="1", window="baseline"}', values: 7000x15}
      - {series: 'job:tallyfold_up_to_date:info{job="never"}', values: 1x15}
      - {series: 'tallyfold_funnel_conversion_ratio{job="behind", funnel="checkout", window="latest"}', values: 0.2x15}
      - {series: 'tallyfold_funnel_conversion_ratio{job="behind", funnel="checkout", window="baseline"}', values: 0.4x15}
      - {series: 'tallyfold_funnel_people{job="behind", funnel="checkout", step="1", window="latest"}', values: 1000x15}
      - {series: 'tallyfold_funnel_people{job="behind", funnel="checkout", step="1", window="baseline"}', values: 7000x15}
    alert_rule_test:
      - {alertname: TallyfoldConversionDrop, eval_time: 1h15m, exp_alerts: []}

  - name: revenue falls in two of three currencies, of which one has no scrapes from last week
    interval: 5m
    input_series:
      - {series: 'tallyfold_revenue{job="shop", instance="a", currency="USD", period="day", window="previous"}', values: 2000x15}
      - {series: 'tallyfold_revenue{job="shop", instance="a", currency="USD", period="day", window="baseline"}', values: 8000x15}
      - {series: 'tallyfold_payments{job="shop", instance="a", currency="USD", period="day", window="baseline"}', values: 400x15}
      - {series: 'tallyfold_revenue{job="shop", instance="b", currency="USD", period="day", window="previous"}', values: 2000x15}
      - {series: 'tallyfold_revenue{job="shop", instance="b", currency="USD", period="day", window="baseline"}', values: 8000x15}
      - {series: 'tallyfold_payments{job="shop", instance="b", currency="USD", period="day", window="baseline"}', values: 400x15}
      - {series: 'job_currency:tallyfold_revenue:week_ago{job="shop", currency="USD"}', values: 7000x15}
      - {series: 'tallyfold_revenue{job="shop", instance="a", currency="EUR", period="day", window="previous"}', values: 0x15}
      - {series: 'tallyfold_revenue{job="shop", instance="a", currency="EUR", period="day", window="baseline"}', values: 5000x15}
      - {series: 'tallyfold_payments{job="shop", instance="a", currency="EUR", period="day", window="baseline"}', values: 250x15}
      - {series: 'tallyfold_revenue{job="shop", instance="a", currency="GBP", period="day", window="previous"}', values: 5000x15}
      - {series: 'tallyfold_revenue{job="shop", instance="a", currency="GBP", period="day", window="baseline"}', values: 5000x15}
      - {series: 'tallyfold_payments{job="shop", instance="a", currency="GBP", period="day", window="baseline"}', values: 250x15}
      - {series: 'job:tallyfold_up_to_date:info{job="shop"}', values: 1x15}
    alert_rule_test:
      - {alertname: TallyfoldRevenueDrop, eval_time: 55m, exp_alerts: []}
      - alertname: TallyfoldRevenueDrop
        eval_time: 1h
        exp_alerts:
          - exp_labels: {job: shop, currency: USD, severity: warning}
            exp_annotations:
              summary: "shop: yesterday's revenue in USD was 25% of the daily mean before it."
              runbook: docs/runbook.md#tallyfoldrevenuedrop
          - exp_labels: {job: shop, currency: EUR, severity: warning}
            exp_annotations:
              summary: "shop: yesterday's revenue in EUR was 0% of the daily mean before it."
              runbook: docs/runbook.md#tallyfoldrevenuedrop

  - name: revenue gives no cause for alarm
    interval: 5m
    input_series:
      - {series: 'tallyfold_revenue{job="slight", currency="USD", period="day", window="previous"}', values: 4400x15}
      - {series: 'tallyfold_revenue{job="slight", currency="USD", period="day", window="baseline"}', values: 8000x15}
      - {series: 'tallyfold_payments{job="slight", currency="USD", period="day", window="baseline"}', values: 400x15}
      - {series: 'job:tallyfold_up_to_date:info{job="slight"}', values: 1x15}
      - {series: 'tallyfold_revenue{job="tiny", currency="USD", period="day", window="previous"}', values: 0x15}
      - {series: 'tallyfold_revenue{job="tiny", currency="USD", period="day", window="baseline"}', values: 8000x15}
      - {series: 'tallyfold_payments{job="tiny", currency="USD", period="day", window="baseline"}', values: 150x15}
      - {series: 'job:tallyfold_up_to_date:info{job="tiny"}', values: 1x15}
      - {series: 'tallyfold_revenue{job="refunds", currency="USD", period="day", window="previous"}', values: 100x15}
      - {series: 'tallyfold_revenue{job="refunds", currency="USD", period="day", window="baseline"}', values: -500x15}
      - {series: 'tallyfold_payments{job="refunds", currency="USD", period="day", window="baseline"}', values: 400x15}
      - {series: 'job:tallyfold_up_to_date:info{job="refunds"}', values: 1x15}
      - {series: 'tallyfold_revenue{job="weekend", currency="USD", period="day", window="previous"}', values: 2000x15}
      - {series: 'tallyfold_revenue{job="weekend", currency="USD", period="day", window="baseline"}', values: 8000x15}
      - {series: 'tallyfold_payments{job="weekend", currency="USD", period="day", window="baseline"}', values: 400x15}
      - {series: 'job:tallyfold_up_to_date:info{job="weekend"}', values: 1x15}
      - {series: 'job_currency:tallyfold_revenue:week_ago{job="weekend", currency="USD"}', values: 2400x15}
      - {series: 'tallyfold_revenue{job="behind", currency="USD", period="day", window="previous"}', values: 2000x15}
      - {series: 'tallyfold_revenue{job="behind", currency="USD", period="day", window="baseline"}', values: 8000x15}
      - {series: 'tallyfold_payments{job="behind", currency="USD", period="day", window="baseline"}', values: 400x15}
    alert_rule_test:
      - {alertname: TallyfoldRevenueDrop, eval_time: 1h15m, exp_alerts: []}
