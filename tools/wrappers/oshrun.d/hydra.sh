# shellcheck shell=bash disable=SC2034,SC2154 # the parts share variables
# The dialect of MPICH's hydra, which passes on the whole environment; see command_line.sh.

has_program=false # so the options are for a later one

hydra_option() { # NAME WORD...
  case $1:${3-} in
  n:* | np:*) command+=(-n "$3") ;;
  N:* | npernode:*) launcher+=(-ppn "$3") ;;
  wd:* | wdir:*) command+=(-wdir "$3") ;;
  x:*=*)
    if $has_program; then command+=(-env "${3%%=*}" "${3#*=}"); else export_to_all "$3"; fi
    ;;
  x:*) export_to_all "$3" ;;
  H:* | host:* | hostfile:* | machinefile:* | default-hostfile:*)
    ! $has_program || die "under hydra, give all the hosts before the first program"
    ;;
  oversubscribe:* | allow-run-as-root:*) ;;
  map-by:slot | map-by:core) ;;
  map-by:node) round_robin=true ;;
  *) command+=("${@:2}") ;;
  esac
}

hydra_before_program() {
  has_program=true
}

hydra_finish() {
  local places host last='' count=0 list='' stated=$pes
  ((${#hosts[@]})) || return 0
  refuse_filtered_hosts
  if ((pes_per_host)); then
    printf -v list '%s,' "${hosts[@]}"
  else
    list_places
    ((stated)) || command=(-n "$pes" "${command[@]}")
    for host in "${places[@]}" ''; do
      [[ $host == "$last" || -z $last ]] || list+=$last:$count, count=0
      last=$host count=$((count + 1))
    done
  fi
  launcher+=(-hosts "${list%,}")
}
