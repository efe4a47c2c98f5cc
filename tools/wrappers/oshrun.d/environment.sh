# shellcheck shell=bash disable=SC2034,SC2154 # the parts share variables
# Which variables the PEs get on every host, and the environment that the launcher starts with.

settings=() # NAME=VALUE, to add to the launcher's environment

# For -x, under a launcher that passes on its whole environment.
export_to_all() { # NAME[=VALUE]
  [[ $1 == *=* ]] || return 0
  [[ ${1%%=*} =~ ^[[:alpha:]_][[:alnum:]_]*$ ]] ||
    die "-x: '${1%%=*}' is not the name of a variable"
  settings+=("$1")
}

# Sets `forwarded` to a NAME or NAME=VALUE for each variable that must reach the other hosts.
list_forwarded_variables() {
  forwarded=("${!ISOHEAP_@}" "${!SHMEM_@}" "${!SMA_@}" "${!UCX_@}")
  # All hosts must load the same UCX, but PRRTE adds its own libraries on the remote ones.
  if [[ -n ${LD_LIBRARY_PATH-} || $kind == prrte ]]; then
    forwarded+=("LD_LIBRARY_PATH=${LD_LIBRARY_PATH-}")
  fi
}

# Sets `environment` to what must be exported. That includes the user's lower-case variables as they
# came, since this script may have used a name such as `pes` or `hosts` for its own.
list_exports() {
  local inherited=() entry
  [[ ! -r /proc/self/environ ]] || mapfile -td '' inherited </proc/self/environ
  environment=()
  for entry in "${inherited[@]}"; do
    [[ $entry != [[:lower:]]* || ! $entry =~ ^[a-z_]+= ]] || environment+=("$entry")
  done
  environment+=("${settings[@]}")
}
