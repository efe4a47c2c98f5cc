# shellcheck shell=bash disable=SC2034,SC2154 # the parts share variables
# WORKAROUND. To end a job, mpirun and prterun wait for each host's daemon, and for one that has
# fallen silent they wait until TCP gives up, a quarter of an hour later. The watchdog is a process
# that reads the launcher's connections from /proc, names a silent host and ends the launcher.
#
# It can go once every supported launcher gives up on a silent daemon by itself; Open MPI 4.1 and
# PRRTE 3.0 do not. test_oshrun_does_not_wait_for_a_silent_host then passes without it.
#
# The other parts use only `peer_timeout`, plan_watchdog and start_watchdog.

peer_timeout=${ISOHEAP_PEER_TIMEOUT:-30}
watchdog=() # the arguments of watch_launcher, if it is needed

# Prints "SOCKET TRIES ADDRESS" for each connection of a process that is going unanswered.
silent_connections() { # PID
  local remote retransmits probes inode sockets=''
  awk '$4 == "01" && ($7 != "00000000" || $9 > 0) { print $3, $7, $9, $10 }' /proc/net/tcp |
    while read -r remote retransmits probes inode; do
      sockets=${sockets:-$(readlink "/proc/$1/fd/"* || true)}
      [[ $sockets == *"socket:[$inode]"* ]] || continue
      printf '%d %d %d.%d.%d.%d\n' "$inode" $((16#$retransmits + probes)) "0x${remote:6:2}" \
        "0x${remote:4:2}" "0x${remote:2:2}" "0x${remote:0:2}"
    done
}

# Lets some seconds pass. Fails as soon as the launcher, which holds the other end of the standard
# input, has gone.
launcher_outlasts() { # SECONDS
  local status=0 parent
  read -rt "$1" || status=$?
  read -r _ _ _ parent _ <"/proc/$BASHPID/stat"
  ((status > 128 && parent == launcher_pid))
}

# Returns, with `address` set, when one connection has been silent for too long. Time is counted in
# rounds rather than by the clock, so a job survives being suspended.
await_silent_host() { # TIMEOUT PERIOD
  local round socket tries first_round=() last_round=()
  for ((round = 1; ; round++)); do
    launcher_outlasts "$2" || exit 0
    while read -r socket tries address; do
      ((${last_round[socket]--1} == round - 1)) || first_round[socket]=$round
      last_round[socket]=$round
      # The margin lets the PEs speak first. A lossy network makes single retries, but not runs.
      (((round - first_round[socket] + 1) * $2 < $1 + 2 || tries < 3)) || return 0
    done < <(silent_connections "$launcher_pid" 2>/dev/null)
  done
}

watch_launcher() { # TIMEOUT PERIOD SIGNAL...
  local address name signal
  trap '' INT
  await_silent_host "$1" "$2"
  read -r _ name _ < <(timeout 2 getent hosts "$address") || name=$address
  echo "oshrun: lost $name: no answer within ISOHEAP_PEER_TIMEOUT=$1 seconds; ending the job" >&2
  for signal in "${@:3}"; do
    kill -s "$signal" "$launcher_pid"
    launcher_outlasts 0.5 || break
  done
}

# Prints the variables that make a launcher probe its idle connections, and its daemons give up on
# a launcher that they cannot reach.
keepalive_settings() { # PREFIX TIMEOUT PERIOD
  local name value
  for name in "$1"_MCA_oob_tcp_keepalive_{time,intvl,probes}; do
    [[ $name == *probes ]] && value=$(($2 / $3 + 6)) || value=$3
    echo "$name=${!name-$value}"
  done
}

# Decides whether the job may span hosts, and if so adds to `settings`.
plan_watchdog() {
  local timeout period prefix=PRTE signals=(TERM TERM TERM KILL) # asked again, it stops waiting
  local default_hosts=${OMPI_MCA_orte_default_hostfile-}${PRTE_MCA_prte_default_hostfile-}
  $names_hosts || ! $read_in_full || [[ -n $default_hosts ]] || in_allocation || return 0
  [[ $peer_timeout =~ ^[[:space:]]*0*([1-9][0-9]{0,4})[[:space:]]*$ ]] || return 0
  timeout=${BASH_REMATCH[1]}
  period=$(((timeout + 11) / 12))
  [[ $kind != orte ]] || prefix=OMPI signals=(KILL) # it crashes when asked again
  watchdog=("$timeout" "$period" "${signals[@]}")
  mapfile -t -O "${#settings[@]}" settings < <(keepalive_settings $prefix "$timeout" $period)
}

# The launcher keeps the pipe open, so the watchdog ends with it.
start_watchdog() {
  launcher_pid=$BASHPID
  ((${#watchdog[@]} == 0)) || exec {lifeline}> >(watch_launcher "${watchdog[@]}" >/dev/null)
}
