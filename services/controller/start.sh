#!/bin/sh
# Starts a Ray head that offers no CPUs, and then becomes `adr run` with the given arguments, so
# that a SIGTERM reaches it. RAY_START_OPTIONS adds to the head's options.
set -eu
port=${RAY_PORT:-6379}
# Ray does not start without a token. If none is given, one is made, which workers then need too.
if [ "${RAY_AUTH_MODE:-token}" = token ]; then
  ray get-auth-token --generate >/dev/null
fi
# A head that has once started is started again whenever it dies. The run trains on meanwhile.
output=$(mktemp)
has_started() { grep -q "Ray runtime started" "$output"; }
while
  PYTHONUNBUFFERED=1 ray start --head --block --port="$port" --num-cpus=0 \
    --object-store-memory=536870912 --include-dashboard=false --disable-usage-stats \
    ${RAY_START_OPTIONS:-} || true
  has_started
do sleep 2; done | tee "$output" &
until has_started; do
  kill -0 $! 2>/dev/null
  sleep 0.2
done
exec adr run "$@" --ray-address "127.0.0.1:$port" --elastic
