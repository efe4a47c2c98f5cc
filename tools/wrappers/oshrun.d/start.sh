# shellcheck shell=bash disable=SC2034,SC2154 # the parts share variables
# Prints the finished command, or becomes it. The launcher then supervises the job itself: it
# forwards signals, input and output, and its status is oshrun's.

show_command() {
  local line
  printf -v line '%q ' env "${settings[@]}" "${launcher[@]}" "${command[@]}"
  printf '%s\n' "${line% }"
}

# Exporting may overwrite any of this script's variables, so only the arguments are used.
export_and_execute() { # NAME=VALUE... -- ARGV0 PROGRAM ARGUMENT...
  while [[ $1 != -- ]]; do
    unset -v "${1%%=*}" # an array cannot be exported
    export "${1?}"
    shift
  done
  exec -a "$2" "${@:3}"
}

become_launcher() {
  start_watchdog
  list_exports
  restore_shell_options
  export_and_execute "${environment[@]}" -- "${called_as:-${launcher[0]}}" "${launcher[@]}" \
    "${command[@]}"
}
