# Chooses the torch wheel that suits the cards and the driver, and installs it.

torch_index=${HEADROOM_TORCH_INDEX-https://download.pytorch.org/whl}

# A line "CAPABILITY DRIVER", such as "75 580", for each card that a working driver shows, oldest card first.
# nvidia-smi can take seconds to wake a card, so its answer is kept until the next boot or driver.
list_cards() {
  local PATH=$PATH:/usr/lib/wsl/lib answer saved
  has nvidia-smi || return 0
  saved=$cache/cards/$({ cat /proc/sys/kernel/random/boot_id /proc/driver/nvidia/version || true; } 2>&1 | digest)
  if [[ ! -s $saved ]]; then
    answer=$(nvidia-smi --query-gpu=compute_cap,driver_version --format=csv,noheader 2>/dev/null) || return 0
    mkdir -p "${saved%/*}"
    sed -nE 's/^([0-9]+)\.([0-9]), ([0-9]+).*/\1\2 \3/p' <<<"$answer" | sort -n >"$saved.$$"
    mv "$saved.$$" "$saved"
  fi
  cat "$saved"
}

# wheel_for CARDS: cpu, cu126 or cu132.
wheel_for() {
  local oldest newest driver
  read -r oldest driver <<<"$1"
  read -r newest _ <<<"${1##*$'\n'}"
  if [[ -z $1 ]] || ((newest < 50)); then
    echo cpu
  elif ((driver >= 580 && (oldest >= 75 || newest >= 100))); then
    echo cu132
  elif ((driver >= 525 && newest < 100)); then
    echo cu126
  else
    say "NVIDIA driver $driver is too old to run PyTorch on this card; install version 580 or later"
    echo cpu
  fi
}

# 2.14 is the last release for CUDA 12, and so for cards before Turing and drivers before 580.
torch_version() { if [[ $1 == cu126 ]]; then echo 2.14.1; else echo 2.16.0; fi; }
torch_folder() { echo "$environments/torch-$(torch_version "$1")-$1"; }

index_has() { [[ -n $torch_index ]] && curl -fsL --max-time 10 -o /dev/null "$torch_index/$1/torch/"; }

# need_torch CARDS: sets `python`, whose torch the build uses.
need_torch() {
  local wheel folder
  if [[ -n ${HEADROOM_PYTHON:-} ]]; then
    python=$(command -v "$HEADROOM_PYTHON") || die "HEADROOM_PYTHON is $HEADROOM_PYTHON, which is no program"
    python=$(realpath --no-symlinks "$python")
    return
  fi
  wheel=$(wheel_for "$1")
  if [[ $wheel == cu126 ]] && ! is_ready "$(torch_folder cu126)" && ! index_has cu126; then
    say "this card or driver needs PyTorch for CUDA 12.6, and PyTorch's index is out of reach, so only the CPU" \
      "will work. Set HEADROOM_TORCH_INDEX to a mirror, or HEADROOM_PYTHON to a Python that has that wheel"
    wheel=cpu
  fi
  folder=$(torch_folder "$wheel")
  need_environment "$folder" "" fill_torch_environment "$wheel"
  python=$folder/bin/python
}

fill_torch_environment() {
  local folder=$1 wheel=$2 torch
  torch=torch==$(torch_version "$wheel")
  if [[ $wheel == cu132 ]]; then
    say "downloading PyTorch for CUDA 13.2 (about 3 GB) into $folder"
    pip_install "$folder" "$torch"
  elif [[ $wheel == cu126 ]]; then
    say "downloading PyTorch for CUDA 12.6 (a few GB) into $folder"
    pip_install "$folder" --index-url "$torch_index/cu126" "$torch"
  elif index_has cpu; then
    say "downloading PyTorch for the CPU (a few hundred MB) into $folder"
    pip_install "$folder" --no-deps --index-url "$torch_index/cpu" "$torch"
  else
    # PyPI has only the CUDA wheel, whose CPU library links two of NVIDIA's.
    say "PyTorch's index is out of reach; downloading PyPI's wheel (0.55 GB) into $folder"
    pip_install "$folder" --no-deps "$torch" nvidia-cuda-runtime==13.2.86 nvidia-cuda-cupti==13.2.86
  fi
  # httpx2 2.19 overflows on a very long HF_HUB_ETAG_TIMEOUT, which users of a Hub mirror set.
  pip_install "$folder" huggingface_hub 'httpx2<2.19'
}
