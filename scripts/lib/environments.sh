# Private Python environments in the cache, shared by every clone. A finished one is never changed: other
# contents get another name. One with no `.ready` file was interrupted, and is made again.

environments=$cache/environments

digest() { sha256sum | cut -c1-12; }

is_ready() { [[ -e $1/.ready && -x $1/bin/python ]]; }

pip_install() {
  "$1/bin/python" -I -m pip install --disable-pip-version-check --no-warn-conflicts "${@:2}" ||
    die "pip could not install ${*:2}. Check the network and the free space in $cache, then run this again"
}

# need_environment FOLDER PYTHON FILL ARGS...: makes it, with any Python if that is empty, and calls
# FILL FOLDER ARGS...
need_environment() {
  is_ready "$1" || locked "$1.lock" make_environment "$@"
}

make_environment() {
  local folder=$1 base=$2
  if is_ready "$folder"; then return; fi
  if [[ -z $base ]]; then
    find_python >/dev/null || install_packages python3-venv
    base=$(find_python) || die "found no Python from 3.11 to 3.14 with the venv module; put one on the PATH"
  fi
  rm -rf "$folder"
  "$base" -m venv "$folder" || die "$base could not make $folder. Run: sudo apt-get install python3-venv"
  "$3" "$folder" "${@:4}"
  sync -f "$folder"
  touch "$folder/.ready"
}

# Sets `test_python`: one that imports the torch of `python`, and the packages of the tests and benchmarks.
# shellcheck disable=SC2034 # not every script reads it
need_test_python() {
  local requirements=$root/requirements/test.txt folder
  if [[ -n ${HEADROOM_PYTHON:-} ]] && "$python" -c 'import importlib.util as u, sys
sys.exit(not all(map(u.find_spec, ["numpy", "pytest", "transformers"])))'; then
    test_python=$python
    return
  fi
  folder=$environments/test-$(cat "$requirements" - <<<"$python" | digest)
  need_environment "$folder" "$python" fill_test_environment "$requirements"
  test_python=$folder/bin/python
}

# It sees the packages of `python` without holding a second torch, and adds what importing that torch needs.
fill_test_environment() {
  local site=("$1"/lib/python*/site-packages)
  say "installing the packages of the tests and benchmarks in $1 (with PyPI's torch, up to 2.2 GB to download)"
  "$python" -c 'import sys; print(*(p for p in sys.path if p.endswith("-packages")), sep="\n")' \
    >"${site[0]}/torch-environment.pth"
  pip_install "$1" torch -r "$2"
}
