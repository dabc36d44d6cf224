#!/bin/sh
# Becomes a Ray node of the cluster at RAY_HEAD, with room for WORKER_CPUS workers. It ends when
# the head is lost, and is then to be started again. RAY_START_OPTIONS adds to its options.
set -eu
exec ray start --block --address="$RAY_HEAD" --num-cpus="$WORKER_CPUS" \
  --object-store-memory=536870912 --disable-usage-stats ${RAY_START_OPTIONS:-}
