# shellcheck shell=bash disable=SC2034,SC2154 # the parts share variables
# The dialect of Slurm's srun; see command_line.sh.

srun_option() { # NAME WORD...
  case $1:${3-} in
  n:* | np:*) command+=("--ntasks=$3") ;;
  npernode:*) command+=("--ntasks-per-node=$3") ;;
  wd:* | wdir:*) command+=("--chdir=$3") ;;
  x:*) export_to_all "$3" ;;
  H:* | host:* | hostfile:* | machinefile:* | oversubscribe:* | allow-run-as-root:*) ;;
  bind-to:none) command+=(--cpu-bind=none) ;;
  bind-to:core | bind-to:socket) command+=("--cpu-bind=${3}s") ;;
  map-by:slot | map-by:core) command+=(--distribution=block) ;;
  map-by:node) command+=(--distribution=cyclic) && round_robin=true ;;
  distribution=cyclic: | distribution:cyclic | m:cyclic) command+=("${@:2}") && round_robin=true ;;
  bind-to:* | map-by:*)
    die "'$2 $3' has no counterpart in srun; use srun's options, or set ISOHEAP_LAUNCHER=mpirun" ;;
  *) command+=("${@:2}") ;;
  esac
}

# srun takes numbers of PEs by host only as a list with one host name for each PE.
srun_place_on_hosts() {
  local places stated=$pes IFS=,
  refuse_filtered_hosts
  list_places
  ((stated)) || command+=("--ntasks=$pes")
  command+=("--nodelist=${places[*]}" --distribution=arbitrary)
}

# SLURM_JOB_CPUS_PER_NODE reads like "16(x3),8".
exceeds_allocation() {
  local groups group count total=0 least=0
  IFS=, read -ra groups <<<"${SLURM_JOB_CPUS_PER_NODE-}"
  for group in "${groups[@]}"; do
    [[ $group =~ ^([0-9]+)(\(x([0-9]+)\))?$ ]] || return 1
    total=$((total + BASH_REMATCH[1] * ${BASH_REMATCH[3]:-1}))
    least=$((least && least < BASH_REMATCH[1] ? least : BASH_REMATCH[1]))
  done
  ((total)) || return 1
  for count in "${slots[@]}"; do ((count <= least)) || return 0; done
  ((${#hosts[@]} == 0)) || total=$((least * ${#hosts[@]}))
  ((pes > total))
}

srun_before_program() {
  ((${#hosts[@]} == 0)) || srun_place_on_hosts
  ! exceeds_allocation || command+=(--overcommit)
}

srun_finish() {
  local offered plugin=pmix
  offered=$("${launcher[0]}" --mpi=list 2>&1 </dev/null) || true
  [[ $offered == *pmix* || $offered != *pmi2* ]] || plugin=pmi2
  # First, so that the user's options override them.
  launcher=("${launcher[0]}" "--mpi=$plugin" --export=ALL --kill-on-bad-exit=1 "${launcher[@]:1}")
}
