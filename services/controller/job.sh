#!/bin/sh
# The entrypoint of a RayJob: `adr run` with the given arguments, started again whenever it fails.
# KubeRay's own retries cannot be relied on, and cost a whole new cluster.
quick_failures=0
while [ "$quick_failures" -lt 5 ]; do
  began=$(date +%s)
  adr run "$@"
  code=$?
  # A run that is stopped for an eviction must count as failed, or KubeRay would not start it again.
  [ -e "${TMPDIR:-/tmp}/adr-evicted" ] && exit 1
  [ "$code" -eq 0 ] && exit 0
  # What fails at once, such as a wrong config, will go on failing.
  if [ $(($(date +%s) - began)) -lt 60 ]; then
    quick_failures=$((quick_failures + 1))
  else
    quick_failures=0
  fi
  sleep "$quick_failures"
done
exit "$code"
