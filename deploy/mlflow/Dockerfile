# Build from the repository's root: docker build -f deploy/mlflow/Dockerfile -t adr-mlflow .
FROM python:3.11-slim

COPY constraints.txt /source/
RUN pip install --no-cache-dir -c /source/constraints.txt mlflow psycopg2-binary

RUN useradd --uid 10001 --create-home mlflow && install -d -o mlflow /artifacts
USER 10001
WORKDIR /home/mlflow
VOLUME /artifacts
ENV MLFLOW_DISABLE_TELEMETRY=true MLFLOW_MODEL_CATALOG_URI= MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false
