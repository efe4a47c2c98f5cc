# shellcheck shell=bash
# With SHELLOPTS exported, a bash script starts with the user's options, and hands on its own. So a
# wrapper sets the user's aside, and puts them back just before it becomes another program.

users_options=$SHELLOPTS
users_export=${SHELLOPTS@a}
set +aCfkm +o pipefail +o posix -Beu
export -n SHELLOPTS users_options users_export

restore_shell_options() {
  local option
  [[ $users_export == *x* ]] || return 0
  set +eu
  for option in ${users_options//:/ }; do set -o "$option"; done
  export SHELLOPTS
}
