# shellcheck shell=bash
# ./dev lint: the formatters' checks, the linters and the type checkers. The C++ compilers treat
# warnings as errors in every build.

cd "${root:?}" || exit
need_packages clang-format-22 clang-tidy-22 libcurl4-openssl-dev libhiredis-dev libpq-dev libprotobuf-dev shellcheck
need_node_modules

say "clang-format"
sources '*.c' '*.cpp' '*.hpp' | xargs clang-format-22 --dry-run --Werror

say "the layers, and the API reference"
sources '*.cpp' '*.hpp' | node scripts/layers.js
sources '*/include/polder/*' | node scripts/api.js | diff docs/api.md - || die "docs/api.md is stale; run ./dev format"

say "ShellCheck"
sources dev .ci/run '*.sh' 'sdk/bin/*' | xargs shellcheck --external-sources

say "actionlint"
need_conda_program actionlint 1.7.12
"${conda_bin:?}/actionlint" .github/workflows/*.yml

say "Prettier, ESLint and tsc"
npm run --silent lint

say "Ruff and mypy"
need_python_wasmtime
need_python_package ruff 0.17.8
need_python_package mypy 2.5.0
need_python_package types-gdb 16.3.0.20260712
sources '*.py' | xargs python3 -m ruff format --check --no-cache --line-length 120
sources '*.py' | xargs python3 -m ruff check --no-cache
python3 -m mypy --strict --cache-dir "${cache:?}/mypy" scripts/run_component.py tools/gdb/polder.py

say "gofmt, go vet, rustfmt and Clippy"
need_go
need_rust
for folder in bench/peers/go tests/system/protocols/{go,http2-peer}; do
  [[ -z $(gofmt -l "$folder") ]] || die "run gofmt on $folder"
  go vet -C "$folder"
done
cargo fmt --check --manifest-path bench/peers/tokio/Cargo.toml
cargo clippy --quiet --locked --manifest-path bench/peers/tokio/Cargo.toml --target-dir "$cache/clippy" -- -D warnings

say "clang-tidy"
# Each source is checked as the first of these targets that compiles it.
mapfile -t tidy_targets < <(cd scripts/targets && grep -o '^tidy_rank=[0-9]*' ./*.sh | sort -t= -k2n | cut -d/ -f2 | cut -d. -f1)
for name in "${tidy_targets[@]}"; do
  (load_target "$name" && configure)
done
sources '*.cpp' | node scripts/tidy.js "${cache:?}/tidy" "${tidy_targets[@]}"
