# shellcheck shell=bash
# Part of oshrun. To end a job, mpirun and prterun wait for each host's daemon, and for one that has
# fallen silent they wait until TCP gives up, a quarter of an hour later. This ends them sooner.

# Prints "ADDRESS TRIES" for the connection of a process that has gone unanswered most often.
most_silent_connection() { # PID
  local remote retransmits probes inode worst=0 address='' sockets=''
  while read -r remote retransmits probes inode; do
    ((16#$retransmits + probes > worst)) || continue
    sockets=${sockets:-$(readlink "/proc/$1/fd/"* || true)}
    [[ $sockets != *"socket:[$inode]"* ]] || worst=$((16#$retransmits + probes)) address=$remote
  done < <(awk '$4 == "01" && ($7 != "00000000" || $9 > 0) { print $3, $7, $9, $10 }' /proc/net/tcp)
  ((worst)) || return 0
  printf '%d.%d.%d.%d %d\n' "0x${address:6:2}" "0x${address:4:2}" "0x${address:2:2}" \
    "0x${address:0:2}" "$worst"
}

# Lets some seconds pass. Fails as soon as the launcher, which holds the other end of the standard
# input, has gone.
launcher_outlasts() { # SECONDS
  local status=0 parent
  read -rt "$1" || status=$?
  read -r _ _ _ parent _ <"/proc/$BASHPID/stat"
  ((status > 128 && parent == $$))
}

# Time is counted in rounds rather than by the clock, so a job survives being suspended.
watch_launcher() { # TIMEOUT PERIOD
  local silent_for=0 address tries name signal
  trap '' INT
  while launcher_outlasts "$2"; do
    read -r address tries < <(most_silent_connection $$ 2>/dev/null) || tries=0
    silent_for=$((tries ? silent_for + $2 : 0))
    # The margin lets the PEs speak first. A lossy network makes single retries, but not runs.
    ((silent_for >= $1 + 2 && tries >= 3)) || continue
    read -r _ name _ < <(timeout 2 getent hosts "$address") || name=$address
    echo "oshrun: lost $name: no answer within ISOHEAP_PEER_TIMEOUT=$1 seconds; ending the job" >&2
    for signal in TERM TERM TERM KILL; do # asked again, a launcher cleans up without waiting
      kill -s $signal $$
      launcher_outlasts 0.5 || return 0
    done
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
