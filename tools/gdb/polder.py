"""gdb commands for Polder on x86-64 Linux. Load them with `source polder.py`.

    polder-fibers           lists every fiber
    polder-backtrace ID     prints a parked fiber's backtrace

They only read, so they work on a core file too.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

import gdb
import gdb.unwinder

# In the order in which Boost.Context saves them, just below the return address.
SAVED_REGISTERS = ("r12", "r13", "r14", "r15", "rbx", "rbp", "rip")
ARMED = 1


def read(address: gdb.Value | int, type_name: str) -> gdb.Value:
    return gdb.Value(int(address)).cast(gdb.lookup_type(type_name).pointer()).dereference()


def address_of(value: gdb.Value) -> int:
    return int(value.address or 0)


def schedulers() -> list[gdb.Value]:
    """Each runtime that some thread is a worker of."""
    found: set[int] = set()
    selected = gdb.selected_thread()
    for thread in gdb.selected_inferior().threads():
        thread.switch()
        worker = gdb.parse_and_eval("'polder::platform::(anonymous namespace)::this_thread'")["worker"]
        if int(worker):
            found.add(address_of(read(worker, "polder::detail::Worker")["scheduler_"].referenced_value()))
    selected.switch()
    return [read(address, "polder::detail::Scheduler") for address in sorted(found)]


def fibers() -> Iterator[gdb.Value]:
    fields = gdb.lookup_type("polder::detail::Fiber").fields()
    link_offset = next(field.bitpos or 0 for field in fields if "InRegistry" in str(field.name)) // 8
    for scheduler in schedulers():
        first = read(address_of(scheduler["processors_"]), "unsigned long")  # A vector starts with its data.
        processors = first.cast(gdb.lookup_type("polder::detail::Processor").pointer())
        for index in range(int(scheduler["options_"]["processors"])):
            link = processors[index]["registry_"]["head_"]
            while int(link):
                fiber = read(int(link) - link_offset, "polder::detail::Fiber")
                if int(fiber["stack_"]["_M_ptr"]):  # A pending one has none.
                    yield fiber
                link = link["next"]


def state_of(fiber: gdb.Value) -> str:
    if int(read(address_of(fiber["on_thread"]), "char")):
        return "running"
    if not int(read(address_of(fiber["state_"]), "unsigned int")) & ARMED:
        return "ready"
    return "waits: " + str(read(address_of(fiber["wait_kind_"]), "polder::detail::WaitKind")).rpartition(":")[2]


def describe(fiber: gdb.Value) -> str:
    name = fiber["name_"]["_M_str"].string(length=int(fiber["name_"]["_M_len"])) if fiber["name_"]["_M_len"] else ""
    place = fiber["spawned_at_"]["_M_impl"]
    return f'fiber {fiber["id"]} "{name}" ({place["_M_file_name"].string()}:{place["_M_line"]}): {state_of(fiber)}'


class FrameId:
    def __init__(self, sp: gdb.Value, pc: gdb.Value) -> None:
        self.sp = sp
        self.pc = pc


class FiberUnwinder(gdb.unwinder.Unwinder):
    """Presents a parked fiber as the caller of the innermost frame, so that no register has to change."""

    def __init__(self) -> None:
        super().__init__("polder")
        self.registers: dict[str, int] = {}
        self.level: int | None = None  # Of the innermost frame that is not inlined, which is the first to be asked for.

    def __call__(self, pending_frame: gdb.PendingFrame) -> gdb.UnwindInfo | None:
        if not self.registers or self.level not in (None, pending_frame.level()):
            return None
        self.level = pending_frame.level()
        word = gdb.lookup_type("unsigned long")
        info = pending_frame.create_unwind_info(FrameId(gdb.Value(1).cast(word), pending_frame.read_register("rip")))
        for name, value in self.registers.items():
            info.add_saved_register(name, gdb.Value(value).cast(word))
        return info


def saved_registers(fiber: gdb.Value) -> dict[str, int]:
    # The size of the saved frame depends on Boost's version, and the first `lea` shows it.
    reserved = re.search(r"lea\s+\S*-(0x[0-9a-f]+)", gdb.execute("x/3i jump_fcontext", to_string=True))
    if not reserved:
        raise gdb.GdbError("cannot tell how this Boost.Context saves registers")
    top = int(fiber["context"]["registers"]) + int(reserved[1], 16) + 8
    start = top - 8 * len(SAVED_REGISTERS)
    return {name: int(read(start + 8 * at, "unsigned long")) for at, name in enumerate(SAVED_REGISTERS)} | {"rsp": top}


class ListFibers(gdb.Command):
    """Lists every Polder fiber, with where it was spawned and what it waits for."""

    def invoke(self, argument: str, from_tty: bool) -> None:
        for fiber in sorted(fibers(), key=lambda each: int(each["id"])):
            print(describe(fiber))


class Backtrace(gdb.Command):
    """Prints the backtrace of the parked Polder fiber with the given id."""

    unwinder = FiberUnwinder()

    def invoke(self, argument: str, from_tty: bool) -> None:
        matches = [fiber for fiber in fibers() if str(fiber["id"]) == argument.strip()]
        if not matches:
            raise gdb.GdbError(f'no fiber has the id "{argument}"; polder-fibers lists them')
        for fiber in matches:  # Each runtime numbers its own.
            print(describe(fiber))
            if state_of(fiber) == "running":
                print("It is on a thread, so `thread apply all backtrace` shows it.")
                continue
            self.unwinder.registers, self.unwinder.level = saved_registers(fiber), None
            gdb.invalidate_cached_frames()
            try:
                frames = gdb.execute("backtrace", to_string=True)
            finally:
                self.unwinder.registers = {}
                gdb.invalidate_cached_frames()
            print("\n".join(frames.splitlines()[1 + (self.unwinder.level or 0) :]))


gdb.unwinder.register_unwinder(None, Backtrace.unwinder, replace=True)
ListFibers("polder-fibers", gdb.COMMAND_STACK)
Backtrace("polder-backtrace", gdb.COMMAND_STACK)
