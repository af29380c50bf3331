# PostgreSQL, MinIO and three agents in three zones:  docker compose -f localstack/compose.yaml up
# This machine reaches them at 127.0.0.1:9092, :9093 and :9094, and other containers at agent-a:9092 and so on.
name: virga

x-agent: &agent
  build: { context: .., dockerfile: deploy/Dockerfile }
  depends_on:
    postgres: { condition: service_healthy }
    s3: { condition: service_healthy }
  stop_grace_period: 30s

x-settings: &settings
  VIRGA_METADATA: postgres://postgres:postgres-secret@postgres:5432/postgres
  VIRGA_BUCKET: s3://virga
  VIRGA_CREATE_BUCKET: "true"
  # PUTs cost nothing here, so writes need not wait to share one.
  VIRGA_PUT_BUDGET: "0"
  AWS_ENDPOINT_URL: http://s3:9000
  AWS_ACCESS_KEY_ID: virga-test
  AWS_SECRET_ACCESS_KEY: minio-secret
  AWS_REGION: us-east-1
  AWS_EC2_METADATA_DISABLED: "true"

services:
  agent-a:
    <<: *agent
    ports: ["127.0.0.1:9092:19092", "127.0.0.1:8080:8080"]
    environment:
      <<: *settings
      VIRGA_ZONE: a
      VIRGA_ADVERTISE: agent-a:9092
      VIRGA_LISTENER: host=0.0.0.0:19092=127.0.0.1:9092

  agent-b:
    <<: *agent
    ports: ["127.0.0.1:9093:19092", "127.0.0.1:8081:8080"]
    environment:
      <<: *settings
      VIRGA_ZONE: b
      VIRGA_ADVERTISE: agent-b:9092
      VIRGA_LISTENER: host=0.0.0.0:19092=127.0.0.1:9093

  agent-c:
    <<: *agent
    ports: ["127.0.0.1:9094:19092", "127.0.0.1:8082:8080"]
    environment:
      <<: *settings
      VIRGA_ZONE: c
      VIRGA_ADVERTISE: agent-c:9092
      VIRGA_LISTENER: host=0.0.0.0:19092=127.0.0.1:9094

  postgres:
    image: postgres:18
    environment:
      POSTGRES_PASSWORD: postgres-secret
    healthcheck:
      # Over TCP, which the server that only sets up the database does not serve.
      test: [CMD, pg_isready, --host, 127.0.0.1]
      interval: 1s
      retries: 60

  s3:
    image: quay.io/minio/minio:RELEASE.2025-01-20T14-49-07Z
    command: [server, /data]
    environment:
      MINIO_ROOT_USER: virga-test
      MINIO_ROOT_PASSWORD: minio-secret
      MINIO_UPDATE: "off"
      MINIO_BROWSER: "off"
    healthcheck:
      test: [CMD, mc, ready, local]
      interval: 1s
      retries: 60
