# shellcheck shell=bash disable=SC2034,SC2154 # the parts share variables
# WORKAROUND. On a second SIGTERM, mpirun and prterun exit at once, and the dump that the first has
# started is lost. `timeout` sends two: to its child, and to its process group. So away from a
# terminal, the launcher gets a group of its own, and oshrun stays to pass signals on.
#
# It can go once those launchers give their processes time after a second signal. The other parts use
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

pass_on_termination() {
  was_signalled=true
  ((SECONDS >= next_termination)) || return 0
  next_termination=$((SECONDS + 4))
  ! in_allocation || command -p sleep 1 # a scheduler has signalled the launcher and the PEs itself
  pass_on TERM
}

# `wait` would lose one of two signals that come together, as `timeout` sends SIGTERM and SIGCONT.
outlast_launcher() { # DESCRIPTOR of a pipe that the launcher holds open
  local status=129
  while ((status > 128)) && kill -0 "$supervised" 2>/dev/null; do
    read -rt 0.2 -u "$1" _ || status=$?
  done
}

supervise() { # COMMAND...
  local supervised signal status next_termination=0 was_signalled=true both_ends held watched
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
  trap pass_on_termination TERM
  outlast_launcher $watched 2>/dev/null
  while $was_signalled; do # which cuts a wait short
    was_signalled=false status=0
    wait "$supervised" 2>/dev/null || status=$?
  done
  [[ -z ${COPROC[1]-} ]] || echo >&"${COPROC[1]}"
  exit $status
}
