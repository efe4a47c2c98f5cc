# shellcheck shell=bash disable=SC2034,SC2154 # the parts share variables
# What the options say about the number of PEs, and whether they fit the hosts. Owns the variables
# below, which note_option sets.

pes=0 pes_per_host=0 # 0 if not stated
names_hosts=false may_oversubscribe=true asks_to_oversubscribe=false

# Records what an option says about the size of the job.
note_option() { # NAME VALUE
  case $1 in H | *host | *hostfile | machinefile | rf | rankfile | app) names_hosts=true ;; esac
  case $1 in
  n | np)
    [[ $2 =~ ^0*([1-9][0-9]{0,8})$ ]] || die "-$1 needs a positive number of PEs, not '$2'"
    pes=$((pes + BASH_REMATCH[1]))
    ;;
  H | host) read_hosts "$2" ;;
  hostfile | machinefile | default-hostfile) read_hostfile "$2" ;;
  N | npernode) [[ ! $2 =~ ^[1-9][0-9]*$ ]] || pes_per_host=$2 ;;
  map-by | mapby)
    [[ ! $2 =~ ^ppr:([1-9][0-9]*):node ]] || pes_per_host=${BASH_REMATCH[1]}
    [[ ${2,,} != *noover* ]] || may_oversubscribe=false
    ;;
  oversubscribe) asks_to_oversubscribe=true ;;
  nooversubscribe) may_oversubscribe=false ;;
  esac
}

# Sets `cores` to the number of cores, not hardware threads, that this process may use.
count_cores() {
  local key list range cpu siblings
  local -A seen=()
  while read -r key list && [[ $key != Cpus_allowed_list: ]]; do :; done </proc/self/status
  for range in ${list//,/ }; do
    for ((cpu = ${range%-*}; cpu <= ${range#*-}; cpu++)); do
      read -r siblings 2>/dev/null \
        <"/sys/devices/system/cpu/cpu$cpu/topology/thread_siblings_list" || siblings=$cpu
      seen[$siblings]=1
    done
  done
  cores=${#seen[@]}
}

in_allocation() {
  [[ -n ${SLURM_JOB_ID-}${PBS_JOBID-}${LSB_JOBID-}${PE_HOSTFILE-} ]]
}

# Whether some host may get more PEs than it has slots or cores. All are taken to be like this one.
overfills_a_host() {
  local cores count total=0
  if ((${#hosts[@]} == 0)); then
    ! in_allocation || return 1
    slots=(0) unstated_slots=0
  elif ((hostfiles && ${#listed_slots[@]})); then # --host picks from the file
    slots=("${listed_slots[@]}") unstated_slots=1
  fi
  count_cores
  for count in "${slots[@]}"; do
    count=$((count ? count : unstated_slots ? unstated_slots : cores))
    ((pes_per_host <= count)) || return 0
    ((count <= cores || (pes && pes <= cores))) || return 0
    total=$((total + count))
  done
  ((pes > total))
}
