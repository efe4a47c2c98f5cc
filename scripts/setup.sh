# shellcheck shell=bash
# Sourced by the other scripts: installs what they need, and builds. Leaves them in the checkout.

cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/.." || exit
ROOT=$PWD
export ISOHEAP_TEST_CONDA=${ISOHEAP_TEST_CONDA:-$ROOT/.deps/conda}
export ISOHEAP_TEST_CUDA=${ISOHEAP_TEST_CUDA:-$ROOT/.deps/cuda}

# Debian's modules are invisible to another python3 that comes first in PATH.
PYTHON=/usr/bin/python3

say() {
  echo "== $*" >&2
}

# Shows a command's output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) && return
  printf '%s\n' "$output" "failed: $*" >&2
  return 1
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

need_packages() {
  local package missing=()
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=120)
  if ! command -v dpkg-query >/dev/null; then
    say "This is not Debian; taking it that you have the equivalents of: $*"
    return
  fi
  for package; do
    case $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) in
    installed* | triggers*) ;;
    *) missing+=("$package") ;;
    esac
  done
  ((${#missing[@]})) || return 0
  say "Installing missing Debian packages: ${missing[*]}"
  if ((EUID != 0)) && ! command -v sudo >/dev/null; then
    say "That takes root, and there is no sudo. As root, run: apt-get install ${missing[*]}"
    return 1
  fi
  # One broken source fails the update, but need not keep us from installing.
  quietly as_root "${apt[@]}" update || true
  # A conflict, such as a cross compiler's with gcc-multilib, is for the user to settle.
  quietly as_root "${apt[@]}" install --yes --no-remove --no-install-recommends "${missing[@]}"
}

# Debian starts a daemon as it installs it, unless a policy forbids that.
need_daemon_packages() (
  policy=/usr/sbin/policy-rc.d
  if [[ ! -e $policy ]]; then
    trap 'as_root rm -f $policy' EXIT
    printf '#!/bin/sh\nexit 101\n' | as_root install /dev/stdin $policy
  fi
  need_packages "$@"
)

need_build_packages() { # [PACKAGE...]
  need_packages gcc gfortran libc6-dev libdw-dev libfabric-dev libhwloc-dev libpmix-dev \
    libsodium-dev libucx-dev meson ninja-build openmpi-bin pkg-config python3 "$@"
}

need_quick_test_packages() { # [PACKAGE...]
  need_build_packages g++ iproute2 libcmocka-dev procps python3-pytest python3-pytest-xdist \
    util-linux "$@"
}

need_test_packages() {
  need_quick_test_packages autoconf clang cmake gdb git libclang-rt-dev libomp-dev libopenmpi-dev \
    environment-modules locales make man-db nftables valgrind xz-utils
}

# Debian 12 has neither prterun nor a recent UCX. The tests that need them skip without them.
need_conda() {
  [[ ! -x $ISOHEAP_TEST_CONDA/bin/prterun ]] || return 0
  if ! command -v micromamba >/dev/null; then
    say "No micromamba, so no Open MPI 5 from conda-forge: the tests that need it will skip"
    return
  fi
  say "Installing Open MPI 5, UCX 1.22 and libfabric 2 from conda-forge in $ISOHEAP_TEST_CONDA"
  quietly micromamba create --yes --prefix "$ISOHEAP_TEST_CONDA" \
    --override-channels --channel conda-forge openmpi=5 ucx=1.22 libfabric=2
}

# By itself, as it has the same commands as Open MPI.
need_mpich() {
  local folder=${ISOHEAP_TEST_CONDA%/*}/mpich
  [[ ! -x $folder/bin/mpiexec.hydra ]] || return 0
  if ! command -v micromamba >/dev/null; then
    say "No micromamba, so no MPICH from conda-forge: the tests that need it will skip"
    return
  fi
  say "Installing MPICH from conda-forge in $folder"
  quietly micromamba create --yes --prefix "$folder" \
    --override-channels --channel conda-forge mpich=5
}

# Debian has nvcc and cuda.h only in non-free. The tests compile with them, and need no GPU.
need_cuda() {
  if command -v nvcc >/dev/null || [[ -x $ISOHEAP_TEST_CUDA/bin/nvcc ]]; then
    return
  fi
  if ! command -v micromamba >/dev/null; then
    say "No micromamba, so no nvcc from conda-forge: the tests that need it will skip"
    return
  fi
  say "Installing nvcc from conda-forge in $ISOHEAP_TEST_CUDA"
  quietly micromamba create --yes --prefix "$ISOHEAP_TEST_CUDA" \
    --override-channels --channel conda-forge cuda-nvcc-impl=13
}

# configure FOLDER [MESON_OPTION...]: in CI, a warning is an error.
configure() {
  local folder=$1 again=() strict=false
  shift
  [[ ! -f $folder/build.ninja ]] || again=(--reconfigure)
  [[ -z ${CI-} ]] || strict=true
  quietly meson setup "${again[@]}" "$folder" --prefix="$ROOT/$folder/prefix" -Dwerror=$strict "$@"
}

# build FOLDER [MESON_OPTION...]: also installs, into FOLDER/prefix.
build() {
  say "Building in $1/"
  configure "$@"
  quietly meson install -C "$1"
}

# What users get, in build-dev/: for the demo and the benchmarks.
build_release() {
  build build-dev -Db_ndebug=true
}

# Optimised as a release is, but with assertions.
build_for_tests() { # FOLDER [MESON_OPTION...]
  build "$1" -Db_ndebug=false -Dtests=true "${@:2}"
}

# run_tests FOLDER [PYTEST_ARGUMENT...]: tests what `build FOLDER` made.
run_tests() {
  ISOHEAP_TEST_BUILD=$ROOT/$1 ISOHEAP_TEST_PREFIX=$ROOT/$1/prefix "$PYTHON" -m pytest "${@:2}"
}

# As run_tests, but three files at a time, since a test spends much of its time waiting for a launcher
# or a time-out. A file's tests stay together, because they share programs and jobs.
run_test_files() {
  run_tests "$1" --numprocesses=3 --dist=loadfile "${@:2}"
}

# As run_tests, but two tests at a time: for one long file, whose tests share no jobs.
run_tests_in_pairs() {
  run_tests "$1" --numprocesses=2 "${@:2}"
}
