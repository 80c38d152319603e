#!/usr/bin/env bash
# Adds this machine to a cluster, before a run or during one. Further arguments go to `ray start`.
# Needs the head's token, in ~/.ray/auth_token or RAY_AUTH_TOKEN, and the head's Python, Ray and distboost versions.
set -euo pipefail
address=${1:?usage: worker.sh HEAD:PORT [options of ray start]}
export RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=
exec ray start --address="$address" --disable-usage-stats "${@:2}"
