# shellcheck shell=bash
# The protocol libraries' dependencies and tests, on any target.

prepare_protocols() { :; }

run_protocol_tests() { :; }
