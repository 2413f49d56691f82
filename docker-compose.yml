x-tailgauge: &tailgauge
  build: .
  init: true
  environment:
    TAILGAUGE_DATABASE_URL: ${TAILGAUGE_DATABASE_URL:-postgresql://tailgauge@postgres:5432/tailgauge}
    TAILGAUGE_REDIS_URL: ${TAILGAUGE_REDIS_URL:-redis://redis:6379/0}
    PGPASSWORD: ${POSTGRES_PASSWORD:?run make up}
  env_file: .env
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}
  restart: unless-stopped

services:
  api:
    <<: *tailgauge
    command: [serve, --host, 0.0.0.0, --port, "8000"]
    ports: ["${TAILGAUGE_PUBLISH:-127.0.0.1:8000}:8000"]
    healthcheck:
      # Never through a proxy that the environment names.
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:8000/readyz', trust_env=False).raise_for_status()"]
      interval: 5s
      # On another kind of processor than the image was built on, the kernels are compiled again.
      start_period: 5m

  worker:
    <<: *tailgauge
    command: [worker]
    # Requests come first.
    cpu_shares: 128
    healthcheck:
      test: [CMD-SHELL, 'find "$$TAILGAUGE_DATA_DIR/worker.alive" -mmin -1 | grep -q .']
      interval: 5s
      start_period: 1m

  migrate:
    <<: *tailgauge
    command: [migrate]
    depends_on:
      postgres: {condition: service_healthy}
    restart: "no"

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: tailgauge
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run make up}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -p, "5432", -U, tailgauge]
      interval: 2s
      retries: 30
    restart: unless-stopped

  redis:
    image: redis:7
    # It holds only wake-ups, so nothing is saved.
    command: [redis-server, --save, ""]
    healthcheck:
      test: [CMD, redis-cli, -p, "6379", ping]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  postgres:
