"""Finds Weft's fibers in the process or core that gdb has open.

The runtime's table weft_debug_layout says where things are, so the program
needs its symbols but no type information.
"""

import bisect
import contextlib
import dataclasses
import itertools
import struct
from typing import Iterator, Optional

import gdb

VERSION = 1
MAX_FRAMES = 64
CONTEXT = ("stack_pointer", "instruction", "frame_pointer", "base_pointer")


def read(address: int, size: int) -> bytes:
    return bytes(gdb.selected_inferior().read_memory(address, size))


def number(address: int, size: int = 8) -> int:
    return int.from_bytes(read(address, size), "little")


def string(address: int) -> bytes:
    text = b""
    while b"\0" not in text:
        end = address + len(text)
        text += read(end, 16 - end % 16)
    return text.partition(b"\0")[0]


def printable(text: bytes) -> str:
    """Escapes what could mislead a terminal."""
    return "".join(
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\'
        else f"\\x{byte:02x}" for byte in text)


def stack_pointer(frame: gdb.Frame) -> int:
    return int(frame.read_register("sp"))


def frames_from(frame: Optional[gdb.Frame]) -> Iterator[gdb.Frame]:
    with contextlib.suppress(gdb.error):  # A stack may be damaged.
        while frame is not None and int(frame.pc()) != 0:
            yield frame
            frame = frame.older()


@dataclasses.dataclass
class Fiber:
    address: int
    id: int
    name: bytes
    scheduler: int
    site: int
    stack: range  # With its guard.
    context: tuple[int, ...]
    state: tuple[int, str]  # Its place in a listing, and its words.
    since: int  # On the monotonic clock, in nanoseconds; 0 if unknown.
    thread: Optional[gdb.InferiorThread] = None


class Runtime:
    """The fibers of the stopped process."""

    def __init__(self) -> None:
        try:
            table = int(gdb.parse_and_eval("(long) &weft_debug_layout"))
        except gdb.error:
            raise gdb.GdbError(
                "There is no symbol weft_debug_layout: the program does not "
                "run Weft, or is stripped.") from None
        if not gdb.selected_inferior().threads():
            raise gdb.GdbError("There is no process or core.")
        self.layout: dict[str, int] = {}
        for entry in itertools.count(table, 24):
            name, value, address = struct.unpack("<3Q", read(entry, 24))
            if name == 0:
                break
            self.layout[string(name).decode()] = value + address
        if self.layout.get("version") != VERSION:
            raise gdb.GdbError(
                "This script is for another version of Weft; use the one that "
                "was installed with the program's.")
        reasons = map(number, itertools.count(self.layout["reasons"], 8))
        self.reasons = [
            printable(string(at)) for at in itertools.takewhile(bool, reasons)]
        self.now = number(self.layout["time"])
        self.machines: dict[int, dict[int, int]] = {}
        self.fibers = [fiber for chunk in self.chunks()
                       for fiber in self.read_chunk(chunk)]
        self.find_threads()

    def field(self, address: int, name: str, size: int = 8) -> int:
        return number(address + self.layout[name], size)

    def chunks(self) -> Iterator[int]:
        chunk = number(self.layout["chunks"])
        while chunk != 0:
            if self.field(chunk, "Chunk.space") == 0:
                raise gdb.GdbError(
                    "This core has no fibers in it, as gdb's gcore stops at "
                    "the first stack guard. Make one with `weft gcore`.")
            yield chunk
            chunk = self.field(chunk, "Chunk.next")

    def records(self, chunk: int) -> range:
        first, size = chunk + self.layout["Chunk"], self.layout["Fiber"]
        return range(first, first + size * self.field(chunk, "Chunk.carved"),
                     size)

    def read_chunk(self, chunk: int) -> Iterator[Fiber]:
        layout, records = self.layout, self.records(chunk)
        memory = read(chunk, records.stop - chunk)
        at = 0

        def get(field: str, size: int = 8, part: str = "") -> int:
            start = at + layout["Fiber." + field] + layout.get(part, 0)
            return int.from_bytes(memory[start:start + size], "little")

        for address in records:
            at = address - chunk
            if (scheduler := get("scheduler")) == 0:
                continue
            machine = self.machines_of(scheduler).get(address)
            since = get("parked_at")
            if get("wait", 4) & layout["waiting"]:
                state = 4, "waiting: " + self.reasons[get("reason", 1)]
            elif machine is None:
                state, since = (3, "runnable"), get("stamp") >> 8
            else:
                state = self.state_on(machine, get("blocking", 4) > 0)
                if self.field(machine, "Machine.pause", 1) != 0:
                    since = get("stamp") >> 8
                elif self.field(machine, "Machine.evicted_from") == 0:
                    since = 0
            size = layout["name size"]
            name = get("name", size).to_bytes(size, "little")
            bottom = get("stack", part="Stack.bottom_")
            yield Fiber(
                address, get("id"), name.partition(b"\0")[0], scheduler,
                get("site"),
                range(bottom - layout["guard size"],
                      bottom + get("stack", part="Stack.size_") + 1),
                tuple(get("context", part="Context." + f) for f in CONTEXT),
                state, since)

    def state_on(self, machine: int, declared: bool) -> tuple[int, str]:
        pause = self.field(machine, "Machine.pause", 1)
        preempted = (self.field(machine, "Machine.eviction", 1)
                     == self.layout["preempted"])
        if pause == self.layout["stopped"] and preempted:
            return 2, "preempted"
        if pause != 0:
            return 3, "runnable"
        evicted = self.field(machine, "Machine.evicted_from") != 0
        if declared or (evicted and not preempted):
            return 1, "blocked in a call"
        return 0, "running"

    def machines_of(self, scheduler: int) -> dict[int, int]:
        """By the fiber that each holds."""
        if scheduler not in self.machines:
            found = self.machines[scheduler] = {}
            slot = self.field(scheduler + self.layout["Scheduler.machines"],
                              "MachinePool.slots_")
            while slot != 0:
                machine = slot + self.layout["Slot.machine"]
                found[self.field(machine, "Machine.fiber")] = machine
                slot = self.field(slot, "Slot.older")
        return self.machines[scheduler]

    def find_threads(self) -> None:
        """By their stack pointers: thread ids differ between containers."""
        fibers = sorted(self.fibers, key=lambda fiber: fiber.stack.start)
        starts = [fiber.stack.start for fiber in fibers]
        for thread in gdb.selected_inferior().threads():
            if not thread.is_stopped():
                raise gdb.GdbError("Stop every thread first: `interrupt -a`.")
            thread.switch()
            # A signal's handler has a stack of its own.
            frames = frames_from(gdb.newest_frame())
            for sp in map(stack_pointer, itertools.islice(frames, MAX_FRAMES)):
                index = bisect.bisect(starts, sp) - 1
                if index >= 0 and sp in fibers[index].stack:
                    fibers[index].thread = thread
                    break

    def count_unstarted(self) -> int:
        layout, scheduler = self.layout, number(self.layout["scheduler"])
        if scheduler == 0:
            return 0
        segment = number(layout["segment"])
        try:
            procs = self.field(segment, "Segment.process.procs_ever")
        except gdb.MemoryError:
            return 0  # A forked child has no counters, and starts nothing.
        places = [
            segment + layout["Segment.procs"] + i * layout["ProcCounters"]
            + layout[f"ProcCounters.{counters}"]
            for i in range(procs) for counters in ("fibers", "without_proc")]
        live = sum(self.field(at, "FiberCounters.created")
                   - self.field(at, "FiberCounters.finished") for at in places)
        return max(0, live - sum(f.scheduler == scheduler for f in self.fibers))

    def describe(self, fiber: Fiber) -> str:
        text = f"fiber {fiber.id}"
        if fiber.name:
            text += f' "{printable(fiber.name)}"'
        # A Stamp has lost its top bits, and `now` can be half a second behind.
        age = (self.now - fiber.since + 2**55) % 2**56 - 2**55
        if fiber.since != 0:
            text += f" for {age / 1e9:.0f}s" if age >= 1e9 else " for under 2s"
        if fiber.thread is not None:
            text += f" on thread {fiber.thread.num}"
        return text
