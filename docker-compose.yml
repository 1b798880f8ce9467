# All of pat. Its three secrets go in .env: see docs/docker.md.
x-environment: &environment
  DATABASE_URL: postgresql://pat:${POSTGRES_PASSWORD:?Put a password of letters and digits in .env}@postgres/pat
  REDIS_URL: redis://:${REDIS_PASSWORD:?Put a password of letters and digits in .env}@redis
  PAT_SECRET_KEY: ${PAT_SECRET_KEY:?Put 50 or more random characters in .env}
  # What .env may say of these is meant for the host.
  PAT_DATA_DIR: /data
  PAT_CACHE_DIR: /cache
  PAT_SANDBOX: docker
  PAT_DATABASE_URL: ""
  PAT_REDIS_URL: ""
  PAT_DOCKER_HOST: ""
  DOCKER_HOST: unix:///var/run/docker.sock

x-pat: &pat
  build:
    context: .
    args:
      PYTHON_IMAGE: ${PYTHON_IMAGE:-python:3.12}
  restart: unless-stopped
  stop_grace_period: 30s
  env_file: .env # for models' keys, and other settings
  environment: *environment
  extra_hosts: ["host.docker.internal:host-gateway"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }

# Sandboxes are containers beside these. A worker starts them through the engine's socket, and
# watches their processes.
x-sandboxes: &sandboxes
  pid: host
  group_add: ["${DOCKER_GID:-0}"]
x-socket: &socket ${DOCKER_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock

x-worker: &worker
  healthcheck:
    test: [CMD, pat, alive]
    interval: 30s
    start_period: 10m # the first start downloads the sandbox's environment

services:
  web:
    <<: *pat
    environment:
      <<: *environment
      PAT_SANDBOX: workers # it has no socket, so `evaluations` checks problems for it
    ports: ["127.0.0.1:8765:8765"]
    volumes: [web:/data, cache:/cache]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request as r; r.urlopen("http://127.0.0.1:8765/healthz")
      interval: 10s
      start_period: 10m

  agents:
    <<: [*worker, *sandboxes, *pat]
    command: [pat, worker, --role, agents]
    stop_grace_period: 1h # at most: it stops once its workspaces are carried into Postgres
    volumes: [agents:/data, cache:/cache, *socket]

  evaluations:
    <<: [*worker, *sandboxes, *pat]
    command: [pat, worker, --role, evaluations]
    volumes: [evaluations:/data, cache:/cache, *socket]

  reconciler:
    <<: *pat
    command: [pat, reconcile]
    healthcheck:
      test: [CMD, python, /app/manage.py, migrate, --check, --skip-checks]
      interval: 30s
      start_period: 2m

  postgres:
    image: ${POSTGRES_IMAGE:-postgres:18}
    restart: unless-stopped
    environment:
      POSTGRES_USER: pat
      POSTGRES_DB: pat
      PGDATA: /var/lib/postgresql/pat # in the volume, whatever the image's version
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: [postgres:/var/lib/postgresql]
    healthcheck:
      # Over TCP: while it sets itself up, it answers on its socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, pat]
      interval: 5s
      start_period: 1m

  redis:
    image: ${REDIS_IMAGE:-redis:8}
    restart: unless-stopped
    # Nothing in Redis needs to outlive it.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?}
    healthcheck:
      test: [CMD-SHELL, '[ "$$(redis-cli ping)" = PONG ]']
      interval: 5s

volumes:
  postgres:
  web:
  agents:
  evaluations:
  cache:
