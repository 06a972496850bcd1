# shellcheck shell=bash
# shellcheck disable=SC2034 # For ./dev test.
# Not a preset: polder-cc, and other people's programs that it builds, against their real peers.
# shellcheck source=scripts/ported.sh
source "${root:?}/scripts/ported.sh"

has_brief_run=1

build() { "$root/dev" sdk; }

run_tests() {
  export POLDER_SDK_TARGETS=wasip3
  is_brief "the SDK's other hosts, and more programs" || POLDER_SDK_TARGETS="wasip3 wasip2 wasip1 web"
  # shellcheck disable=SC2086 # Target names have no spaces.
  need_sdk $POLDER_SDK_TARGETS
  need_wasmtime "${wasip1_wasmtime:?}"
  export POLDER_WASIP1_WASMTIME=$WASMTIME POLDER_WASM_CACHE=${cache:?}/wasm-links
  unset WASMTIME # polder-run has its own.
  need_packages nginx-light
  need_ported memcached curl
  run_node_tests sdk
  [[ $POLDER_SDK_TARGETS == *web* ]] || return 0

  need_packages chromium firefox-esr mosquitto-clients postgresql-15 redis-server
  need_ported redis mosquitto postgresql-17 cpp-httplib
  run_node_tests sdk/more
}
