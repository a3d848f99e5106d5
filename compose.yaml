# Tender on three NATS nodes. See docs/deployment.md.
#
#   export TENDER_NATS_TOKEN=$(openssl rand -hex 24) NATS_ROUTE_PASSWORD=$(openssl rand -hex 24)
#   docker compose up --build --detach --scale deployer=3
name: tender

x-nats: &nats
  image: nats:2.15.3-alpine
  command: [nats-server, --config, /etc/nats/nats.conf]
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  healthcheck:
    test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz?js-server-only=true"]
    interval: 5s
    start_period: 1m

# Without the inner quotes, NATS would read a secret that starts with a digit as a number.
x-nats-environment: &nats-environment
  NATS_TOKEN: '"${TENDER_NATS_TOKEN:?set it to a long random text of letters and digits}"'
  NATS_ROUTE_PASSWORD: '"${NATS_ROUTE_PASSWORD:?set it to a long random text of letters and digits}"'
  NATS_STORE_KEY: '"${NATS_STORE_KEY:-}"'
  NATS_ROUTES: >-
    ["nats://route:${NATS_ROUTE_PASSWORD}@nats-1:6222",
    "nats://route:${NATS_ROUTE_PASSWORD}@nats-2:6222",
    "nats://route:${NATS_ROUTE_PASSWORD}@nats-3:6222"]

x-nats-configuration:
- &nats-configuration ./deploy/nats/nats.conf:/etc/nats/nats.conf:ro
- &nats-tls ./deploy/nats/tls.conf:/etc/nats/tls.conf:ro
- &nats-guests ./deploy/nats/guests.conf:/etc/nats/guests.conf:ro

x-tender: &tender
  build: {context: ., dockerfile: deploy/Dockerfile}
  restart: unless-stopped
  read_only: true
  tmpfs: ["/tmp:mode=1777"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment:
    TENDER_NATS: nats://nats-1:4222,nats://nats-2:4222,nats://nats-3:4222
    TENDER_NATS_TOKEN: ${TENDER_NATS_TOKEN}
    OTEL_EXPORTER_OTLP_ENDPOINT: http://traces:4318
  depends_on:
    nats-1: {condition: service_healthy}
    nats-2: {condition: service_healthy}
    nats-3: {condition: service_healthy}

services:
  nats-1:
    <<: *nats
    environment: {<<: *nats-environment, NATS_NAME: nats-1}
    volumes: [*nats-configuration, *nats-tls, *nats-guests, "nats-1:/data"]
    ports: ["127.0.0.1:4222:4222"]
  nats-2:
    <<: *nats
    environment: {<<: *nats-environment, NATS_NAME: nats-2}
    volumes: [*nats-configuration, *nats-tls, *nats-guests, "nats-2:/data"]
    ports: ["127.0.0.1:4223:4222"]
  nats-3:
    <<: *nats
    environment: {<<: *nats-environment, NATS_NAME: nats-3}
    volumes: [*nats-configuration, *nats-tls, *nats-guests, "nats-3:/data"]
    ports: ["127.0.0.1:4224:4222"]

  planner:
    <<: *tender
    command: [run, planner, --http, "0.0.0.0:8080"]
    scale: 2
  deployer:
    <<: *tender
    command: [run, deployer, --http, "0.0.0.0:8080"]
    scale: 2
    # Longer than --shutdown-grace, in which a worker finishes what it has begun.
    stop_grace_period: 45s
  status:
    <<: *tender
    command: [run, status, --http, "0.0.0.0:8080", --dashboard-url, "${TENDER_DASHBOARD_URL:-http://127.0.0.1:8080}"]
    scale: 2
  # With no Kubernetes to run workers on, a sharder only retires dead ones.
  sharder:
    <<: *tender
    command: [run, sharder, --http, "0.0.0.0:8080"]
    scale: 2
  gateway:
    <<: *tender
    # The port is published on loopback only.
    command: [run, gateway, --http, "0.0.0.0:8080", --allow-plaintext]
    ports: ["127.0.0.1:8080:8080"]

  # The trace viewer is on port 16686, and the CLI sends its spans to 4318. It keeps them in memory, and starts empty when that is full.
  traces:
    image: jaegertracing/jaeger:2.10.0
    restart: unless-stopped
    mem_limit: 1g
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    ports: ["127.0.0.1:16686:16686", "127.0.0.1:4318:4318"]

volumes:
  nats-1:
  nats-2:
  nats-3:
