# shellcheck shell=bash
# ./dev bench [WORKLOAD...], or ./dev bench bridge

cd "${root:?}" || exit
if [[ $* == bridge ]]; then
  need_packages python3-websockify
  need_node_modules
  exec node bench/bridge/bulk-transfer.js
fi

need_go
need_rust
need_packages libhiredis-dev nghttp2-client nginx-light redis-server
need_node
need_component_wasmtime
./dev build linux echo grpc_echo hiredis_clients http_server load loops micro primitives reverse_proxy services features >&2
./dev build wasip2 echo micro wasip2_loop >&2
./dev build wasip3 echo features http_server >&2
./dev build wasihttp http_server >&2
for name in wasip2 wasip2-no-exceptions; do ./dev build $name json_work micro >&2; done

if [[ $# == 0 || $* == *sdk-* ]]; then
  # shellcheck source=scripts/ported.sh
  source scripts/ported.sh
  need_sdk wasip3
  need_ported memcached redis
  need_native memcached redis
fi

say "building the peers in Go and Rust"
go build -C bench/peers/go -o "$root/build/bench/go"
GOOS=wasip1 GOARCH=wasm go build -C bench/peers/go -o "$root/build/bench/go.wasm"
cargo build --quiet --release --locked --manifest-path bench/peers/tokio/Cargo.toml --target-dir build/bench

ulimit -n "$(ulimit -Hn)"
node bench/runner/main.js "$@"
