# What every script starts with: the checkout, the cache, messages, and the refusal of other systems.
# It must parse in macOS's bash 3.2, so that the refusal is what a Mac user sees.

set -euo pipefail

say() { printf 'headroom: %s\n' "$*" >&2; }
die() {
  say "$@"
  exit 1
}

supported="Headroom runs on 64-bit Linux: Debian 12, Ubuntu 22.04 or later, or Windows through WSL2"
case "$(uname -sm)" in
  "Linux x86_64" | "Linux aarch64") ;;
  *) die "this is $(uname -sm). $supported" ;;
esac
glibc=$(getconf GNU_LIBC_VERSION 2>/dev/null) || glibc="glibc 2.0"
glibc=${glibc#glibc 2.}
[ "${glibc%%.*}" -ge 28 ] || die "PyTorch needs glibc 2.28 or later, which this system lacks. $supported"

shopt -s inherit_errexit nullglob

root=$(realpath "${BASH_SOURCE[0]%/*}/../..")
cache=$(realpath -m "${HEADROOM_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/headroom}")

has() { command -v "$1" >/dev/null; }

# locked FILE COMMAND...: runs the command in a subshell, once no other holder of FILE is left.
locked() (
  mkdir -p "${1%/*}"
  exec 9>"$1"
  if ! flock -n 9; then
    say "waiting for another set-up to finish"
    flock 9
  fi
  "${@:2}"
)

# Jobs to run at once: one a core, and 1.5 GiB of free memory for each.
job_count() {
  local free jobs cores limit=/sys/fs/cgroup/memory.max
  free=$(awk '/^MemAvailable/ { print $2 }' /proc/meminfo)
  if [[ -r $limit && $(<"$limit") != max ]] && (($(<"$limit") / 1024 < free)); then free=$(($(<"$limit") / 1024)); fi
  jobs=$((free / (1536 * 1024)))
  cores=$(env -u OMP_NUM_THREADS nproc)
  echo "${CMAKE_BUILD_PARALLEL_LEVEL:-$((jobs < 1 ? 1 : jobs < cores ? jobs : cores))}"
}

# The checkout's files, committed or new, each ended by a null byte. Run it in the checkout's root.
source_files() {
  local file
  git ls-files -z --cached --others --exclude-standard | while IFS= read -r -d '' file; do
    if [[ -f $file ]]; then printf '%s\0' "$file"; fi
  done
}
