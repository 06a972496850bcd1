# shellcheck shell=bash
# ./dev demo: builds examples/echo.cpp for Linux and for wasm, starts both, and talks to both.

if [[ ${1:-} == web ]]; then
  load_target web
  run_demo "${@:2}"
  exit
fi
(($# == 0)) || die "there is no demo \"$1\"; try ./dev --help"

# talk_to NAME COMMAND...: starts the server, sends it a line, and shows the answer.
talk_to() {
  local name=$1 output server announcement link answer message
  exec {output}< <(exec "${@:2}" --listen 127.0.0.1:0)
  server=$!
  # shellcheck disable=SC2064 # The name is local.
  trap "kill $server 2>/dev/null" EXIT
  read -r -t 60 -u "$output" announcement || die "the $name server did not start"
  echo "$name: $announcement"

  message="Hello, $name!"
  exec {link}<>"/dev/tcp/127.0.0.1/${announcement##*:}"
  echo "$message" >&"$link"
  read -r -t 10 -u "$link" answer || die "the $name server did not answer"
  printf '  sent:     %s\n  received: %s\n' "$message" "$answer"
  [[ $answer == "$message" ]] || die "the answer is wrong"

  exec {link}>&- {output}<&-
  kill "$server"
  trap - EXIT
}

say "step 1 of 4: building examples/echo.cpp for Linux"
"${root:?}/dev" build linux echo
say "step 2 of 4: building the same source as a WASI 0.2 component"
"$root/dev" build wasip2 echo
say "step 3 of 4: getting Wasmtime"
need_python_wasmtime
say "step 4 of 4: talking to both"
talk_to Linux "$root/build/linux/bin/echo"
talk_to Wasmtime python3 "$root/scripts/run_component.py" "$root/build/wasip2/bin/echo.wasm"
say "done in $SECONDS s"
