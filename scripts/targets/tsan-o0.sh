# shellcheck shell=bash

prepare() {
  need_boost
  need_clang
}

run_tests() { run_suite switching_suite; }
