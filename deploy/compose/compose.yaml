# Three nodes on PostgreSQL, behind Caddy. `docker compose config` accepts this file, but we have not run it.
# docs/scaling.md has the steps.
name: waybill

x-node: &node
  build: ../..
  init: true
  restart: unless-stopped
  # Longer than limits.drain, so that running tasks can finish.
  stop_grace_period: 30s
  env_file: .env
  environment:
    PGPASSWORD: ${DB_PASSWORD:?Put DB_PASSWORD in .env}
    WAYBILL_SIGNING_KEY: ${WAYBILL_SIGNING_KEY:?Run waybill keys new >> .env}
    WAYBILL_VAULT_KEY: ${WAYBILL_VAULT_KEY:?Run waybill keys new >> .env}
    ADMIN_KEY: ${ADMIN_KEY:?Put ADMIN_KEY in .env}
  volumes:
    - ./waybill.yaml:/etc/waybill/waybill.yaml:ro
  depends_on:
    database: { condition: service_healthy }

services:
  node-1: *node
  node-2: *node
  node-3: *node

  balancer:
    image: caddy:2
    restart: unless-stopped
    # It speaks plain HTTP, so it is open to this machine alone. Put your TLS in front of it.
    ports: ["127.0.0.1:8787:8787"]
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
    depends_on: [node-1, node-2, node-3]

  database:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: waybill
      POSTGRES_PASSWORD: ${DB_PASSWORD:?Put DB_PASSWORD in .env}
    healthcheck:
      # While it makes the database, the image runs a server that listens only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=waybill]
      interval: 2s
      retries: 30
    volumes:
      - database:/var/lib/postgresql/data

volumes:
  database:
