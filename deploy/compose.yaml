# Kafka, Tallyfold, Prometheus and Grafana on one machine, reachable from that machine only.
# Secrets come from deploy/.env; docs/deployment.md says how to make it.
name: tallyfold

x-tallyfold: &tallyfold
  image: tallyfold:local
  pull_policy: build
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    topics: {condition: service_completed_successfully}

services:
  kafka:
    image: &kafka apache/kafka:4.4.0
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: STACK
      KAFKA_LISTENERS: STACK://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: STACK://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: STACK:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 15s
      timeout: 15s
      start_period: 1m

  topics:
    image: *kafka
    command:
      - sh
      - -ec
      - |
        for topic in activity visits; do
          /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092 \
            --create --if-not-exists --topic "$$topic" --partitions 4
        done
    depends_on:
      kafka: {condition: service_healthy}

  tallyfold:
    <<: *tallyfold
    restart: unless-stopped
    command: [serve, --config, /etc/tallyfold/tallyfold.toml]
    ports: ["127.0.0.1:9464:9464"]
    environment:
      TALLYFOLD_AUTH__READ_TOKEN: ${TALLYFOLD_AUTH__READ_TOKEN:?make deploy/.env with deploy/new-tokens}
      TALLYFOLD_AUTH__WRITE_TOKEN: ${TALLYFOLD_AUTH__WRITE_TOKEN:?make deploy/.env with deploy/new-tokens}
      TALLYFOLD_AUTH__ADMIN_TOKEN: ${TALLYFOLD_AUTH__ADMIN_TOKEN:?make deploy/.env with deploy/new-tokens}
    volumes:
      - ./tallyfold.toml:/etc/tallyfold/tallyfold.toml:ro
      - tallyfold:/var/lib/tallyfold
    stop_grace_period: 1m

  simulate:
    <<: *tallyfold
    image: tallyfold:simulate
    profiles: [simulate]
    command: [simulate, --config, /etc/tallyfold/tallyfold.toml, --days, "90", --live]
    volumes: ["./tallyfold.toml:/etc/tallyfold/tallyfold.toml:ro"]

  prometheus:
    image: prom/prometheus:v3.15.0
    restart: unless-stopped
    # Not published: it holds the read token and asks for none, even of another site's page. Grafana is the way in.
    expose: ["9090"]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    secrets:
      # Compose makes root the owner, and Prometheus does not run as root.
      - {source: tallyfold_read_token, mode: 0444}

  grafana:
    image: grafana/grafana:13.2.3
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?make deploy/.env with deploy/new-tokens GRAFANA_PASSWORD}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/overview.json
    volumes:
      - ./grafana/datasources:/etc/grafana/provisioning/datasources:ro
      - ./grafana/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ../dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana

secrets:
  tallyfold_read_token:
    environment: TALLYFOLD_AUTH__READ_TOKEN

volumes:
  kafka:
  tallyfold:
  prometheus:
  grafana:
