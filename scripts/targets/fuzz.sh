# shellcheck shell=bash
# shellcheck disable=SC2034 # For ./dev lint.

tidy_rank=9
is_extra=1

prepare() {
  need_boost
  need_clang
}

# Runs each fuzzer from one seed for a fixed number of inputs, or for POLDER_FUZZ_SECONDS from a random one.
run_tests() {
  build fuzz
  local parser limit=(-seed=1 -runs=10000) folder=${root:?}/build/fuzz/work
  [[ -z ${POLDER_FUZZ_SECONDS:-} ]] || limit=("-max_total_time=$POLDER_FUZZ_SECONDS")
  mkdir -p "$folder"
  cd "$folder" || return
  for parser in address url range path connection http2 response http2-response websocket extensions multipart form \
    cookie grpc grpc-response; do
    say "fuzzing: $parser"
    quietly env "POLDER_FUZZ=$parser" "${bin:?}/fuzz" "-dict=$root/tests/fuzz/words.dict" "-max_len=$([[ $parser == websocket ]] && echo 12000 || echo 2000)" "${limit[@]}"
  done
}
