# shellcheck shell=bash
# shellcheck disable=SC2034 # For ./dev test.
# Not a preset: other people's tests. memcached's and Redis's judge their builds by polder-cc, and two more the C library.
# shellcheck source=scripts/ported.sh
source "${root:?}/scripts/ported.sh"

is_extra=1

run_tests() {
  export POLDER_SDK_TARGETS=wasip3
  need_sdk wasip3
  need_packages tcl
  need_ported memcached redis
  need_wasi_compiler # For the source of wasi-libc.
  need_debian_source trixie posixtestsuite
  export POLDER_POSIX_SUITE=${cache:?}/trixie-posixtestsuite/source
  quietly make -C "$POLDER_PORTED/memcached/source" memcached-debug
  POLDER_TEST_SECONDS=1800 run_node_tests sdk/suites
}
