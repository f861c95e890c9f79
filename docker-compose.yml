# docker compose up                                     Redis, a frontend and a CPU worker
# docker compose --profile gpu up --scale worker=0      a GPU worker in its place
# docker compose --profile monitoring up                with Prometheus and Grafana
name: maskstream

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]

x-service: &service
  <<: *confined
  environment:
    MASKSTREAM_REDIS_URL: redis://redis:6379/0
  # Any other MASKSTREAM_ setting can go in this file.
  env_file: [{path: .env, required: false}]
  depends_on:
    redis: {condition: service_healthy}
  stop_grace_period: 60s

x-worker: &worker
  <<: *service
  command: [worker, --host, 0.0.0.0, --metrics-port, "9100"]
  volumes: [models:/cache, /tmp]
  networks:
    # Only the model download needs the way out.
    default: {aliases: [workers]}
    store:
  healthcheck:
    test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:9100/readyz')"]
    interval: 10s
    start_period: 15m

services:
  redis:
    <<: *confined
    image: redis:7.4.2-alpine
    user: redis
    command:
      [redis-server, --port, "6379", --dir, /data, --appendonly, "yes", --save, "",
       --maxmemory, "${REDIS_MAXMEMORY:-3gb}", --maxmemory-policy, noeviction]
    volumes: [sessions:/data]
    networks: [store]
    healthcheck:
      test: [CMD, redis-cli, -e, -p, "6379", ping]
      interval: 2s
      start_period: 2m

  frontend:
    <<: *service
    # Published on loopback alone, unless there are keys.
    extends: {file: docker/ports.yml, service: "frontend${MASKSTREAM_API_KEYS:+-with-keys}"}
    image: maskstream-frontend:0.1.0
    build: {context: ., dockerfile: docker/Dockerfile, target: frontend}
    command: [frontend, --host, 0.0.0.0, --http-port, "8000", --grpc-port, "50051"]
    volumes: [/tmp]
    networks: [default, store]
    healthcheck:
      test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 5s
      start_period: 30s

  worker:
    <<: *worker
    image: maskstream-worker-cpu:0.1.0
    build: {context: ., dockerfile: docker/Dockerfile, target: worker-cpu, args: [TORCH_INDEX_URL]}

  worker-gpu:
    <<: *worker
    profiles: [gpu]
    image: maskstream-worker-cuda:0.1.0
    build: {context: ., dockerfile: docker/Dockerfile, target: worker-cuda}
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

  prometheus:
    <<: *confined
    profiles: [monitoring]
    image: prom/prometheus:v3.5.0
    volumes:
      - ./docker/monitoring/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./deploy/maskstream/files/alerts.yml:/etc/prometheus/alerts.yml:ro
      - metrics:/prometheus
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    <<: *confined
    profiles: [monitoring]
    image: grafana/grafana:12.1.0
    environment:
      # Viewing only: nobody can sign in with the default password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboard.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
    volumes:
      - ./docker/monitoring/datasource.yml:/etc/grafana/provisioning/datasources/prometheus.yml:ro
      - ./deploy/maskstream/files/dashboard.json:/etc/grafana/dashboard.json:ro
      - /var/lib/grafana
      - /tmp
    ports: ["127.0.0.1:3000:3000"]

networks:
  # Redis has no password here, so nothing else may reach it.
  store: {internal: true}

volumes:
  metrics:
  models:
  sessions:
