# shellcheck shell=bash
# Part of oshrun. To end a job, mpirun and prterun wait for each host's daemon, and for one that has
# fallen silent they wait until TCP gives up, a quarter of an hour later. This ends them sooner.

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
  ((status > 128 && parent == $$))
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
    done < <(silent_connections $$ 2>/dev/null)
  done
}

watch_launcher() { # TIMEOUT PERIOD SIGNAL...
  local address name signal
  trap '' INT
  await_silent_host "$1" "$2"
  read -r _ name _ < <(timeout 2 getent hosts "$address") || name=$address
  echo "oshrun: lost $name: no answer within ISOHEAP_PEER_TIMEOUT=$1 seconds; ending the job" >&2
  for signal in "${@:3}"; do
    kill -s "$signal" $$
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
