# Prints the cards to compile for, and below them the nvcc to use, which it installs if need be.
# shellcheck source-path=SCRIPTDIR/../scripts

source "$(dirname "$(readlink -f "$0")")/../scripts/lib/common.sh"
source "$root/scripts/lib/build.sh"

cards=$(list_cards)
need_torch "$cards" >&2
need_nvcc "$cards" >&2
if [[ -n ${kernels_note:-} ]]; then say "$kernels_note"; fi
printf '%s\n' "$architectures" "$nvcc"
