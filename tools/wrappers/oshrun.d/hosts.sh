# shellcheck shell=bash disable=SC2034,SC2154 # the parts share variables
# The hosts that the options name, and which PE goes where. Owns the variables below.

hosts=() slots=() most_slots=() # parallel; 0 means that none were stated
unstated_slots=1                # what the launcher then assumes; 0 for one per core
round_robin=false               # PEs are dealt to the hosts in turn
clean_hostfile=                 # the latest host file's text, if a launcher would trip on the file
clean_host_list=                # the latest --host, as launchers take it
other_words=()                  # what else a host's line says, for Open MPI
listed_slots=()                 # those of `slots` that come from --host
hostfiles=0                     # how many were read

add_host() { # NAME SLOTS [MOST_SLOTS]
  local count=${2:-${3-}} most=${3:-0}
  [[ ! $count =~ ^0+$ ]] || return 0
  [[ $count =~ ^[0-9]+$ ]] || count=0
  hosts+=("$1") slots+=($((10#$count))) most_slots+=($((10#$most)))
}

# Sets `text`. Saving leaves byte-order marks, one for each file that was joined, and CRLF; pasting
# leaves no-break spaces.
clean_text() { # TEXT
  text=${1//$'\xef\xbb\xbf'/$'\n'}
  text=${text//$'\r\n'/$'\n'}
  text=${text//$'\r'/$'\n'}
  text=${text//$'\xc2\xa0'/ }
  text=${text//$'\xe2\x80\xaf'/ }
}

read_hosts() {
  local LC_ALL=C text entries entry rest count known
  clean_text "$1"
  IFS=, read -ra entries <<<"${text//$'\n'/ }"
  clean_host_list=
  for entry in "${entries[@]}"; do
    read -r entry rest <<<"$entry"
    [[ -z $rest && $entry != *[![:graph:]]* ]] ||
      die "'$entry${rest:+ $rest}' is not a host; write --host A[:N],B[:N], in ASCII"
    [[ -n $entry ]] || continue
    known=${#hosts[@]} count=
    [[ $entry != *:* ]] || count=${entry##*:}
    add_host "${entry%:*}" "$count"
    ((${#hosts[@]} > known)) || continue # prterun fails if its own has no slot
    clean_host_list+=${clean_host_list:+,}$entry listed_slots+=("${slots[-1]}")
  done
  ((${#hosts[@]})) || die "no host of '$1' has a slot"
}

read_hostfile() {
  local LC_ALL=C # in UTF-8, `read` takes the newline after a Latin-1 letter for a part of it
  local saved text line name rest count most known kept=
  [[ -r $1 && ! -d $1 ]] || die "cannot read the host file $1"
  unstated_slots=0 clean_hostfile='' hostfiles=$((hostfiles + 1))
  ! IFS= read -rd '' saved <"$1" || die "the host file $1 is not plain text; save it as UTF-8"
  clean_text "$saved"
  while IFS= read -r line; do
    read -r name rest <<<"${line%%#*}"
    [[ ! $name =~ ^([^:]+):([0-9]+)$ ]] || # hydra's form
      name=${BASH_REMATCH[1]} rest="slots=${BASH_REMATCH[2]} $rest" line="$name $rest"
    kept+=$line$'\n' known=${#hosts[@]}
    [[ -n $name ]] || continue
    [[ $name$rest != *[![:print:][:space:]]* ]] ||
      die "the host file $1 has a character that is not ASCII, perhaps an invisible one, in" \
        "'${line%%#*}'; type that line again"
    count='' most='' rest=" $rest"
    [[ $dialect != hydra || ! $name =~ ^(.*):([0-9]+)$ ]] ||
      name=${BASH_REMATCH[1]} count=${BASH_REMATCH[2]}
    [[ ! $rest =~ [[:space:]](slots|cpu|count)[[:space:]]*=[[:space:]]*([0-9]+) ]] ||
      count=${BASH_REMATCH[2]} rest=${rest/"${BASH_REMATCH[0]}"/}
    [[ ! $rest =~ [[:space:]]max[-_]slots[[:space:]]*=[[:space:]]*([0-9]+) ]] ||
      most=${BASH_REMATCH[1]} rest=${rest/"${BASH_REMATCH[0]}"/}
    other_words[known]=$rest
    add_host "$name" "$count" "$most"
    ((${#hosts[@]} > known)) || kept=${kept%"$line"$'\n'} # prterun fails if its own has no slot
  done <<<"${text%$'\n'}"
  [[ -f $1 && $kept == "$saved" ]] || clean_hostfile=${kept%$'\n'} # a pipe can be read only once
  ((${#hosts[@]})) || die "no host in $1 has a slot"
}

# Open MPI and PRRTE overfill hosts without regard to max_slots. So where that would matter, each
# host's share becomes its slots, in `clean_hostfile` too. Fails if the file can stay as it is.
turn_shares_into_slots() {
  local i places cores room=0 host
  local -A share=()
  [[ ${most_slots[*]} == *[1-9]* ]] || return 1
  count_cores
  for i in "${slots[@]}"; do room=$((room + (i ? i : cores))); done
  ((pes > room)) || return 1
  for i in "${!slots[@]}"; do slots[i]=$((slots[i] ? slots[i] : cores)); done
  list_places
  for host in "${places[@]}"; do share[$host]=$((${share[$host]-0} + 1)); done
  clean_hostfile='' slots=()
  for i in "${!hosts[@]}"; do
    host=${hosts[i]}
    [[ -n ${share[$host]-} ]] || continue
    clean_hostfile+="$host slots=${share[$host]}${other_words[i]}"$'\n'
    slots+=("${share[$host]}")
    share[$host]= # it may have several lines
  done
}

# Sets `copy` to the path of a file with that text, which lasts as long as the launcher.
copy_hostfile() {
  local fd
  copy=$(command -p mktemp) || die "cannot make a clean copy of the host file; check TMPDIR"
  exec {fd}>"$copy"
  command -p rm -- "$copy"
  printf '%s\n' "$clean_hostfile" >&$fd
  copy=/proc/self/fd/$fd
}

# For a launcher that is given one list of hosts.
refuse_filtered_hosts() {
  ((hostfiles == 0 || ${#listed_slots[@]} == 0)) ||
    die "under $dialect, --host cannot pick from a host file; give only one of the two"
}

# Sets `places` to the host of each PE, and `pes` if no option has.
list_places() {
  local i left=() placed=() stated=0 count=${#hosts[@]} before
  places=()
  for i in "${!hosts[@]}"; do # a host with no stated slots takes an even share
    left[i]=$((slots[i] ? slots[i] : pes ? (pes + count - 1 - i) / count : 1))
    stated=$((stated + left[i])) placed[i]=0
  done
  ((pes)) || pes=$stated
  while ((before = ${#places[@]}, before < pes)); do
    for i in "${!hosts[@]}"; do
      # Once the stated slots are used up, the rest is dealt evenly.
      ((left[i] > 0 || ${#places[@]} >= stated)) || continue
      while ((${#places[@]} < pes && (!most_slots[i] || placed[i] < most_slots[i]))); do
        places+=("${hosts[i]}")
        ((++placed[i], --left[i] > 0)) || break
        ! $round_robin || break
      done
    done
    ((${#places[@]} > before)) || die "the hosts' max_slots leave room for $before of $pes PEs"
  done
}
