# shellcheck shell=bash

prepare() { need_boost; }

run_tests() {
  need_packages strace
  build
  run_suite
  run_suite linux_suite
  run_system_tests linux
}
