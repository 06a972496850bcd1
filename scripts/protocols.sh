# shellcheck shell=bash
# The protocol libraries' dependencies and tests, on any target.

# Debian's build for arm64, laid out as CMake looks for it. It takes seconds, where compiling takes minutes.
unpack_arm64_openssl() {
  use_private_apt deb bookworm -o APT::Architecture=arm64 -o APT::Architectures=arm64
  quietly apt-get "${private_apt[@]:?}" download libssl-dev:arm64
  dpkg-deb --extract ./*.deb .
  mv usr/include/aarch64-linux-gnu/openssl/* usr/include/openssl
  mkdir include lib
  mv usr/include/openssl include
  mv usr/lib/aarch64-linux-gnu/*.a lib
  rm -rf apt usr ./*.deb
}

uses_microsofts_libraries() { [[ ${target:?} =~ ^(msvc|clang-cl)$ ]]; }

# Whether Debian has no libraries for the target. The package's projects take the system's, or fetch them.
builds_its_libraries() { [[ ${target:?} =~ ^(wasi|web|windows|macos|freebsd|musl) ]] || uses_microsofts_libraries; }

# From source, CMake builds it when a program first needs it, and keeps one build for each toolchain.
need_openssl() {
  export POLDER_OPENSSL_CACHE=${cache:?}/openssl-builds
  if uses_microsofts_libraries; then
    cached openssl-win-64 "conda-forge's OpenSSL for Windows" conda_install --platform win-64 --no-deps openssl
    export OPENSSL_ROOT_DIR=$cache/openssl-win-64/env/Library
    export WINEPATH=$OPENSSL_ROOT_DIR/bin
  elif builds_its_libraries; then
    need_packages make perl
    need_debian_source trixie openssl
    export POLDER_OPENSSL_DIR=$cache/trixie-openssl/source
  elif [[ $target == arm64 ]]; then
    cached openssl-arm64 "Debian's OpenSSL for arm64" unpack_arm64_openssl
    export OPENSSL_ROOT_DIR=$cache/openssl-arm64
  elif [[ $target == package ]]; then
    need_packages libssl-dev
    need_debian_source trixie openssl
    export POLDER_OPENSSL_SOURCE=$cache/trixie-openssl/source
  else
    need_packages libssl-dev
    unset POLDER_OPENSSL_DIR # Another target's tests may be building this one.
  fi
}

# No stable suite has one that is new enough.
need_nghttp2_source() {
  cached forky-nghttp2 "the source of nghttp2" unpack_upstream_source forky nghttp2
  export POLDER_NGHTTP2_DIR=${cache:?}/forky-nghttp2/source
}

need_http_libraries() {
  unset POLDER_NGHTTP2_DIR POLDER_ZLIB_DIR
  if builds_its_libraries || [[ $target =~ ^(arm64|package)$ ]]; then
    need_nghttp2_source
    need_debian_source trixie zlib
    export POLDER_ZLIB_DIR=$cache/trixie-zlib/source
  elif uses_apt && [[ $target != latest-* ]]; then
    need_packages libnghttp2-dev zlib1g-dev
  else
    need_nghttp2_source # conda-forge's is 1.68, which Polder refuses.
    need_packages zlib1g-dev
  fi
}

prepare_protocols() {
  need_packages openssl
  need_openssl
  need_http_libraries
  export POLDER_TEST_CERTIFICATES=$cache/test-certificates
}

# A seed gives the same run on every target, so linux alone takes the full hundred.
run_protocol_suite() { run_suite protocol_suite --seeds 5; }

# Those for every target, and any folders named.
run_protocol_tests() {
  need_packages curl nginx-light
  run_protocol_suite
  need_go
  export POLDER_GO_PEER=${root:?}/build/go-tls-peer
  go build -C "$root/tests/system/protocols/go" -o "$POLDER_GO_PEER"
  go build -C "$root/tests/system/protocols/http2-peer" -o "$root/build/" . github.com/summerwind/h2spec/cmd/h2spec
  go build -C "$root/tests/system/protocols/http2-peer" -o "$root/build/interop-client" google.golang.org/grpc/interop/client
  run_node_tests protocols "$@"
}

# The protocols use only the public API, and linking their programs takes most of a wasm target's time.
build_core() {
  configure
  local programs left_out
  left_out=$(basename -s .cpp "${root:?}"/examples/protocols/*.cpp grpc_interop protocol_suite tls_peer)
  mapfile -t programs < <(ninja -C "$root/build/$target" -t commands all | grep -oP ' -o bin/\K\w+' | grep -vxF "$left_out")
  build "${programs[@]}"
}

run_protocol_tests_unless_brief() {
  if is_brief "the protocols"; then return; fi
  build
  run_protocol_tests "$@"
}
