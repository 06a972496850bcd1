# shellcheck shell=bash
# shellcheck disable=SC2119,SC2120 # The targets' files pass the arguments.
# What ./dev does with a target. A file in targets/ is as a rule named after a preset, defines `prepare` to
# install its toolchain, and may replace `become` and `run_tests`. If it compiles sources that the
# targets before it do not, it sets `tidy_rank` to its place in the order in which clang-tidy takes them.
# A slow one sets `is_extra`, and then a plain `./dev test` leaves it out. One that sets `has_brief_run` leaves out
# what repeats other targets while `is_brief`, which holds only in a plain `./dev test`.

all_targets() { grep -L '^is_extra=' "${root:?}"/scripts/targets/*.sh | xargs -d '\n' basename -s .sh; }

extra_targets() { grep -lE '^(is_extra|has_brief_run)=' "${root:?}"/scripts/targets/*.sh | xargs -d '\n' basename -s .sh; }

# is_brief WHAT: whether to leave that out, which it then says.
is_brief() { [[ -n ${POLDER_BRIEF:-} ]] && say "leaving $1 to ./dev test ${target:?}"; }

load_target() {
  target=${1,,}
  [[ $target =~ ^[a-z0-9-]+$ && -f $root/scripts/targets/$target.sh ]] ||
    die "unknown target \"$1\"; the targets are: $({ all_targets && extra_targets; } | sort -u | xargs)"
  bin=$root/build/$target/bin
  # shellcheck disable=SC1090 # Each is checked on its own.
  source "$root/scripts/targets/$target.sh"
}

configure() {
  need_build_tools
  prepare
  prepare_protocols
  local plan=$root/build/$target/build.ninja
  [[ -e $plan && -z $(find "$root/CMakePresets.json" "$root/cmake/presets" -type f -newer "$plan") ]] ||
    locked "$root-$target" quietly cmake -S "$root" --preset "$target"
}

# Builds the named programs, or everything. A target may replace it.
build() { build_preset "$@"; }

build_preset() {
  configure
  locked "$root-$target" cmake --build "$root/build/$target" --parallel "$(nproc --all)" ${1:+--target "$@"} -- -k 0
}

# Leaves standard output to the program, and says nothing if there is nothing to do.
build_quietly() {
  configure
  local plan
  plan=$(ninja -C "$root/build/$target" -n "$1" 2>&1) || die "there is no program \"$1\" for $target"
  [[ $plan == *"no work to do"* ]] || build "$1" >&2
}

# become PROGRAM ARGUMENT...: replaces this process with the program or its host.
become() { exec "$bin/$1" "${@:2}"; }

# become_wasmtime FILE ARGUMENT...: with $grants, and under a supervisor if the program has source lines for a crash.
become_wasmtime() {
  local supervisor=()
  [[ ! -e $1.map ]] || supervisor=(node "$root/tools/wasm/supervise.mjs" "$1")
  exec "${supervisor[@]}" "$WASMTIME" run "${grants[@]}" "$@"
}

# flag_values FLAG ARGUMENT...: prints each value that the arguments give the flag.
flag_values() {
  local flag=$1
  while shift && (($# > 0)); do
    case $1 in
      "$flag"=*) echo "${1#*=}" ;;
      "$flag") (($# < 2)) || echo "$2" ;;
    esac
  done
}

# Sets $grants to Wasmtime's flags for the files that the arguments and POLDER_TRACE name.
grant_files() {
  local flag path
  grants=()
  for flag in --root --cert --key --ca; do
    while read -r path; do
      [[ $flag == --root ]] || path=$(dirname "$path")
      [[ ! -d $path ]] || grants+=(--dir "$path")
    done < <(flag_values "$flag" "$@")
  done
  [[ -z ${POLDER_TRACE:-} ]] || grants+=(--env POLDER_TRACE --dir "$(dirname "$POLDER_TRACE")")
}

# The GoogleTest suite. A hang must end too, so it has a time limit.
run_suite() {
  local scratch
  ulimit -n "$(ulimit -Hn)"
  scratch=$(mktemp -d)
  # shellcheck disable=SC2064 # The name is local.
  trap "rm -rf '$scratch'" EXIT
  timeout 900 "$root/dev" run "$target" "${1:-suite}" --gtest_brief=1 --root "$scratch" "${@:2}"
}

# The tests that drive programs from outside: those for every target, and any folders named.
run_system_tests() { run_node_tests . "$@"; }

run_redis_tests() {
  need_packages redis-server
  run_node_tests redis
}

run_node_tests() {
  need_node_modules
  local folder files=()
  for folder in "$@"; do files+=("$root/tests/system/$folder"/*.test.js); done
  POLDER_TARGET=$target node --test --test-concurrency=1 --test-reporter=spec \
    --test-timeout=$(((${POLDER_TEST_SECONDS:-600} + ${POLDER_SOAK_SECONDS:-0}) * 1000)) "${files[@]}"
}

run_tests() {
  build
  run_suite
  run_suite posix_suite
  run_system_tests
  run_protocol_tests
}
