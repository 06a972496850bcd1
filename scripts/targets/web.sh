# shellcheck shell=bash
# shellcheck disable=SC2034 # For ./dev lint.

tidy_rank=6
has_brief_run=1

prepare() {
  if [[ -z ${EMSDK:-} ]]; then
    local version=4.0.9
    need_conda_program emscripten "$version"
    local prefix=${cache:?}/emscripten-$version/env
    # Not its bin folder, whose Node.js and Binaryen would hide the ones that the tests expect.
    export PATH=$prefix/lib/emscripten-$version:$PATH EMSDK_PYTHON=$prefix/bin/python3
  fi
  need_wasm_tools
}

become() {
  need_node_modules
  local grants=()
  # These find their ports as they run.
  [[ $1 != *suite && $1 != soak && $1 != slow_requests ]] || grants=(--allow-listen 'localhost:*' --allow-dial 'localhost:*')
  exec node "${root:?}/web/node/run.js" "${grants[@]}" "${bin:?}/$1.wasm" "${@:2}"
}

run_tests() {
  need_packages chromium firefox-esr
  build_core
  need_node_modules
  (cd "$root" && npm test --silent)
  run_suite
  run_suite posix_suite
  run_system_tests web wasm posix soak
  run_redis_tests
  run_protocol_tests_unless_brief protocols/web
}

run_demo() {
  say "step 1 of 3: building the page's programs with Emscripten"
  build tab echo >&2
  say "step 2 of 3: building its servers as WASI 0.2 components"
  "$root/dev" build wasip2 chat echo >&2
  say "step 3 of 3: starting them in Wasmtime, with a bridge"
  need_python_wasmtime
  need_node_modules
  exec node "$root/web/demo/server.js" "$@"
}
