# shellcheck shell=bash disable=SC2034,SC2154 # the parts share variables
# The dialect of a launcher that oshrun does not know; see command_line.sh.

other_option() { # NAME WORD...
  [[ $1 == np ]] && command+=(-n "$3") || command+=("${@:2}")
}

other_before_program() { :; }
other_finish() { :; }
