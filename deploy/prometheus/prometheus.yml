global:
  scrape_interval: 15s
  evaluation_interval: 30s

rule_files:
  - rules/*.yml

# One job per store, with every node of that store in it. Its name starts with "tallyfold".
scrape_configs:
  - job_name: tallyfold
    static_configs:
      - targets: ["tallyfold:9464"]
    authorization:
      credentials_file: /run/secrets/tallyfold_read_token

# One entry per store. The dashboards expect `source` to be the name of the store's job.
remote_read:
  - name: tallyfold
    url: http://tallyfold:9464/v1/prometheus/read
    required_matchers:
      source: tallyfold
    # Without this, Prometheus asks only for times older than its own data.
    read_recent: true
    filter_external_labels: false
    authorization:
      credentials_file: /run/secrets/tallyfold_read_token
