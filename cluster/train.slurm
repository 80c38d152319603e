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

# Slurm ends Ray's processes with the job. Training need not wait for the workers: each gets work once it has joined.
cluster/head.sh --port="$port" --num-cpus="$SLURM_CPUS_ON_NODE"
head=$(<"$RAY_TMPDIR/ray/ray_current_cluster")
if ((others = SLURM_JOB_NUM_NODES - 1)); then
  srun --nodes="$others" --ntasks="$others" --exclude="$SLURMD_NODENAME" --whole --no-kill --kill-on-bad-exit=0 \
    bash -c 'exec cluster/worker.sh "$0" --num-cpus="$SLURM_CPUS_ON_NODE" --block' "$head" &
fi

if [ -e "$run/checkpoint.npz" ]; then folder=--resume; else folder=--out; fi
exec distboost train "$folder" "$run" --address "$head" "${@:2}"
