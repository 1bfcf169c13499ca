# Installs what a build needs, then configures and builds in build/. Silent when all is up to date.

source "$root/scripts/lib/packages.sh"
source "$root/scripts/lib/environments.sh"
source "$root/scripts/lib/torch.sh"
source "$root/scripts/lib/cuda.sh"

# app/gpt2_finetune.cpp is the command gpt2-finetune.
commands=("$root"/app/*.cpp)
commands=("${commands[@]##*/}")
commands=("${commands[@]%.cpp}")
commands=("${commands[@]//_/-}")

# A line for each flag that makes clang read the C++ library of our GCC, and not the system's older one.
gcc_library_flags() {
  echo -nostdinc++
  "${CXX:-g++}" -E -v -x c++ /dev/null 2>&1 | sed -n 's|^ \(/[^ ]*/c++[^ ]*\)$|-isystem\1|p'
}

cached_setting() { sed -n "s/^$2:[A-Z]*=//p" "$1/CMakeCache.txt" 2>/dev/null || true; }

# configure FOLDER NAME=VALUE...: runs CMake unless the folder has these settings already.
configure() {
  local folder=$1 setting old stale=
  shift
  # A folder made by an older CMake would keep that CMake and its compiler.
  if [[ $(cached_setting "$folder" CMAKE_CACHE_MAJOR_VERSION) == 3 ]]; then rm "$folder"/{CMakeCache.txt,build.ninja}; fi
  [[ -e $folder/build.ninja ]] || stale=yes
  for setting; do
    old=$(cached_setting "$folder" "${setting%%=*}")
    if [[ $old == "${setting#*=}" ]]; then continue; fi
    stale=yes
    # Given another compiler, CMake would start again by itself and forget the other settings.
    if [[ $setting == CMAKE_CUDA_COMPILER=* && -n $old ]]; then rm "$folder/CMakeCache.txt"; fi
  done
  if [[ -z $stale ]]; then return; fi
  if [[ -n ${kernels_note:-} ]]; then say "$kernels_note"; fi
  cmake -S "$root" -B "$folder" -G Ninja --log-level=WARNING "${@/#/-D}"
}

compile() {
  local settings=("HEADROOM_PYTHON=$python" "HEADROOM_CUDA_ARCHITECTURES=$architectures")
  local targets=(modules/all "${commands[@]/#/bin/}")
  if [[ -n $nvcc ]]; then settings+=("CMAKE_CUDA_COMPILER=$nvcc"); fi
  # The tests are never switched off again: that would change the flags, and recompile the product.
  if [[ $1 == tests ]]; then settings+=(HEADROOM_TESTS=ON) targets=(all); fi
  configure "$root/build" "${settings[@]}"
  # These let clones share ccache's objects, with precompiled headers too.
  CCACHE_BASEDIR=$root CCACHE_SLOPPINESS=pch_defines,time_macros \
    ninja -C "$root/build" -j "$(job_count)" "${targets[@]}" |
    sed -u -E '/^ninja: (Entering directory|no work to do)|Re-checking globbed directories/d' ||
    die "the build failed"
}

# build product|tests: also sets `python`.
build() {
  local cards
  need_packages "$1"
  cards=$(list_cards)
  need_torch "$cards"
  need_nvcc "$cards"
  locked "$root/build/.lock" compile "$1"
} </dev/null >&2
