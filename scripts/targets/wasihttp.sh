# shellcheck shell=bash
# shellcheck disable=SC2034 # For ./dev lint.

tidy_rank=2

prepare() {
  need_wasi_compiler
  need_wit_bindgen
}

# The host listens, and starts the program anew in each instance. So this speaks for it, and gives it its arguments in a
# copy of the component.
become() {
  need_component_wasmtime
  local address copy
  address=$(flag_values --listen "$@" | tail -1)
  copy=${bin:?}/../runs/$1-$(printf '%s\0' "$@" | cksum | cut -d' ' -f1).wasm
  mkdir -p "$bin/../runs"
  find "$bin/../runs" -type f -mmin +60 -delete
  node "${root:?}/wasm/set-arguments.mjs" "$bin/$1.wasm" "$copy.$$" -- "${@:2}"
  mv "$copy.$$" "$copy"
  local filter=(cat)
  [[ ! -e $bin/$1.wasm.map ]] || filter=(node "$root/tools/wasm/symbolize.mjs" "$bin/$1.wasm")
  exec "$WASMTIME" serve -O pooling-allocator=n --addr "${address:-127.0.0.1:9000}" "$copy" 2> >("${filter[@]}" | announce_address)
}

announce_address() {
  local line
  while IFS= read -r line; do
    if [[ $line =~ ^Serving\ HTTP\ on\ http://(.*)/$ ]]; then
      echo "listening on ${BASH_REMATCH[1]}"
    else
      printf '%s\n' "$line" >&2
    fi
  done
}

run_tests() {
  build http_server reverse_proxy plain_service protocol_suite service_scenarios
  need_component_wasmtime
  run_node_tests wasihttp
}
