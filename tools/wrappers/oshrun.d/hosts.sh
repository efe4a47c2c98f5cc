# shellcheck shell=bash disable=SC2034,SC2154 # the parts share variables
# The hosts that the options name, and which PE goes where. Owns the variables below.

hosts=() slots=() most_slots=() # parallel; 0 means that none were stated
unstated_slots=1                # what the launcher then assumes; 0 for one per core
round_robin=false               # PEs are dealt to the hosts in turn
clean_hostfile=                 # the latest host file's text, if a launcher would trip on the file

add_host() { # NAME SLOTS [MOST_SLOTS]
  local count=${2:-${3-}} most=${3:-0}
  [[ ! $count =~ ^0+$ ]] || return 0
  [[ $count =~ ^[0-9]+$ ]] || count=0
  hosts+=("$1") slots+=($((10#$count))) most_slots+=($((10#$most)))
}

read_hosts() {
  local entries entry
  IFS=, read -ra entries <<<"$1"
  for entry in "${entries[@]}"; do
    [[ $entry == *:* ]] || entry+=:
    add_host "${entry%:*}" "${entry##*:}"
  done
  ((${#hosts[@]})) || die "no host of '$1' has a slot"
}

# Takes a file as editors save it: with a byte-order mark, CRLF, or no end to its last line.
read_hostfile() {
  local saved text line name rest count known kept=
  [[ -r $1 && ! -d $1 ]] || die "cannot read the host file $1"
  unstated_slots=0 clean_hostfile=
  ! IFS= read -rd '' saved <"$1" || die "the host file $1 is not plain text; save it as UTF-8"
  text=${saved#$'\xef\xbb\xbf'}
  text=${text//$'\r\n'/$'\n'}
  text=${text//$'\r'/$'\n'}
  while IFS= read -r line; do
    read -r name rest <<<"$line"
    kept+=$line$'\n' known=${#hosts[@]}
    rest=${rest%%#*}
    [[ $name != *#* ]] || name=${name%%#*} rest=
    [[ -n $name ]] || continue
    count=
    [[ $dialect != hydra || ! $name =~ ^(.*):([0-9]+)$ ]] ||
      name=${BASH_REMATCH[1]} count=${BASH_REMATCH[2]}
    [[ ! " $rest" =~ [[:space:]]slots\ *=\ *([0-9]+) ]] || count=${BASH_REMATCH[1]}
    [[ " $rest" =~ [[:space:]]max[-_]slots\ *=\ *([0-9]+) ]] || true
    add_host "$name" "$count" "${BASH_REMATCH[1]-}"
    ((${#hosts[@]} > known)) || kept=${kept%"$line"$'\n'} # prterun fails if its own has no slot
  done <<<"${text%$'\n'}"
  [[ -f $1 && $kept == "$saved" ]] || clean_hostfile=${kept%$'\n'} # a pipe can be read only once
  ((${#hosts[@]})) || die "no host in $1 has a slot"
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
