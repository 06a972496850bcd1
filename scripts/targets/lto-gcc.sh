# shellcheck shell=bash

prepare() { need_boost; }

run_tests() { run_suite switching_suite; }
