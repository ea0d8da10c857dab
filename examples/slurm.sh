#!/usr/bin/env bash
# Submit one job for each participant, and a group job that waits for them all.
#
#   examples/slurm.sh BIDS_DIR OUTPUT_DIR [options for both levels]
#
# AFFECTDYN is the command, such as "apptainer run --cleanenv -B /data affectdyn.sif".
# SBATCH_PARTITION, SBATCH_ACCOUNT and the like apply as usual.
set -euo pipefail
bids=$(realpath "$1") out=$(realpath -m "$2")
shift 2
mkdir -p "$out/logs"

labels=$(find "$bids" -maxdepth 1 -name 'sub-*' ! -name '*.*' -printf '%f\n' | sort)
resources=(--cpus-per-task "${CORES:-2}" --mem "${MEMORY_MB:-4000}" --time 2:00:00)
export AFFECTDYN=${AFFECTDYN:-affectdyn} labels

# The limits are passed on, because a clean container does not see Slurm's variables.
array=$(sbatch --parsable "${resources[@]}" --array "1-$(wc -l <<< "$labels")" \
    --output "$out/logs/slurm-%A_%a.out" /dev/stdin "$bids" "$out" participant "$@" <<'JOB'
#!/usr/bin/env bash
exec $AFFECTDYN "$@" --participant-label "$(sed -n "${SLURM_ARRAY_TASK_ID}p" <<< "$labels")" \
    --nprocs "$SLURM_CPUS_PER_TASK" --mem-mb "$SLURM_MEM_PER_NODE"
JOB
)

# afterany: one participant's failure is listed in the group report, and does not hold it up.
sbatch "${resources[@]}" --dependency "afterany:${array%%;*}" \
    --output "$out/logs/slurm-%j.out" /dev/stdin "$bids" "$out" group "$@" <<'JOB'
#!/usr/bin/env bash
exec $AFFECTDYN "$@" --nprocs "$SLURM_CPUS_PER_TASK" --mem-mb "$SLURM_MEM_PER_NODE"
JOB
