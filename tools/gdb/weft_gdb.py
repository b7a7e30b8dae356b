"""gdb's `weft` commands, which only read the program: `source` this file."""

import bisect
import collections
import contextlib
import itertools
import os
import re
import struct
import sys
from typing import Any, Callable, Iterator, NamedTuple, Optional

import gdb

sys.path.insert(0, os.path.dirname(os.path.expanduser(__file__)))
from weft_fibers import (  # noqa: E402
    MAX_FRAMES, Fiber, Runtime, frames_from, number, printable, read,
    stack_pointer, string)

PAGE = 4096
# Without the signature that aarch64 may put in a saved return address.
ADDRESS_BITS = (1 << 48) - 1
# Those of Fiber.context.
REGISTERS = {
    "i386:x86-64": ("rsp", "rip", "rbp", "rbx"),
    "aarch64": ("sp", "pc", "x29", "x19"),
}

Lines = tuple[str, ...]


class FrameId(NamedTuple):
    sp: gdb.Value
    pc: gdb.Value


class Splice:
    """An unwinder that makes a fiber the caller of a thread's newest frame."""

    name = "weft"
    enabled = True

    def __init__(self, fiber: Fiber) -> None:
        frame = gdb.newest_frame()
        self.values = {
            name: gdb.Value(value).cast(frame.read_register(name).type)
            for name, value in zip(REGISTERS[frame.architecture().name()],
                                   fiber.context)}
        sp, pc, *_ = self.values.values()
        self.id = FrameId(sp - 16, pc)
        # Frames of inlined functions are not offered to an unwinder.
        self.hidden = 1
        while frame.type() == gdb.INLINE_FRAME and (older := frame.older()):
            frame, self.hidden = older, self.hidden + 1

    def __call__(self, frame: "gdb.PendingFrame") -> "Optional[gdb.UnwindInfo]":
        if frame.level() != self.hidden - 1:
            return None
        info = frame.create_unwind_info(self.id)
        for name, value in self.values.items():
            info.add_saved_register(name, value)
        return info


@contextlib.contextmanager
def keeping_selection() -> Iterator[None]:
    thread = gdb.selected_thread()
    frame = gdb.selected_frame() if thread and thread.is_stopped() else None
    try:
        yield
    finally:
        if frame is not None:
            thread.switch()
            frame.select()


@contextlib.contextmanager
def visiting(fiber: Fiber) -> Iterator[Optional[gdb.Frame]]:
    """Shows gdb the fiber's stack, and gives its newest frame there."""
    if fiber.thread is not None:
        fiber.thread.switch()
        yield next((frame for frame in frames_from(gdb.newest_frame())
                    if stack_pointer(frame) in fiber.stack), None)
        return
    if fiber.context[0] not in fiber.stack:
        yield None
        return
    splice = Splice(fiber)
    hooks: Any = gdb.current_progspace()
    hooks.frame_unwinders.insert(0, splice)
    gdb.invalidate_cached_frames()
    try:
        frames = frames_from(gdb.newest_frame())
        yield next(itertools.islice(frames, splice.hidden, None), None)
    finally:
        hooks.frame_unwinders.remove(splice)
        gdb.invalidate_cached_frames()


def describe_frame(frame: gdb.Frame) -> str:
    text = frame.name() or hex(int(frame.pc()))
    for _ in range(text.count("<")):
        text = re.sub(r"(?<!operator)<[^<>]*>", "", text)
    place = frame.find_sal()
    if place.symtab is not None:
        text += f"  {place.symtab.filename}:{place.line}"
    return text


class Stacks:
    """Unwinds one fiber of each kind, as gdb takes milliseconds for each.

    Another is of that kind if it stopped at the same instruction and has the
    same return addresses in the same places. That needs no frame pointers.
    """

    def __init__(self) -> None:
        # By instruction, then by the places, then by what is in them.
        self.known: dict[int, dict[tuple[int, ...], dict[Any, Lines]]] = {}

    def of(self, fiber: Fiber) -> Lines:
        sp, pc, *_ = fiber.context
        if fiber.thread is not None or sp not in fiber.stack:
            return self.unwind(fiber)[0]
        memory = read(sp, fiber.stack[-1] - sp)
        words = memoryview(memory).cast("Q")
        kinds = self.known.setdefault(pc, {})
        for places, stacks in kinds.items():
            if places[-1] < len(words):
                if lines := stacks.get(tuple(words[i] & ADDRESS_BITS
                                             for i in places)):
                    return lines
        lines, calls = self.unwind(fiber)
        found = [
            [i for i in range(len(words))[(low - sp) // 8:(high - sp) // 8]
             if words[i] & ADDRESS_BITS == address]
            for (low, _), (high, address) in itertools.pairwise(calls)
            if low != high]
        if found and all(found):
            places = tuple(itertools.chain(*found))
            marks = tuple(words[i] & ADDRESS_BITS for i in places)
            kinds.setdefault(places, {})[marks] = lines
        return lines

    @staticmethod
    def unwind(fiber: Fiber) -> tuple[Lines, list[tuple[int, int]]]:
        """Also gives each frame's stack pointer and instruction."""
        with visiting(fiber) as newest:
            frames = list(itertools.islice(frames_from(newest), MAX_FRAMES + 1))
            lines = [line for line in map(describe_frame, frames[:MAX_FRAMES])
                     if not re.match(r"(std::)?(__)?invoke(_impl)?\b.*/c\+\+/",
                                     line)]
            if len(frames) > MAX_FRAMES:
                lines.append("...")
            return (tuple(lines) or ("(in the middle of a switch)",),
                    [(stack_pointer(f), int(f.pc())) for f in frames])


def count_fibers(count: int) -> str:
    return f"{count} fiber{'' if count == 1 else 's'}"


def list_fibers(argument: str) -> None:
    """Print every fiber's state, wait time and stack, equal stacks grouped.
Usage: weft fibers [all]

A group lists its 10 oldest fibers, or with `all` every one."""
    if argument not in ("", "all"):
        raise gdb.GdbError("Usage: weft fibers [all]")
    runtime, stacks = Runtime(), Stacks()
    groups = collections.defaultdict(list)
    for fiber in runtime.fibers:
        groups[fiber.state, fiber.site, stacks.of(fiber)].append(fiber)
    unstarted = runtime.count_unstarted()
    print(count_fibers(len(runtime.fibers) + unstarted))
    for ((_, state), site, lines), fibers in sorted(groups.items()):
        # A source_location points to its file, function, line and column.
        place = (f"{printable(string(number(site)))}:{number(site + 16, 4)}"
                 if site != 0 else "an unknown place")
        print(f"\n{count_fibers(len(fibers))} [{state}], spawned at {place}")
        fibers.sort(key=lambda fiber: (fiber.since, fiber.id))
        shown = fibers if argument == "all" else fibers[:10]
        print("\n".join([f"    {line}" for line in lines]
                        + [f"  {runtime.describe(fiber)}" for fiber in shown]))
        if len(shown) < len(fibers):
            print(f"  and {len(fibers) - len(shown)} more")
    if unstarted > 0:
        print(f"\n{count_fibers(unstarted)} [not started]")


def visit_fiber(argument: str) -> None:
    """Run a command that looks at the stack, such as `bt full`, on one fiber.
Usage: weft fiber ID [COMMAND]

The default is `backtrace`. It must not resume or change the program."""
    wanted, _, command = argument.partition(" ")
    if not wanted.isdecimal():
        raise gdb.GdbError("Usage: weft fiber ID [COMMAND]")
    runtime = Runtime()
    fiber = next((f for f in runtime.fibers if f.id == int(wanted)), None)
    if fiber is None:
        raise gdb.GdbError(f"Fiber {wanted} has not started, or has ended.")
    print(f"[{fiber.state[1]}] {runtime.describe(fiber)}")
    with visiting(fiber) as newest:
        if newest is None:
            raise gdb.GdbError("It is in the middle of a switch.")
        newest.select()
        level = newest.level()
        output = gdb.execute(command or "backtrace", to_string=True) or ""
    # The frames before the fiber's own are a thread's or a signal handler's.
    print(re.sub(rf"(?ms)\A#0 .*?(?=^#{level} )", "", output), end="")


def save_core(path: str) -> None:
    """Write a core that holds the fibers' stacks.
Usage: weft gcore FILE

Since Linux 6.13 a stack's guard is an unreadable page inside a mapping, and
gdb's own gcore leaves out the rest of that mapping. This fills it in."""
    if not path:
        raise gdb.GdbError("Usage: weft gcore FILE")
    path = os.path.expanduser(path)
    runtime = Runtime()
    spans = [range(chunk, runtime.records(chunk).stop)
             for chunk in runtime.chunks()]
    for fiber in runtime.fibers:
        low = fiber.stack.start + runtime.layout["guard size"]
        if fiber.thread is None and fiber.context[0] in fiber.stack:
            low = max(low, fiber.context[0] - PAGE)  # With the red zone.
        spans.append(range(low, fiber.stack[-1]))
    # Its warnings are about what is mended here.
    gdb.execute(f"generate-core-file {path}", to_string=True)
    with open(path, "r+b") as core:
        # See elf(5): e_phoff and e_phnum; p_offset, p_vaddr and p_filesz.
        table, count = struct.unpack("<32xQ16xH", core.read(58))
        core.seek(table)
        segments = sorted(
            (address, offset, size) for offset, address, size
            in struct.iter_unpack("<8xQQ8xQ16x", core.read(56 * count)))
        for span in spans:
            address, offset, size = segments[
                bisect.bisect(segments, (span.start + 1,)) - 1]
            if span.stop <= address + size:
                core.seek(offset + span.start - address)
                core.write(read(span.start, len(span)))
    print(f"Saved {path}")


class Command(gdb.Command):
    """Look at Weft's fibers."""

    def __init__(self, name: str,
                 action: Optional[Callable[[str], None]] = None) -> None:
        self.action = action
        self.__doc__ = (action or Command).__doc__
        super().__init__(name, gdb.COMMAND_STACK, prefix=action is None)

    def invoke(self, argument: str, from_tty: bool) -> None:
        self.dont_repeat()
        if self.action is None:
            raise gdb.GdbError("Try `weft fibers`, or `help weft`.")
        try:
            with keeping_selection():
                self.action(argument.strip())
        except (gdb.error, OSError) as error:
            raise gdb.GdbError(str(error)) from None


Command("weft")
Command("weft fibers", list_fibers)
Command("weft fiber", visit_fiber)
Command("weft gcore", save_core)
