# shellcheck shell=bash
# ./dev package [TARGET...]: one archive with Polder for each of the targets, one with the bridge, and one with the
# host script.
# ./dev package sdk: one with the SDK.

if [[ $* == sdk ]]; then
  "${root:?}/dev" sdk
  name=polder-sdk-$(grep -oP 'project\(polder VERSION \K\S+' "$root/CMakeLists.txt")-linux-$(uname -m)
  mkdir -p "$root/build/archives"
  tar -czf "$root/build/archives/$name.tar.gz" -C "$root/build" --transform "s/^sdk/$name/S" sdk
  ls "$root/build/archives/$name.tar.gz"
  return
fi

(($# > 0)) || set -- linux wasip1 wasip2 wasip3 wasihttp web
projects=
for name in "$@"; do
  "${root:?}/dev" build "$name" polder polder_{grpc,http,posix,simulation,tls,websocket} >&2
  projects+="$root/build/${name,,};polder;ALL;/;"
done

need_node
rm -rf "$root/build/archives"
quietly cpack --config "$root/build/${1,,}/CPackConfig.cmake" -B "$root/build/archives" -D "CPACK_INSTALL_CMAKE_PROJECTS=${projects%;}"
rm -rf "$root/build/archives/_CPack_Packages"
quietly npm pack --pack-destination "$root/build/archives" "$root/web/bridge"
pack_host_script "$root/build/archives"
ls "$root"/build/archives/*
