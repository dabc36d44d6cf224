#!/bin/sh
# Starts a Ray head that offers no CPUs, and then becomes `adr run` with the given arguments, so
# that a SIGTERM reaches it. RAY_START_OPTIONS adds to the head's options.
set -eu
port=${RAY_PORT:-6379}
# Ray does not start without a token. If none is given, one is made, which workers then need too.
if [ "${RAY_AUTH_MODE:-token}" = token ]; then
  ray get-auth-token --generate >/dev/null
fi
ray start --head --port="$port" --num-cpus=0 --object-store-memory=536870912 \
  --include-dashboard=false --disable-usage-stats ${RAY_START_OPTIONS:-}
exec adr run "$@" --ray-address "127.0.0.1:$port" --elastic
