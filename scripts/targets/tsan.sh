# shellcheck shell=bash
# shellcheck source=scripts/targets/asan.sh
source "${root:?}/scripts/targets/asan.sh"
