# shellcheck shell=bash disable=SC2034,SC2154 # the parts share variables
# How many values each known option takes. An option that is missing here still reaches the
# launcher unharmed; see command_line.sh. Reads `kind`.

# Sets `values` for a word such as --host or -np=4. Fails if the option is not known.
count_values() { # WORD
  local name=${1#-}
  name=${name#-}
  if [[ $kind == slurm ]] && count_srun_values "${name%%=*}"; then
    [[ $name != *=* ]] || values=0
  elif [[ $kind != hydra ]] || ! count_hydra_values "${name%%=*}"; then
    count_mpirun_values "${name%%=*}"
  fi
}

# These include oshrun's own options, so they apply to every launcher.
count_mpirun_values() { # NAME
  case $1 in
  mca | gmca | omca | gomca | prtemca | gprtemca | pmixmca | gpmixmca | append-env | \
    prepend-env) values=2 ;;
  n | np | c | N | H | x | add-host | add-hostfile | am | amca | app | app-pmix-prefix | arch | \
    bind-to | bindto | cartofile | cf | cpu-list | cpu-set | cpus-per-proc | cpus-per-rank | \
    debugger | default-hostfile | display | file | forward-signals | gpu-support | hnp | host | \
    hostfile | initial-errhandler | keepalive | launch-agent | machinefile | map-by | mapby | \
    max-restarts | max-vm-size | memory-alloc-kinds | npernode | npersocket | ompi-server | \
    output | output-directory | output-filename | path | personality | pmix-prefix | ppr | \
    prefix | preload-files | pset | rank-by | rankby | rankfile | report-events | report-pid | \
    report-uri | rf | rtos | runtime-options | set-env | spawn-timeout | stdin | \
    stream-buffering | timeout | tmpdir | tune | unset-env | wd | wdir | with-ft | xml-file | \
    xterm) values=1 ;;
  show | showme | allow-run-as-root | bind-to-core | bind-to-socket | bycore | bynode | byslot | \
    continuous | debug-daemons | display-allocation | display-map | do-not-launch | \
    enable-recovery | get-stack-traces | hetero-nodes | leave-session-attached | \
    merge-stderr-to-stdout | nolocal | nooversubscribe | noprefix | oversubscribe | pernode | \
    preload-binary | quiet | report-bindings | report-state-on-timeout | show-progress | \
    tag-output | timestamp-output | use-hwthread-cpus | verbose | xml) values=0 ;;
  *) return 1 ;;
  esac
}

count_hydra_values() { # NAME
  case $1 in
  env | genv) values=2 ;;
  bootstrap | bootstrap-exec | envlist | f | genvlist | hosts | iface | launcher | launcher-exec | \
    membind | ppn | rmk) values=1 ;;
  *) return 1 ;;
  esac
}

# An optional value must be joined to its option with "=", so those count as having none.
count_srun_values() { # NAME
  case $1 in
  [ABCDFGJLMSTWbdeimopqrtw] | account | acctg-freq | bb | bbf | begin | chdir | clusters | \
    comment | constraint | container | core-spec | cores-per-socket | cpu-bind | cpu-freq | \
    cpus-per-gpu | cpus-per-task | deadline | dependency | distribution | epilog | error | \
    exclude | export | gpu-bind | gpu-freq | gpus | gpus-per-* | gres | gres-flags | het-group | \
    hint | input | job-name | jobid | licenses | mail-type | mail-user | mem | mem-bind | \
    mem-per-* | mincpus | mpi | network | nodefile | nodelist | nodes | ntasks | ntasks-per-* | \
    open-mode | partition | prefer | profile | prolog | qos | relative | reservation | signal | \
    slurmd-debug | sockets-per-node | task-epilog | task-prolog | threads | threads-per-core | \
    time | time-min | tmp | wait | wckey) values=1 ;;
  [EIKOQXZklsuv] | bcast | contiguous | exact | exclusive | immediate | kill-on-bad-exit | label | \
    multi-prog | nice | no-kill | overcommit | overlap | preserve-env | propagate | pty | \
    spread-job | unbuffered | x11) values=0 ;;
  *) return 1 ;;
  esac
}
