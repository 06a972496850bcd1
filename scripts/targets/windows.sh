# shellcheck shell=bash
# shellcheck disable=SC2034 # For ./dev lint.
# shellcheck source=scripts/ports.sh
source "${root:?}/scripts/ports.sh"

tidy_rank=5
has_brief_run=1

prepare() {
  need_packages g++-mingw-w64-x86-64-posix gcc-mingw-w64-x86-64-posix
  need_boost_source
}

make_wine_prefix() {
  quietly wine wineboot --init
  # A crash would otherwise wait for someone to close the debugger's window.
  quietly wine reg add 'HKLM\Software\Microsoft\Windows NT\CurrentVersion\AeDebug' /v Debugger /d '' /f
  wineserver --wait
}

# Wine's services inherit the streams of whichever program starts them, and would keep its pipes open.
# So they start here, and stay for a minute after the last program.
start_wine() {
  if wineserver --persistent=60; then wine wineboot; fi
} </dev/null &>/dev/null 9>&-

need_wine() {
  need_packages wine wine64
  export WINEPREFIX=${cache:?}/wine/prefix WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe='
  export LC_ALL=C.UTF-8 # Wine turns file names into the locale's encoding.
  cached wine "a Wine prefix" make_wine_prefix
  locked wine-start start_wine
}

become() {
  need_wine
  exec wine "${bin:?}/$1.exe" "${@:2}"
}

run_tests() {
  build_core
  run_suite
  run_suite posix_suite
  run_system_tests ports
  run_protocol_tests_unless_brief protocols/windows
}
