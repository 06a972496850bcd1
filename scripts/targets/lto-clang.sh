# shellcheck shell=bash
# shellcheck source=scripts/targets/tsan-o0.sh
source "${root:?}/scripts/targets/tsan-o0.sh"
