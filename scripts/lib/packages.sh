# The system's packages. They are looked for by program or header, so one installed by other means counts.

install_packages() {
  local as_root=() command="sudo apt-get update && sudo apt-get install -y $*"
  has apt-get || die "packages are missing, and there is no apt here. Install the equivalent of: $command"
  if (($(id -u) != 0)); then
    sudo -n true 2>/dev/null || die "packages are missing, and installing them needs root. Run: $command"
    as_root=(sudo -n)
  fi
  say "installing $*"
  "${as_root[@]}" apt-get -qq update || say "apt-get update failed; trying with the lists at hand"
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get -q -y -o DPkg::Lock::Timeout=600 --no-install-recommends install "$@" ||
    die "could not install the packages. Run: $command"
}

# dependencies product|tests: a line "HEADER PACKAGE LIBRARY..." for each that CMake looks for.
dependencies() {
  local skip=
  if [[ $1 == product ]]; then skip='/^if(HEADROOM_TESTS)/,/^endif/d;'; fi
  sed -n "$skip"' s/^ *headroom_dependency([^ ]* \(.*\))$/\1/p' "$root/third_party/dependencies.cmake"
}

has_header() {
  local prefix prefixes path
  IFS=: read -r -a prefixes <<<"${CMAKE_PREFIX_PATH:-}"
  for prefix in "${prefixes[@]}" /usr/local /usr; do
    for path in "$prefix/include/$1" "$prefix"/include/*-linux-gnu/"$1"; do
      if [[ -e $path ]]; then return 0; fi
    done
  done
  return 1
}

# Prints a Python that torch supports and that can make an environment with pip in it.
find_python() {
  local candidate
  for candidate in python3 /usr/bin/python3 python3.{14..11}; do
    if "$candidate" -c 'import ensurepip, ssl, sys, venv
sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 14))' 2>/dev/null; then
      echo "$candidate"
      return 0
    fi
  done
  return 1
}

# need_version NAME LEAST COMMAND...: stops unless the first number that the command prints is at least LEAST.
need_version() {
  local found=none
  if [[ $("${@:3}" 2>/dev/null) =~ [0-9][0-9.]* ]]; then
    found=${BASH_REMATCH[0]}
    if sort -C -V <<<"$2"$'\n'"$found"; then return; fi
  fi
  die "building needs $1 $2 or later, as $3 (found: $found). See docs/install.md"
}

# These two are not installed: Debian 12 and Ubuntu 24.04 have only older ones.
check_toolchain() {
  need_version GCC 16 "${CXX:-g++}" -dumpfullversion
  need_version CMake 4.4 cmake --version
}

# need_packages product|tests [PROGRAM...]: installs what the build lacks, and the programs named.
need_packages() {
  local missing=() program header package
  check_toolchain
  has ar || missing+=(binutils)
  has ninja || missing+=(ninja-build)
  has curl || missing+=(curl ca-certificates)
  for program in ccache "${@:2}"; do has "$program" || missing+=("$program"); done
  while read -r header package _; do
    has_header "$header" || missing+=("$package")
  done < <(dependencies "$1")
  if ((${#missing[@]} == 0)); then return; fi
  # Asked for now as well, so that a user without root is given one command and not two.
  find_python >/dev/null || missing+=(python3-venv)
  install_packages "${missing[@]}"
}
