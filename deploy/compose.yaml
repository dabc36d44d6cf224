# sh deploy/make-secrets.sh deploy/secrets HOST && docker compose -f deploy/compose.yaml up --build
# See docs/how-to/deploy-a-service.md.
name: adr

x-ray-token: &ray-token
  RAY_AUTH_MODE: token
  RAY_AUTH_TOKEN_PATH: /run/secrets/ray.token

x-service: &service
  restart: unless-stopped
  init: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]

services:
  controller:
    <<: *service
    build: {context: .., dockerfile: services/controller/Dockerfile}
    platform: linux/amd64
    command:
      - /config/config.yaml
      - --dir=/data/run
      - --workers=8
      - --listen=0.0.0.0:50051
      - --tls-cert=/run/secrets/server.crt
      - --tls-key=/run/secrets/server.key
      - --tokens=/run/secrets/tokens
      - --metrics=0.0.0.0:9090
      - --log-format=json
    environment:
      <<: *ray-token
      MLFLOW_TRACKING_URI: http://mlflow:5000
    secrets: [server.crt, server.key, tokens, ray.token]
    volumes:
      - ${ADR_CONFIG_FOLDER:-../services/controller}:/config:ro
      - run:/data
    ports: ["50051:50051", "127.0.0.1:9090:9090"]
    # One network alone, or Ray might advertise an address on another.
    networks: [cluster]
    shm_size: 1gb
    stop_grace_period: 2m
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request as web; web.urlopen("http://127.0.0.1:9090/readyz")
      interval: 15s
      start_period: 2m

  worker:
    <<: *service
    build: {context: .., dockerfile: services/worker/Dockerfile}
    platform: linux/amd64
    environment:
      <<: *ray-token
      RAY_HEAD: controller:6379
      WORKER_CPUS: "1"
    secrets: [ray.token]
    networks: [cluster]
    depends_on:
      controller: {condition: service_healthy}
    shm_size: 1gb
    deploy:
      replicas: 2
      resources:
        limits: {memory: 3g}

  mlflow:
    <<: *service
    build: {context: .., dockerfile: deploy/mlflow/Dockerfile}
    command:
      - sh
      - -c
      - >-
        PGPASSWORD=$$(cat /run/secrets/postgres.password) exec mlflow server
        --backend-store-uri postgresql+psycopg2://mlflow@postgres:5432/mlflow
        --artifacts-destination /artifacts --host 0.0.0.0 --port 5000 --workers 1
        --allowed-hosts mlflow:5000,localhost:5000,127.0.0.1:5000
    secrets: [postgres.password]
    volumes: [artifacts:/artifacts]
    # MLflow asks for no credentials, so only this machine gets to see it.
    ports: ["127.0.0.1:5000:5000"]
    networks: [cluster, database]
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    <<: *service
    image: postgres:17
    user: postgres
    environment:
      POSTGRES_USER: mlflow
      POSTGRES_PASSWORD_FILE: /run/secrets/postgres.password
    secrets: [postgres.password]
    volumes: [postgres:/var/lib/postgresql/data]
    networks: [database]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=mlflow]
      interval: 5s

networks:
  cluster: {}
  database: {internal: true}

volumes:
  run: {}
  artifacts: {}
  postgres: {}

secrets:
  server.crt: {file: secrets/server.crt}
  server.key: {file: secrets/server.key}
  tokens: {file: secrets/tokens}
  ray.token: {file: secrets/ray.token}
  postgres.password: {file: secrets/postgres.password}
