# shellcheck shell=bash disable=SC2034,SC2154 # the parts share variables
# Finds the launcher. Owns the variables below, which choose_launcher sets.

launcher=() # its first words
kind=       # orte (Open MPI 4), prrte (Open MPI 5 or prterun), hydra, slurm or other
dialect=    # who translates options for it: mpirun, hydra, srun or other
called_as=  # its argv[0], where that matters

# Sets `kind` for the program at a path. Asking it takes as long as a job, so that comes last.
identify() {
  local real=${1%/*}/orterun folder
  [[ $1 -ef $real ]] || real=$(readlink -f -- "$1")
  folder=${real%/*}
  case ${real##*/} in
  oshrun) kind=self ;;
  orterun) kind=orte ;;
  prte | prterun) kind=prrte ;;
  srun) kind=slurm ;;
  *hydra* | *mpich*) kind=hydra ;;
  mpirun* | mpiexec*)
    if [[ -e $folder/ompi_info ]]; then
      [[ -e $folder/orted ]] && kind=orte || kind=prrte
    else
      case $("$1" --version 2>&1 </dev/null) in
      *Isoheap*) kind=self ;;
      *HYDRA* | *'Intel(R) MPI'*) kind=hydra ;;
      *OpenRTE* | *'(Open MPI) '[1-4].*) kind=orte ;;
      *PRRTE* | *'(Open MPI) '*) kind=prrte ;;
      *) kind=other ;;
      esac
    fi
    ;;
  *) kind=other ;;
  esac
}

take_named_launcher() {
  local path named="ISOHEAP_LAUNCHER=$ISOHEAP_LAUNCHER"
  if [[ -f $ISOHEAP_LAUNCHER ]]; then # a path, perhaps with spaces
    launcher=("$ISOHEAP_LAUNCHER")
  else
    read -ra launcher <<<"$ISOHEAP_LAUNCHER"
  fi
  path=$(type -P -- "${launcher[0]-}") || die "$named: no such program"
  identify "$path"
  [[ $kind != self ]] || die "$named is oshrun itself; name mpirun, prterun or srun"
}

find_launcher() {
  local folders folder name hydra=
  if [[ -n ${SLURM_JOB_ID-} ]] && hash srun 2>/dev/null; then
    launcher=(srun) kind=slurm
    return
  fi
  IFS=: read -ra folders <<<"$PATH"
  for folder in "${folders[@]}"; do
    for name in mpirun mpirun.openmpi prterun mpiexec.hydra; do
      launcher=("${folder:-.}/$name")
      [[ -f ${launcher[0]} && -x ${launcher[0]} ]] || continue
      identify "${launcher[0]}"
      [[ $kind != hydra ]] || hydra=${hydra:-${launcher[0]}}
      [[ $kind == orte || $kind == prrte ]] || continue
      # Called by its path, mpirun puts its folders first in each PE's PATH and LD_LIBRARY_PATH.
      called_as=$name
      return
    done
  done
  [[ -n $hydra ]] || die "no launcher in PATH; install Open MPI (Debian: openmpi-bin), PRRTE or" \
    "MPICH, or set ISOHEAP_LAUNCHER"
  launcher=("$hydra") kind=hydra
}

choose_launcher() {
  if [[ -n ${ISOHEAP_LAUNCHER-} ]]; then take_named_launcher; else find_launcher; fi
  case $kind in
  orte | prrte) dialect=mpirun ;;
  hydra) dialect=hydra ;;
  slurm) dialect=srun ;;
  *) dialect=other ;;
  esac
}
