# shellcheck shell=bash
# What the SDK's commands share.

tools=${sdk:?}/tools

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# llvm TOOL ARGUMENT...
llvm() { LD_LIBRARY_PATH=$tools/llvm/lib "$tools/llvm/bin/$1" "${@:2}"; }

choose_target() {
  target=${POLDER_TARGET:-wasip3}
  target=${target,,}
  [[ $target =~ ^[a-z0-9]+$ && -d $sdk/lib/polder/$target ]] ||
    die "POLDER_TARGET is \"$target\", and this SDK has: $(cd "$sdk/lib/polder" && echo *)"
}

# finish MODULE OPTION...: makes a program of the linker's output.
finish() {
  PATH=$tools/node/bin:$PATH "$tools/node/bin/node" "$sdk/share/polder/wasm/link.mjs" "$@" "--target=$target" \
    "--llvm=$tools/llvm/bin" "--wasm-opt=$tools/binaryen/bin/wasm-opt" "--jco=$tools/node_modules/.bin/jco"
}
