"""Runs a WASI 0.2 command with the network granted, on Wasmtime's Python package.

usage: run_component.py COMPONENT [ARGUMENT...]
"""

import sys

from wasmtime import Engine, Store, WasiConfig, _bindings
from wasmtime.component import Component, Linker


def run(arguments: list[str]) -> None:
    wasi = WasiConfig()
    wasi.argv = arguments
    wasi.inherit_stdout()
    wasi.inherit_stderr()
    _bindings.wasi_config_inherit_network(wasi.ptr())  # The package has no method for it.

    engine = Engine()
    store = Store(engine)
    store.set_wasi(wasi)
    linker = Linker(engine)
    linker.add_wasip2()
    instance = linker.instantiate(store, Component.from_file(engine, arguments[0]))

    interface = instance.get_export_index(store, "wasi:cli/run@0.2.0")
    index = instance.get_export_index(store, "run", interface)
    entry = instance.get_func(store, index) if index else None
    if not entry:
        sys.exit(f"{arguments[0]} is not a WASI 0.2 command")
    entry(store)


run(sys.argv[1:])
