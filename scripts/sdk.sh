# shellcheck shell=bash
# ./dev sdk [TARGET...]: makes build/sdk/, which holds all that it runs, and so can be moved.

# bundle NAME PROGRAM...: copies the programs into tools/NAME/bin, and all their libraries but glibc's beside that.
bundle() {
  local folder=$sdk/tools/$1 program library
  mkdir -p "$folder"/{bin,lib}
  for program in "${@:2}"; do
    program=$(command -v "$program")
    copy "$program" "$folder/bin/$(basename "$program" -22)"
    while read -r library; do
      [[ ${library##*/} =~ ^lib(c|dl|m|pthread|rt)\.so || -e $folder/lib/${library##*/} ]] || copy "$library" "$folder/lib"
    done < <(ldd "$(realpath "$program")" 2>/dev/null | grep -oP '=> \K/\S+')
  done
}

# By hard links where it can, which take no time and no room.
copy() { cp -RLl "$@" 2>/dev/null || cp -RL --remove-destination "$@"; }

bundle_llvm() {
  local clang=clang-22 others=(wasm-ld-22 llvm-{ar,dwarfdump,nm,ranlib,symbolizer}-22) resources
  if [[ -n ${WASI_SDK_PATH:-} ]]; then
    clang=$WASI_SDK_PATH/bin/clang others=("$WASI_SDK_PATH"/bin/{wasm-ld,llvm-{ar,dwarfdump,nm,ranlib,symbolizer}})
    copy "$WASI_SDK_PATH/share/wasi-sysroot" "$sdk/share/polder/sysroot"
  fi
  bundle llvm "$clang" "${others[@]}"
  ln -s wasm-ld "$sdk/tools/llvm/bin/wasm-ld-22" # What Debian's Clang looks for.
  resources=$("$clang" -print-resource-dir)
  local kept=$sdk/tools/llvm/lib/clang/${resources##*/}
  mkdir -p "$kept/lib"
  copy "$resources/include" "$kept"
  [[ -n ${WASI_SDK_PATH:-} ]] || resources=${POLDER_CLANG_RESOURCES:-$resources}
  copy "$resources"/lib/*wasi* "$kept/lib"
}

bundle_tools() {
  bundle_llvm
  bundle binaryen wasm-opt
  bundle node node
  bundle wasmtime "$WASMTIME"
  cp -al "$POLDER_WASM_MODULES" "$sdk/tools" 2>/dev/null || cp -a "$POLDER_WASM_MODULES" "$sdk/tools"
  rm -rf "$sdk"/tools/node_modules/{binaryen,.bin/wasm*}
  mkdir "$sdk/share/polder/web/node_modules"
  copy "${root:?}/node_modules/ws" "$sdk/share/polder/web/node_modules"
  pack_host_script "$sdk/share/polder"
}

# offer PACKAGE VERSION REQUIRES [LIBRARY POLDERS_NAME]: gives one of Polder's libraries the names that others know.
offer() {
  [[ -z ${4:-} ]] || ln -s "polder/$first/libpolder_$5.a" "$sdk/lib/lib$4.a"
  cat >"$sdk/lib/pkgconfig/$1.pc" <<END
prefix=\${pcfiledir}/../..
libdir=\${prefix}/lib
includedir=\${prefix}/include

Name: $1
Description: $1 for wasm, from Polder's SDK
Version: $2
Requires: $3
Cflags: -I\${includedir}
Libs: -L\${libdir} ${4:+-l$4}
END
}

offer_libraries() {
  local openssl zlib
  mv "$sdk/lib/polder/$first"/include/* "$sdk/include"
  rm -rf "$sdk"/lib/polder/*/include
  openssl=$(grep -oP 'define OPENSSL_VERSION_STR "\K[^"]+' "$sdk/include/openssl/opensslv.h")
  zlib=$(grep -oP 'define ZLIB_VERSION "\K[^"]+' "$sdk/include/zlib.h")
  mkdir "$sdk"/{include/sys,lib/pkgconfig}
  cp "$(g++ -M -xc - <<<'#include <sys/queue.h>' | grep -o '/\S*/queue.h')" "$sdk/include/sys" # BSD's lists, which are only macros.
  offer libcrypto "$openssl" "" crypto openssl
  offer libssl "$openssl" libcrypto ssl openssl
  offer openssl "$openssl" "libssl libcrypto"
  offer zlib "$zlib" "" z z
}

# What Clang would give the linker for the target, an option to a line.
list_linker_options() {
  local folder=$sdk/lib/polder/$1
  LD_LIBRARY_PATH=$sdk/tools/llvm/lib "$sdk/tools/llvm/bin/clang" -### "--config=$folder/compile.cfg" -Qunused-arguments \
    "@$folder/link.rsp" -L "$folder" 2>&1 | tail -1 | xargs -n1 | sed "1d;s|$sdk|@SDK@|" | head -n -2 >"$folder/linker-options"
  rm "$folder/link.rsp"
}

(($# > 0)) || set -- wasip3 wasip2 wasip1 web
sdk=${root:?}/build/sdk.new first=${1,,}
rm -rf "$sdk"
for name in "${@,,}"; do
  [[ $name =~ ^(wasip[123]|web)$ ]] || die "the SDK serves wasip3, wasip2, wasip1 and web, and not \"$name\""
  preset=${name/web/web-wasi}
  "$root/dev" build "$preset" polder polder_{grpc,http,posix,simulation,tls,websocket} >&2
  quietly cmake --install "$root/build/$preset" --prefix "$sdk"
  quietly cmake --install "$root/build/$preset" --prefix "$sdk" --component sdk
done
rm -rf "$sdk/share/cmake" "$sdk/share/polder"/{cmake,starter} # polder-cc links Polder by itself.

need_wasi_compiler
need_component_wasmtime
need_node_modules
offer_libraries
bundle_tools
for name in "${@,,}"; do list_linker_options "$name"; done
rm -rf "$root/build/sdk"
mv "$sdk" "$root/build/sdk"
say "the SDK is ready: export PATH=$root/build/sdk/bin:\$PATH"
