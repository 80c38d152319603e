#!/usr/bin/env bash
# Usage, from the folder that holds cluster/, with distboost's environment active:
#     sbatch --nodes=4 cluster/train.slurm RUN_FOLDER [arguments of distboost train]
# The same command again resumes the run. A minute before the job's time is up, the run saves and stops.
#SBATCH --job-name=distboost
#SBATCH --nodes=2
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=01:00:00
#SBATCH --signal=B:TERM@60
#SBATCH --no-kill
set -euo pipefail
run=${1:?usage: sbatch cluster/train.slurm RUN_FOLDER [arguments of distboost train]}

# A token, a port and a temporary folder for this job alone. srun hands the environment to the other nodes.
RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
export RAY_AUTH_TOKEN RAY_TMPDIR=${RAY_TMPDIR:-/tmp}/ray-$SLURM_JOB_ID
port=$((20000 + SLURM_JOB_ID % 10000))

address_file=$RAY_TMPDIR/ray/ray_current_cluster
rm -f "$address_file"
trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT

cluster/head.sh --port="$port" --num-cpus="$SLURM_CPUS_ON_NODE" --block &
until [ -s "$address_file" ]; do kill -0 $!; sleep 1; done
head=$(<"$address_file")

# Training need not wait for these nodes: each gets work once it has joined.
if ((others = SLURM_JOB_NUM_NODES - 1)); then
  srun --nodes="$others" --ntasks="$others" --exclude="$SLURMD_NODENAME" --whole --no-kill --kill-on-bad-exit=0 \
    bash -c 'exec cluster/worker.sh "$0" --num-cpus="$SLURM_CPUS_ON_NODE" --block' "$head" &
fi

if [ -e "$run/checkpoint.npz" ]; then folder=--resume; else folder=--out; fi
distboost train "$folder" "$run" --address "$head" "${@:2}" &
trap 'kill $!' TERM
wait $! || wait $!  # a signal cuts the first wait short
