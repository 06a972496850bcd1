# shellcheck shell=bash
# shellcheck source=scripts/targets/freebsd.sh
source "${root:?}/scripts/targets/freebsd.sh"

# Two presets: arm64 goes into build/macos/, and x86-64 into build/macos-x86-64/.
build() {
  local target
  for target in macos macos-x86-64; do
    build_preset "$@"
  done
}

run_tests() {
  build echo
  # The workflow is what runs this target for real.
  need_packages shellcheck
  need_conda_program actionlint 1.7.12
  "${conda_bin:?}/actionlint" "$root"/.github/workflows/*.yml
}
