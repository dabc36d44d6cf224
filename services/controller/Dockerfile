# Build from the repository's root: docker build -f services/controller/Dockerfile -t adr-controller .
FROM python:3.11-slim

# KubeRay needs Ray's job server and agent, which are in ray[default].
COPY . /source
RUN pip install --no-cache-dir -c /source/constraints.txt "/source[bags,onnx]" "ray[default]"

RUN useradd --uid 10001 --create-home adr && install -d -o adr /data
USER 10001
WORKDIR /home/adr
# Without this file Ray asks cloud metadata addresses where it runs. And a head sends one report
# even when they are switched off.
RUN echo '{}' > ray_bootstrap_config.yaml
ENV RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/

COPY services/controller/config.yaml /config/config.yaml
VOLUME /data
EXPOSE 50051 9090 6379
ENTRYPOINT ["sh", "/source/services/controller/start.sh"]
CMD ["/config/config.yaml", "--dir", "/data/run", "--workers", "8"]
