#!/bin/bash
# Clusters one graph on several nodes, with a Dask worker for each task:
#
#   sbatch docker/slurm.sbatch gpuasm.sif edges.parquet -o labels.csv
#
# All that follows the image goes to `gpuasm cluster`. Submit from a folder that every node sees and that holds
# the data. For GPUs, add --gpus-per-task=1 before the script's name.
#
#SBATCH --job-name=gpuasm
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=8
#SBATCH --mem=32G
#SBATCH --time=01:00:00

set -euo pipefail

image=${1:?usage: sbatch slurm.sbatch IMAGE GRAPH [OPTION...]}
shift
interface=${INTERFACE:-ib0} # the cluster's private network, never one that faces outwards

job_folder=$(mktemp -d "$PWD/.gpuasm-$SLURM_JOB_ID-XXXXXX") # only its owner may enter it
clean_up() {
    rm -rf "$job_folder"
    kill "${scheduler:-}" 2>/dev/null || true # it dismisses the workers
    wait
}
trap clean_up EXIT

# Dask runs whatever it is sent, and other users share even the private network. So admit only holders of this key.
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 90 -subj /CN=gpuasm \
    -keyout "$job_folder/key.pem" -out "$job_folder/cert.pem"
tls=DASK_DISTRIBUTED__COMM__TLS_
export DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION=True "${tls}_CA_FILE=$job_folder/cert.pem"
for role in SCHEDULER WORKER CLIENT; do
    export "${tls}_${role}__CERT=$job_folder/cert.pem" "${tls}_${role}__KEY=$job_folder/key.pem"
done

container=(apptainer exec --bind "$PWD" ${SLURM_JOB_GPUS:+--nv} "$image")
contact=$job_folder/scheduler.json
# Even with --no-dashboard, Dask serves HTTP on every interface unless it is given an address.
listening=(--protocol tls --interface "$interface" --scheduler-file "$contact"
    --no-dashboard --dashboard-address 127.0.0.1:0)

"${container[@]}" dask scheduler "${listening[@]}" --port 0 &
scheduler=$!
until [[ -s $contact ]]; do
    kill -0 "$scheduler" # ends the job if the scheduler could not start
    sleep 1
done

worker_memory=$((${SLURM_MEM_PER_NODE:-0} / SLURM_NTASKS_PER_NODE)) # 0 sets no limit
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" "${container[@]}" dask worker "${listening[@]}" \
    --nthreads 1 --memory-limit "${worker_memory}MiB" --death-timeout 120 &

address=$("${container[@]}" python -c '
import sys, distributed
with distributed.Client(scheduler_file=sys.argv[1]) as client:
    client.wait_for_workers(int(sys.argv[2]), timeout=300)
    print(client.scheduler.address)' "$contact" "$SLURM_NTASKS")

"${container[@]}" gpuasm cluster "$@" --scheduler "$address"
