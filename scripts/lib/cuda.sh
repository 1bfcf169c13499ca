# Decides which cards the CUDA kernels are compiled for, and by which nvcc.

cuda_toolkit='cuda-toolkit[nvcc,nvvm,crt,cccl,cudart]==13.0.2'

# The major CUDA version of the torch in `python`, or nothing for a CPU-only one. Importing torch would be slow.
torch_cuda_version() {
  "$python" -c 'import importlib.util, os, runpy
folder = importlib.util.find_spec("torch").submodule_search_locations[0]
print((runpy.run_path(os.path.join(folder, "version.py"))["cuda"] or "").split(".")[0])' 2>/dev/null ||
    die "$python has no torch"
}

find_nvcc() {
  local candidate
  for candidate in "${CUDACXX:-nvcc}" "${CUDA_HOME:-/usr/local/cuda}"{,-"$1"}/bin/nvcc; do
    if [[ $("$candidate" --version 2>/dev/null) == *"release $1."* ]]; then
      realpath "$(command -v "$candidate")"
      return 0
    fi
  done
  return 1
}

fill_nvcc_environment() {
  say "downloading NVIDIA's CUDA 13.0 compiler (0.1 GB) into $1"
  pip_install "$1" "$cuda_toolkit"
  # nvcc and CMake look for names that a wheel cannot hold, because they are links.
  local toolkit=("$1"/lib/python*/site-packages/nvidia/cu13)
  ln -s lib "${toolkit[0]}/lib64"
  ln -s libcudart.so.13 "${toolkit[0]}/lib/libcudart.so"
  ln -s "${toolkit[0]}" "$1/toolkit"
}

# need_nvcc CARDS: sets `architectures` and `nvcc`, both empty if there are no kernels to compile.
need_nvcc() {
  local version folder
  nvcc=
  architectures=${HEADROOM_CUDA_ARCHITECTURES-$(awk '$1 >= 75 { print $1 }' <<<"$1" | uniq | paste -sd';')}
  if [[ -z $architectures ]]; then return; fi
  version=$(torch_cuda_version)
  if [[ -z ${HEADROOM_CUDA_ARCHITECTURES:-} && (-z $version || $python == "$environments"/*-cpu/*) ]]; then
    architectures= # this torch cannot use the cards
    return
  fi
  version=${version:-13}
  if nvcc=$(find_nvcc "$version"); then return; fi
  if ((version != 13)); then
    # PyPI's nvidia-cuda-nvcc-cu12 holds ptxas but no nvcc.
    [[ -z ${HEADROOM_CUDA_ARCHITECTURES:-} ]] || die "compiling the kernels needs CUDA Toolkit $version's nvcc"
    architectures=
    kernels_note="found no nvcc for CUDA $version, so the GPU will run the slower reference ops. For Headroom's"
    kernels_note+=" own kernels, install CUDA Toolkit $version, or NVIDIA driver 580 or later"
    return
  fi
  folder=$environments/nvcc-$(digest <<<"$cuda_toolkit")
  need_environment "$folder" "" fill_nvcc_environment
  nvcc=$(realpath "$folder/toolkit/bin/nvcc")
}
