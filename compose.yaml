# Two replicas and PostgreSQL. They listen on this host's loopback; see docs/operations.md.
x-replica: &replica
  image: ${TOOLGATE_IMAGE:-toolgate:local}
  environment:
    TOOLGATE_DATABASE: postgres://toolgate@database/postgres
    PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    TOOLGATE_PUBLIC_URL: ${TOOLGATE_PUBLIC_URL:-http://127.0.0.1:8484}
  volumes:
    - keys:/data
  depends_on:
    database:
      condition: service_healthy
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 20s

services:
  replica-1:
    <<: *replica
    ports: ["127.0.0.1:${TOOLGATE_PORT_1:-8484}:8484"]

  replica-2:
    <<: *replica
    ports: ["127.0.0.1:${TOOLGATE_PORT_2:-8485}:8484"]

  database:
    image: ${POSTGRES_IMAGE:-postgres:15-alpine}
    environment:
      POSTGRES_USER: toolgate
      POSTGRES_DB: postgres
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=toolgate, --dbname=postgres]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  keys:
  database:
