# Build from the repository's root: docker build -f services/robot/Dockerfile -t adr-robot .
FROM python:3.11-slim

COPY . /source
RUN pip install --no-cache-dir -c /source/constraints.txt /source/services/robot

RUN useradd --uid 10001 --create-home adr && install -d -o adr /outbox
USER 10001
VOLUME /outbox
ENV ADR_SERVER=controller:50051
ENTRYPOINT ["python", "/source/services/robot/forward.py", "/outbox"]
