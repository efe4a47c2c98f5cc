# shellcheck shell=bash disable=SC2034,SC2154 # the parts share variables
# Tells options, their values, programs and their arguments apart, and hands each option to
# note_option and to the launcher's dialect. A dialect is three functions that add to `command`:
#
#   DIALECT_option NAME WORD...      for each known option; NAME has no dashes
#   DIALECT_before_program WORD...   once for each program, with the words that are left
#   DIALECT_finish                   at the end
#
# Nobody but the launcher knows how many values an unknown option takes. So nothing is ever put
# among the words after one, and where they may include the program, they are all left as they are.

command=()          # the launcher's arguments
show=false          # --show was given
needs_program=true  # false if a file names the programs
working_folder=.    # of the PEs
read_in_full=true   # false if options may have gone by unread

is_program() { # WORD
  [[ -f $1 && -x $1 || -f $working_folder/$1 && -x $working_folder/$1 ]] ||
    type -P -- "$1" >/dev/null
}

# The first word is an unknown option. Sets `taken` to the number of words before the next known
# one. Fails unless the program is found to come after them.
measure_unknown_options() { # WORD...
  local word values may_hold_program=false
  taken=0
  for word; do
    [[ $word != -- ]] || break
    if [[ $word == -?* ]]; then
      ! count_values "$word" || break
    else
      [[ $word != : ]] && ! is_program "$word" || return 1
      may_hold_program=true # one that only other hosts have
    fi
    taken=$((taken + 1))
  done
  $may_hold_program || return 0
  for word in "${@:taken+1}"; do
    [[ $word != : ]] || break
    ! is_program "$word" || return 0
  done
  return 1
}

take_option() { # WORD VALUE...
  local name=${1#-}
  name=${name#-}
  [[ $name != c || $kind == slurm ]] || name=n
  case $name in
  show | showme) show=true && return ;;
  app) needs_program=false ;;
  wd | wdir) working_folder=$2 ;;
  esac
  note_option "$name" "${2-}"
  "${dialect}_option" "$name" "$@"
}

# Takes the options before one program, and sets `rest` to the words after them.
read_options() { # WORD...
  local values taken
  while [[ ${1-} == -?* && $1 != -- ]]; do
    if count_values "$1"; then
      # Open MPI 4 does not take --name=value.
      ((values == 0)) || [[ $1 != *=* ]] || set -- "${1%%=*}" "${1#*=}" "${@:2}"
      (($# > values)) || die "$1 needs a value; see oshrun --help"
      taken=$((values + 1))
      take_option "${@:1:taken}"
    elif [[ $1 == --*=* ]]; then
      taken=1
      command+=("$1")
    elif measure_unknown_options "$@"; then
      command+=("${@:1:taken}")
    else
      read_in_full=false
      break
    fi
    shift $taken
  done
  [[ ${1-} != -- || ${2-} == -* ]] || shift
  rest=("$@")
}

# Under mpirun and hydra, options begin again after a ":" that separates two programs.
read_command_line() { # WORD...
  local rest
  while (($#)); do
    read_options "$@"
    set -- "${rest[@]}"
    (($#)) || ! $needs_program || die "no program to run; see oshrun --help"
    "${dialect}_before_program" "$@"
    while (($#)); do
      command+=("$1")
      shift
      [[ $dialect != mpirun && $dialect != hydra || ${command[-1]} != : ]] || break
    done
  done
  "${dialect}_finish"
}
