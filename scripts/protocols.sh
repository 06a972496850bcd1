# shellcheck shell=bash
# The protocol libraries' dependencies and tests, on any target.

prepare_protocols() {
  need_packages openssl
  need_boost_headers
  need_debian_source trixie mbedtls
  need_debian_source trixie wslay
  export POLDER_MBEDTLS_DIR=${cache:?}/trixie-mbedtls/source POLDER_WSLAY_DIR=$cache/trixie-wslay/source
  export POLDER_TEST_CERTIFICATES=$cache/test-certificates
}

run_protocol_tests() {
  local folders=(protocols)
  need_packages curl nginx-light
  run_suite protocol_suite
  if [[ ${target:?} == linux ]]; then
    need_packages chromium wrk
    folders+=(protocols/linux)
  fi
  run_node_tests "${folders[@]}"
}
