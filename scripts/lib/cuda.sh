# Decides which cards the CUDA kernels are compiled for, and by which nvcc.

# The major CUDA version of the torch in `python`, or nothing for a CPU-only one. Importing torch would be slow.
torch_cuda_version() {
  "$python" -c 'import importlib.util, os, runpy
folder = importlib.util.find_spec("torch").submodule_search_locations[0]
print((runpy.run_path(os.path.join(folder, "version.py"))["cuda"] or "").split(".")[0])' 2>/dev/null ||
    die "$python has no torch"
}

# Each nvcc refuses a GCC newer than it knows. GCC 16 is known from CUDA 13.4.
accepts_compiler() { "$1" -ccbin "${CUDAHOSTCXX:-${CXX:-g++}}" -E -x cu /dev/null &>/dev/null; }

find_nvcc() {
  local candidate
  for candidate in "${CUDACXX:-nvcc}" "${CUDA_HOME:-/usr/local/cuda}"{,-"$1"}/bin/nvcc; do
    if [[ $("$candidate" --version 2>/dev/null) == *"release $1."* ]] && accepts_compiler "$candidate"; then
      realpath "$(command -v "$candidate")"
      return 0
    fi
  done
  return 1
}

fill_nvcc_environment() {
  say "downloading NVIDIA's CUDA 13.5 compiler ($3) into $1"
  pip_install "$1" "$2"
  # nvcc and CMake look for names that a wheel cannot hold, because they are links.
  local installed=("$1"/lib/python*/site-packages/nvidia/cu13)
  ln -s lib "${installed[0]}/lib64"
  ln -s libcudart.so.13 "${installed[0]}/lib/libcudart.so"
  ln -s "${installed[0]}" "$1/toolkit"
}

# need_nvcc CARDS: sets `architectures` and `nvcc`, both empty if there are no kernels to compile.
need_nvcc() {
  local version folder toolkit parts=nvcc,nvvm,crt,cccl,cudart size="0.1 GB"
  nvcc=
  architectures=${HEADROOM_CUDA_ARCHITECTURES-$(awk '$1 >= 75 { print $1 }' <<<"$1" | uniq | paste -sd';')}
  if [[ -z $architectures ]]; then return; fi
  version=$(torch_cuda_version)
  if [[ -z $version || $python == "$environments"/*-cpu/* ]]; then
    # This torch cannot use a card, so kernels are compiled only on request, and it has no cuBLAS to lend them.
    architectures=${HEADROOM_CUDA_ARCHITECTURES:-}
    if [[ -z $architectures ]]; then return; fi
    parts+=,cublas size="with cuBLAS, 0.5 GB"
  fi
  version=${version:-13}
  if nvcc=$(find_nvcc "$version"); then return; fi
  if ((version != 13)); then
    # PyPI's nvidia-cuda-nvcc-cu12 holds ptxas but no nvcc.
    local cure="install CUDA Toolkit $version and set CUDAHOSTCXX to a g++ that it supports"
    [[ -z ${HEADROOM_CUDA_ARCHITECTURES:-} ]] || die "to compile the kernels, $cure"
    architectures=
    kernels_note="found no usable nvcc for CUDA $version, so the GPU will run the slower reference ops."
    kernels_note+=" For Headroom's own kernels, install NVIDIA driver 580 or later, or $cure"
    return
  fi
  toolkit="cuda-toolkit[$parts]==13.5.1"
  folder=$environments/nvcc-$(digest <<<"$toolkit")
  need_environment "$folder" "" fill_nvcc_environment "$toolkit" "$size"
  nvcc=$(realpath "$folder/toolkit/bin/nvcc")
}
