# shellcheck shell=bash
# shellcheck disable=SC2034 # For ./dev lint.

tidy_rank=3
has_brief_run=1

prepare() { need_wasi_compiler; }

become() {
  need_wasmtime "${wasip1_wasmtime:?}"
  grant_files "$@"
  local address addresses
  addresses=$(flag_values --listen "$@")
  # Only the host can bind, so it must know the examples' default.
  if [[ -z $addresses && " $* " != *" --help "* ]] && grep -qaF -- --listen "${bin:?}/$1.wasm"; then
    addresses=127.0.0.1:9000
  fi
  for address in $addresses; do
    [[ $address != :* ]] || address=0.0.0.0$address
    # The guest explains a malformed address better than the host does.
    [[ ! $address =~ :[0-9]+$ ]] || grants+=(-S "tcplisten=$address")
  done
  grants+=(-S preview2=n)
  become_wasmtime "$bin/$1.wasm" "${@:2}"
}

# It needs the relay of tests/system/wasip1/.
run_protocol_suite() { run_node_tests wasip1/protocols; }

run_tests() {
  build_core
  need_wasmtime "${wasip1_wasmtime:?}"
  run_system_tests wasi wasip1 wasm
  run_protocol_tests_unless_brief protocols/wasi
}
