# shellcheck shell=bash disable=SC2034,SC2154 # the parts share variables
# The dialect of Open MPI's mpirun and PRRTE's prterun; see command_line.sh.

declare -A given_variables=() # "=NAME" for each -x of the current program
hostfile_at=0                 # the index in `command` of the latest host file

mpirun_option() { # NAME WORD...
  local name=$1 copy
  shift
  case $name in
  x)
    given_variables[=${2%%=*}]=1
    [[ $2 != ISOHEAP_PEER_TIMEOUT=* ]] || peer_timeout=${2#*=}
    ;;
  H | host) set -- "$1" "$clean_host_list" ;;
  hostfile | machinefile | default-hostfile)
    hostfile_at=$((${#command[@]} + 1))
    if [[ -n $clean_hostfile ]] && ! $show; then
      copy_hostfile
      set -- "$1" "$copy"
    fi
    ;;
  bind-to | bindto) # else more PEs than cores are refused
    [[ ${2,,} == none* || ${2,,} == *overload* ]] || set -- "$1" "$2:overload-allowed" ;;
  oversubscribe) [[ $kind == orte ]] || return 0 ;; # prterun warns; mpirun_finish sees to it
  esac
  command+=("$@")
}

# PRRTE keeps the first value that a variable is given, and ours come before the unread options.
note_unread_variables() { # WORD...
  while (($# > 1)) && [[ $1 != : ]]; do
    [[ $1 != -x || $2 != *=* ]] || given_variables[=${2%%=*}]=1
    shift
  done
}

mpirun_before_program() { # WORD...
  local name forwarded
  [[ ${1-} != -* || $1 == -- ]] || note_unread_variables "$@"
  list_forwarded_variables
  for name in "${forwarded[@]}"; do
    if [[ -n ${given_variables[=${name%%=*}]-} ]]; then
      continue
    elif [[ -n ${OMPI_MCA_mca_base_env_list-} && $kind == orte ]]; then # which rules out -x
      OMPI_MCA_mca_base_env_list+=${OMPI_MCA_mca_base_env_list_delimiter:-;}$name
    else
      command+=(-x "$name")
    fi
  done
  given_variables=()
}

keep_to_max_slots() {
  local copy
  ((hostfiles == 1 && ${#listed_slots[@]} == 0 && !pes_per_host)) || return 0
  turn_shares_into_slots && ! $show || return 0
  copy_hostfile
  command[hostfile_at]=$copy
}

mpirun_finish() {
  local policy=${PRTE_MCA_rmaps_default_mapping_policy-}
  plan_watchdog
  # An OpenCL driver that hwloc loads into the launcher would take SIGUSR1 from it.
  settings+=("HWLOC_COMPONENTS=${HWLOC_COMPONENTS--opencl}")
  if ((EUID == 0)); then
    settings+=(OMPI_ALLOW_RUN_AS_ROOT{,_CONFIRM}"=1")
    [[ $kind == orte ]] || settings+=(PRTE_ALLOW_RUN_AS_ROOT{,_CONFIRM}"=1")
  fi
  $may_oversubscribe || return 0
  keep_to_max_slots
  if [[ $kind == orte ]]; then
    settings+=("OMPI_MCA_rmaps_base_oversubscribe=${OMPI_MCA_rmaps_base_oversubscribe-1}")
  # PRRTE binds nothing once it may oversubscribe, so it is allowed to only where it must.
  elif [[ ${policy,,} != *oversub* ]] && { $asks_to_oversubscribe || overfills_a_host; }; then
    # Its own default, by core, would then put every PE on the first host.
    settings+=("PRTE_MCA_rmaps_default_mapping_policy=${policy:-slot}:oversubscribe")
  fi
}
