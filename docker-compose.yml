# Needs POSTGRES_PASSWORD, GOINGRATE_API_KEY and GOINGRATE_ADMIN_KEY in .env: see docs/deploying.md.
name: goingrate

x-database: &database
  GOINGRATE_DATABASE_URL: postgresql://goingrate@postgres/goingrate
  PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env}

x-goingrate: &goingrate
  build: .
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment: *database
  depends_on:
    migrate:
      condition: service_completed_successfully

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: goingrate
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP: while it creates the database, the server answers on its socket only.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=goingrate]
      interval: 3s
      retries: 20

  migrate:
    <<: *goingrate
    command: [migrate]
    healthcheck:
      disable: true
    depends_on:
      postgres:
        condition: service_healthy

  api:
    <<: *goingrate
    command: [serve, --host, 0.0.0.0, --workers, "${WORKERS:-2}"]
    restart: unless-stopped
    stop_grace_period: 30s
    environment:
      <<: *database
      GOINGRATE_API_KEY: ${GOINGRATE_API_KEY:?set it in .env}
      GOINGRATE_ADMIN_KEY: ${GOINGRATE_ADMIN_KEY:?set it in .env}
    ports:
      - ${PUBLISH:-127.0.0.1:8000}:8000

  retrain:
    <<: *goingrate
    entrypoint: [sh, -c]
    command: ["while true; do goingrate train; sleep ${RETRAIN_EVERY:-24h} || exit; done"]
    restart: unless-stopped
    healthcheck:
      disable: true

volumes:
  postgres:
