# shellcheck shell=bash disable=SC2034,SC2154 # the parts share variables
# WORKAROUND. On a second SIGTERM, mpirun and prterun exit at once, and the dump that the first has
# started is lost. `timeout` sends two: to its child, and to its process group. So away from a
# terminal, the launcher gets a group of its own, and oshrun stays to pass signals on. After even
# one, prterun drops the output of the PEs on its own host, so those get theirs first.
#
# It can go once those launchers pass on what their processes write as they end. The other parts use
# only needs_supervisor and supervise.

needs_supervisor() {
  local stat group foreground
  [[ $dialect == mpirun && -z $(trap -p INT TERM) ]] || return 1 # bash cannot catch an ignored one
  stat=$(<"/proc/$$/stat")
  read -r _ _ group _ _ foreground _ <<<"${stat##*) }"
  ((group != foreground)) && [[ ! -t 0 || $group != "$$" ]]
}

pass_on() { # SIGNAL
  was_signalled=true
  kill -s "$1" "$supervised" 2>/dev/null || true
}

# Fails if the launcher has none on its own host. A second signal would end any command but a builtin.
terminate_local_pes() {
  local file children child variables status=1
  for file in "/proc/$supervised/task/"*/children; do
    read -ra children <"$file" || true
    for child in "${children[@]}"; do
      mapfile -d '' variables <"/proc/$child/environ" || continue
      [[ " ${variables[*]}" == *" PMIX_RANK="* ]] || continue
      kill -s TERM -- "-$child" || kill -s TERM "$child" || continue
      status=0
    done
  done
  return $status
}

# `wait` would lose one of two signals that come together, as `timeout` sends SIGTERM and SIGCONT.
outlast_launcher() { # DESCRIPTOR of a pipe that the launcher holds open
  local status=129 round is_terminated=false deaf_until=0 due=-1
  trap is_terminated=true TERM
  for ((round = 0; status > 128; round++)); do
    kill -0 "$supervised" || break
    if $is_terminated && ((SECONDS >= deaf_until)); then
      deaf_until=$((SECONDS + 4)) due=$round
      # A scheduler has signalled the launcher and the PEs itself.
      if in_allocation || { [[ $kind == prrte ]] && terminate_local_pes; }; then
        due=$((round + 5))
      fi
    fi
    ((SECONDS >= deaf_until)) || is_terminated=false
    ((round != due)) || pass_on TERM
    read -rt 0.2 -u "$1" _ || status=$?
  done
  trap 'pass_on TERM' TERM
}

supervise() { # COMMAND...
  local supervised signal status was_signalled=true both_ends held watched
  exec {both_ends}<> <(:)
  exec {held}>/dev/fd/$both_ends {watched}</dev/fd/$both_ends {both_ends}>&-
  set -m
  { set +m && "$@"; } {watched}<&- &
  supervised=$!
  exec {held}>&-
  # If oshrun is killed, its end of this pipe closes, and the launcher follows.
  coproc { read -r _ || kill -s KILL "$supervised"; } 2>/dev/null
  set +m
  for signal in HUP INT QUIT USR1 USR2 ALRM TSTP CONT; do
    # shellcheck disable=SC2064 # each names its own signal
    trap "pass_on $signal" $signal
  done
  outlast_launcher $watched 2>/dev/null
  while $was_signalled; do # which cuts a wait short
    was_signalled=false status=0
    wait "$supervised" 2>/dev/null || status=$?
  done
  [[ -z ${COPROC[1]-} ]] || echo >&"${COPROC[1]}"
  exit $status
}
