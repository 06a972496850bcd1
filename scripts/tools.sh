# shellcheck shell=bash
# Installs tools on demand. System packages come from apt, and all the rest goes into the user's cache.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/polder

say() { echo "==> $*" >&2; }

die() {
  echo "dev: $*" >&2
  exit 1
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# On Debian 12, for a user who can become root. POLDER_TOOLS overrules that.
uses_apt() {
  case ${POLDER_TOOLS:-} in
    apt | conda) [[ $POLDER_TOOLS == apt ]] ;;
    "") grep -qs bookworm /etc/os-release && { ((EUID == 0)) || id -nG | grep -qw sudo || sudo -nl &>/dev/null; } ;;
    *) die "POLDER_TOOLS is \"$POLDER_TOOLS\"; it must be apt or conda" ;;
  esac
}

# Runs a command with its output held back unless it fails.
quietly() {
  local output
  output=$("$@" 2>&1 </dev/null) || die "$output"$'\n'"failed: $*"
}

# Runs a command while holding the named lock, so that two ./dev processes do not do one job at once.
locked() {
  mkdir -p "$cache/locks"
  (
    flock 9
    "${@:2}"
  ) 9>"$cache/locks/${1//\//_}"
}

# Waits up to ten minutes for another program that holds one of apt's locks. apt's own option covers only one of them.
run_apt() {
  local output tries=0
  until output=$(as_root env LC_ALL=C DEBIAN_FRONTEND=noninteractive apt-get "$@" 2>&1 </dev/null); do
    [[ $output == *"Could not get lock"* && $((++tries)) -lt 300 ]] || die "$output"$'\n'"failed: apt-get $*"
    ((tries > 1)) || say "waiting for another program that uses apt"
    sleep 2
  done
}

need_packages() {
  [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$@" 2>&1 | sort -u) != installed ]] || return 0
  say "installing Debian packages$( ((EUID == 0)) || echo ", with sudo"): $*"
  locked apt run_apt update
  locked apt run_apt install --yes --no-install-recommends --no-upgrade "$@"
}

# cached NAME DESCRIPTION COMMAND...: runs COMMAND in the new folder $cache/NAME, unless that was done before.
cached() {
  [[ -e $cache/$1/.complete ]] || locked "$1" fill_cache "$@"
}

fill_cache() {
  [[ ! -e $cache/$1/.complete ]] || return 0
  say "installing $2 into $cache/$1"
  rm -rf "${cache:?}/$1"
  mkdir -p "$cache/$1"
  cd "$cache/$1" || return
  "${@:3}"
  touch .complete
}

need_build_tools() {
  need_packages ccache cmake g++ git googletest ninja-build
  export CMAKE_C_COMPILER_LAUNCHER=ccache CMAKE_CXX_COMPILER_LAUNCHER=ccache
  # With relative paths, every checkout shares the results.
  export CCACHE_DIR=$cache/ccache CCACHE_BASEDIR=${root:?} CCACHE_NOHASHDIR=1
}

need_boost() { need_packages libboost-context1.81-dev; }

need_boost_headers() { need_packages libboost1.81-dev; }

# use_private_apt TYPE SUITE [OPTION...]: sets $private_apt to apt's options for lists of its own, in the current
# folder and from the machine's Debian mirror. That leaves the system's apt settings alone.
use_private_apt() {
  need_packages debian-archive-keyring
  local mirror
  # shellcheck disable=SC2016 # apt expands it.
  mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -m1 '/debian/$') ||
    die "apt has no Debian mirror to get $2 from"
  mkdir -p apt/partial
  echo "$1 [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $2 main" >sources.list
  private_apt=(-o "Dir::Etc::SourceList=$PWD/sources.list" -o Dir::Etc::SourceParts=/dev/null
    -o "Dir::State::Lists=$PWD/apt" -o "Dir::Cache=$PWD/apt" "${@:3}")
  quietly apt-get "${private_apt[@]}" update
}

download_debian_source() {
  need_packages dpkg-dev xz-utils
  use_private_apt deb-src "$1"
  quietly apt-get "${private_apt[@]}" source --download-only "${@:2}"
}

unpack_debian_source() {
  download_debian_source "$@"
  quietly dpkg-source --extract ./*.dsc source
  rm -rf apt ./*.dsc ./*.tar.*
}

# The release as its makers packed it, without Debian's patches.
unpack_upstream_source() {
  download_debian_source "$@" --tar-only
  mkdir source
  tar -xf ./*.orig.tar.*[z2] -C source --strip-components=1 # Not the signature beside it.
  rm -rf apt ./*.tar.*
}

# need_debian_source SUITE PACKAGE: unpacks it in $cache/SUITE-PACKAGE/source.
need_debian_source() { cached "$1-$2" "the source of Debian's $2" unpack_debian_source "$@"; }

need_clang() { need_packages clang-22 libclang-rt-22-dev lld-22 llvm-22; }

need_node() {
  { command -v npm >/dev/null && is_at_least 20 node --version; } || use_conda_program nodejs 22
}

install_npm_project() {
  cp "$1"/package{,-lock}.json .
  quietly npm ci --ignore-scripts --no-audit --no-fund
}

# Prints a cache name that changes with the folder's lock file.
npm_cache_name() { echo "$1-$(cksum <"$2/package-lock.json" | cut -d' ' -f1)"; }

forget_if_emptied() { [[ -d $1/node_modules/ws ]] || rm -f "$1/.complete"; }

need_node_modules() {
  need_node
  local name
  name=$(npm_cache_name node "$root")
  # `npm ci` in the checkout empties the cached folder through the link, and leaves one of the user's own.
  [[ -d $cache/$name/node_modules/ws ]] || locked "$name" forget_if_emptied "$cache/$name"
  [[ -L $root/node_modules || ! -e $root/node_modules ]] || return 0
  cached "$name" "the npm packages for tests and linting" install_npm_project "$root"
  [[ $(readlink "$root/node_modules") == "$cache/$name/node_modules" ]] ||
    ln -sfn "$cache/$name/node_modules" "$root/node_modules"
}

# pack_host_script FOLDER: makes its npm package there, with types from its comments.
pack_host_script() {
  need_node_modules
  local work
  work=$(mktemp -d)
  cp "$root/LICENSE" "$work"
  (cd "$root/web" && cp -R --parents package.json host bridge/protocol "$work")
  quietly "$root/node_modules/.bin/tsc" --project "$root/web/tsconfig.types.json" --outDir "$work"
  quietly npm pack --pack-destination "$1" "$work"
  rm -rf "$work"
}

need_micromamba() {
  command -v micromamba >/dev/null ||
    die "$1 would come from conda-forge. Put micromamba on the PATH: see https://mamba.readthedocs.io"
}

conda_install() {
  need_micromamba "$*"
  quietly micromamba create --yes --prefix "$PWD/env" --override-channels --channel conda-forge "$@"
}

# need_conda_program NAME VERSION: sets $conda_bin to the folder that holds it.
need_conda_program() {
  cached "$1-$2" "$1 $2 from conda-forge" conda_install "$1=$2"
  conda_bin=$cache/$1-$2/env/bin
}

# For a tool that the machine lacks, or has in a version that is too old.
use_conda_program() {
  need_conda_program "$@"
  export PATH=$conda_bin:$PATH
}

# is_at_least VERSION COMMAND...: whether the command prints that version or a later one.
is_at_least() {
  [[ $("${@:2}" 2>/dev/null) =~ [0-9]+\.[0-9]+ ]] && printf '%s\n' "$1" "${BASH_REMATCH[0]}" | sort --check=quiet -V
}

need_rust() { is_at_least 1.95 cargo --version || use_conda_program rust 1.95; }

need_go() { is_at_least 1.25 go version || use_conda_program go-nocgo 1.26; }

install_native_binaryen() {
  conda_install binaryen=121
  mkdir bin
  ln -s ../env/bin/wasm-opt bin
}

need_wasm_tools() {
  need_packages nlohmann-json3-dev # For the tests and the benchmarks of exceptions.
  need_node
  local name
  name=$(npm_cache_name wasm-tools "$root/wasm")
  cached "$name" "Binaryen and jco" install_npm_project "$root/wasm"
  export POLDER_WASM_MODULES=$cache/$name/node_modules
  export PATH=$POLDER_WASM_MODULES/.bin:$PATH POLDER_WASM_CACHE=$cache/wasm-links
  # npm's Binaryen is itself wasm, and takes five times as long as a native one.
  if command -v micromamba >/dev/null; then
    cached native-binaryen-121 "Binaryen from conda-forge" install_native_binaryen
    PATH=$cache/native-binaryen-121/bin:$PATH
  fi
  [[ ! -d $POLDER_WASM_CACHE ]] || find "$POLDER_WASM_CACHE" -type f -mtime +14 -delete
}

# All of LLVM would take 2 GB. Debian 12's source index lacks the version that it ships, and 13's has it.
unpack_libcxx_source() {
  download_debian_source trixie llvm-toolchain-22
  mkdir source
  tar -xf ./*.orig.tar.xz -C source --strip-components=1 --wildcards --no-wildcards-match-slash \
    '*/libcxx/'{LICENSE.TXT,include,src,vendor} '*/libcxxabi/'{include,src} '*/libunwind/'{include,src} \
    '*/libc/'{hdr,include,shared,src/__support}
  rm -rf apt ./*.dsc ./*.tar.*
}

need_wasi_compiler() {
  if [[ -z ${WASI_SDK_PATH:-} ]]; then
    need_packages clang-22 libclang-rt-22-dev-wasm32 lld-22 llvm-22
    cached llvm-22-runtimes "the source of LLVM's C++ library" unpack_libcxx_source
    cached forky-wasi-libc "the source of wasi-libc" unpack_upstream_source forky wasi-libc
    export POLDER_LLVM_DIR=$cache/llvm-22-runtimes/source POLDER_WASI_LIBC_DIR=$cache/forky-wasi-libc/source
    export POLDER_SYSROOT_CACHE=$cache/sysroots
  fi
  need_wasm_tools
}

# No figure is measured on preview 1's host, so only its compiler is optimised, which halves the build.
build_wasmtime() {
  need_rust
  local level=2 tuning=()
  [[ $1 != "$wasip1_wasmtime" ]] ||
    level=0 tuning=(--config=profile.release.package.{cranelift-codegen,regalloc2}.opt-level=1)
  CARGO_PROFILE_RELEASE_OPT_LEVEL=$level cargo install wasmtime-cli --version "$1" --locked --root . "${tuning[@]}" \
    --no-default-features --features "run,cranelift,component-model,parallel-compilation,cache,coredump${2:+,$2}" >&2
}

# The last line with preview 1 sockets.
wasip1_wasmtime=36.0.20

# need_wasmtime VERSION [FEATURES]: sets $WASMTIME to that version's command.
need_wasmtime() {
  local name=wasmtime-$1-coredump${2:+-${2%%,*}}
  cached "$name" "Wasmtime $1 (a Rust build of about five minutes)" build_wasmtime "$@"
  export WASMTIME=$cache/$name/bin/wasmtime
}

# One build hosts WASI 0.2, WASI 0.3 and wasi:http.
need_component_wasmtime() { need_wasmtime 48.0.8 serve,component-model-async,pooling-allocator; }

build_wit_bindgen() {
  need_rust
  CARGO_PROFILE_RELEASE_OPT_LEVEL=0 cargo install wit-bindgen-cli --version "$1" --locked --root . \
    --no-default-features --features c,async >&2
}

need_wit_bindgen() {
  cached wit-bindgen-0.63.0 "wit-bindgen (a Rust build of about a minute)" build_wit_bindgen 0.63.0
  export PATH=$cache/wit-bindgen-0.63.0/bin:$PATH
}

pip_install() {
  python3 -m pip --version >/dev/null 2>&1 || need_packages python3-pip
  quietly python3 -m pip install --target . "$@"
}

# need_python_package NAME VERSION
need_python_package() {
  cached "python-$1-$2" "$1 $2 for Python" pip_install "$1==$2"
  export PYTHONPATH=$cache/python-$1-$2${PYTHONPATH:+:$PYTHONPATH}
}

# It installs in seconds, where Wasmtime's command takes minutes to build. From 48 on it cannot open TCP.
need_python_wasmtime() { need_python_package wasmtime 46.0.1; }

# Prints the project's files that match the patterns, relative to the current folder.
sources() {
  git ls-files --cached --others --exclude-standard -- "$@" | sort -u | while read -r path; do
    [[ ! -e $path ]] || echo "$path"
  done
}
