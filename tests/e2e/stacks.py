"""Sampled stacks, and their comparison with the call chains that a test program really has.

A chain is a list of frames from the root to the leaf. Each is either a string, the exact name of a
function of the program's own, or a compiled pattern for one frame whose name depends on the system,
as those inside libc do on whether its debug symbols are installed.
"""

import collections
import re

MARKER = re.compile(r"\[incomplete: (.+)\]")


def unnamed(module):
    return re.compile(rf"{module}\+0x[0-9a-f]+")


def libc(names):
    """A frame in glibc, by one of its names or by none."""
    return re.compile(rf"(__GI_)?_*({names})|libc\.so\.6\+0x[0-9a-f]+")


def chain(*parts):
    """Joins chains, patterns, and strings of names that are parted by spaces."""
    frames = []
    for part in parts:
        frames += part.split() if isinstance(part, str) else \
            part if isinstance(part, list) else [part]
    return frames


BEFORE_MAIN = chain("_start", re.compile("__libc_start_main(_impl)?"),
                    libc("libc_start_call_main"))
MAIN = chain(BEFORE_MAIN, "main")
THREAD = chain(libc("clone3?"), libc("start_thread"))
SIGNAL = libc("restore_rt")
ANY = re.compile(".+")
LOADER = re.compile(r"_dl_start_user|ld-linux.*\+0x[0-9a-f]+")
# Where a complete stack may begin, whatever its program. A stripped file's entry has no name.
ROOTS = re.compile(r"_start|_dl_start_user|_dlstart|(__GI_)?_*(clone3?|thread_start|start_context)|"
                   r"runtime\.\w+|_rt0_\w+|.+\+0x[0-9a-f]+")


def fits(names, frames):
    return len(names) == len(frames) and all(
        name == frame if isinstance(frame, str) else frame.fullmatch(name)
        for name, frame in zip(names, frames))


class Stack(collections.namedtuple("Stack", "process reason user kernel count")):
    """`reason` is None unless the stack is incomplete; `user` and `kernel` start at the root."""

    @classmethod
    def parse(cls, line):
        text, count = line.rsplit(" ", 1)
        process, *frames = text.split(";")
        marker = MARKER.fullmatch(frames[0]) if frames else None
        frames = frames[1:] if marker else frames
        user = [frame for frame in frames if not frame.endswith("_[k]")]
        if frames[:len(user)] != user or any(map(MARKER.fullmatch, user)):
            raise ValueError(f"frames are out of order: {line}")
        kernel = [frame.removesuffix("_[k]") for frame in frames[len(user):]]
        return cls(process, marker and marker[1], user, kernel, int(count))

    @property
    def complete(self):
        return bool(self.user) and not self.reason

    @property
    def kernel_only(self):
        return not self.user and not self.reason

    @property
    def starts_or_ends(self):
        """In the loader before main(), or in exit(): on a slow machine, much of a short run."""
        return self.complete and (bool(LOADER.fullmatch(self.user[0])) or "exit" in self.user)

    def is_whole(self, frames):
        return self.complete and fits(self.user, frames)

    def ends_with(self, frames):
        return fits(self.user[-len(frames):], frames)

    def reaches(self, frames):
        """Whether it is in the chain's innermost own function, or cut short in what that calls."""
        innermost = [frame for frame in frames if isinstance(frame, str)][-1]
        return innermost in self.user or bool(self.reason) and innermost != frames[-1]

    def is_true_to(self, chains, own):
        """Whether some moment of a program with these chains has this stack, or its leaf side.

        On its way a program may call functions that are not its `own`, but the leaf of a chain
        calls nothing.
        """
        end = max((i + 1 for i, name in enumerate(self.user) if name in own), default=0)
        known = self.user[:end]
        if not known:
            return not self.complete or bool(ROOTS.fullmatch(self.user[0]))
        if end < len(self.user) and any(known[-1] == frames[-1] for frames in chains):
            return False
        return any(fits(known, frames[start:start + end]) for frames in chains
                   for start in (range(len(frames) - end + 1) if self.reason else [0]))

    def __str__(self):
        user = self.user if len(self.user) < 24 else \
            [*self.user[:10], f"({len(self.user) - 20} more)", *self.user[-10:]]
        marker = [f"[incomplete: {self.reason}]"] if self.reason else []
        kernel = [f"{name}_[k]" for name in self.kernel[-2:]]
        return f"{self.count:6} " + ";".join([self.process, *marker, *user, *kernel])


class Stacks(list):
    @classmethod
    def parse(cls, folded):
        return cls(map(Stack.parse, folded.splitlines()))

    @classmethod
    def from_profiles(cls, profiles):
        def name(frame):
            in_kernel = frame.mapping and frame.mapping.file.startswith("[kernel")
            return (frame.name or f"{frame.address:#x}") + ("_[k]" if in_kernel else "")

        return cls(Stack.parse(";".join([sample.labels["process"], *map(name, sample.frames)])
                               + f" {sample.values['samples']}")
                   for profile in profiles for sample in profile.samples)

    @property
    def total(self):
        return sum(stack.count for stack in self)

    def where(self, predicate):
        return Stacks(filter(predicate, self))

    def of(self, process):
        return self.where(lambda stack: stack.process == process)

    def through(self, function):
        return self.where(lambda stack: function in stack.user)

    def reasons(self):
        counts = collections.Counter()
        for stack in self.where(lambda stack: stack.reason):
            counts[stack.reason] += stack.count
        return dict(counts)

    def __str__(self):
        commonest = sorted(self, key=lambda stack: -stack.count)[:12]
        return "\n".join([f"{self.total} samples:", *map(str, commonest)])
