# shellcheck shell=bash
# shellcheck disable=SC2034 # For ./dev lint.

tidy_rank=1

prepare() { need_boost; }

run_tests() {
  need_packages strace
  build
  run_suite
  run_suite linux_suite
  run_system_tests linux
  run_protocol_tests
}
