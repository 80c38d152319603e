#!/usr/bin/env bash
# Starts a cluster's head on this machine. Arguments go to `ray start`, such as --port=6380 or --num-cpus=8.
# Makes the token ~/.ray/auth_token if there is none. Whoever has it can run code on every node.
set -euo pipefail
export RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=
ray get-auth-token --generate >/dev/null
exec ray start --head --include-dashboard=false --disable-usage-stats "$@"
