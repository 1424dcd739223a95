"""Debian's perf, as a maker of recordings and as the judge of what they hold."""

import collections
import json
import pathlib
import re
import struct

from harness import FREQUENCY, NO_DEBUG_FILES, PILOTLIGHT, TestCase, output_of, run
from stacks import Stacks

# A frame is its module and the low bits of its address, which are the same in the file and in
# memory. The two tools choose differently among a function's names.
Frame = collections.namedtuple("Frame", "module address name")
Sample = collections.namedtuple("Sample", "clock pid tid thread period frames reason")

HEAD = re.compile(r" *(.+?) +(\d+)/(\d+) +(\d+)\.(\d{9}): +(\d+) +(\S+): ?(.*)")
FRAME = re.compile(r"\s*([0-9a-f]+) (.*) \((.*)\)")
LOSS = re.compile(r".*warning: (.+): \d+ samples or other records were lost.*\n")


def script(path, event="cpu-clock", env=None):
    """The samples of one event, as `perf script` shows them."""
    text = output_of("perf", "script", "--no-inline", "--ns", "--max-stack=1200", "-i", path,
                     "-F", "comm,pid,tid,time,period,event,ip,sym,dso", env=env)
    samples, frames = [], []
    for line in text.splitlines():
        if head := HEAD.fullmatch(line):
            thread, pid, tid, seconds, nanoseconds, period, its_event, line = head.groups()
            frames = []
            if its_event.split(":")[0] == event:
                samples.append(Sample(int(seconds + nanoseconds), int(pid), int(tid), thread,
                                      int(period), frames, None))
        if frame := FRAME.fullmatch(line):
            module = pathlib.PurePath(frame[3]).name
            frames.append(Frame(module, int(frame[1], 16) & 0xfff, frame[2]))
    return sorted(samples)


def listed(path, *options, env=None):
    """The samples that `report --samples` shows, in its order, without inlined calls.

    The loader's debug file has a function inlined in itself, which would pass for a recursion.
    """
    samples = []
    for row in json.loads(output_of(PILOTLIGHT, "report", path, "--samples", "--format", "json",
                                    *NO_DEBUG_FILES, *options, env=env)):
        frames = [Frame(frame["module"], int(frame["address"], 16), frame["function"])
                  for frame in row["stack"]]
        reason = frames.pop().name if frames and not frames[-1].module else None
        frames = [frame._replace(address=frame.address & 0xfff)
                  for frame, caller in zip(frames, [*frames[1:], None])
                  if not caller or frame[:2] != caller[:2] or frame.name == caller.name]
        samples.append(Sample(row["clock"], row["pid"], row["tid"], row["thread"], row["period"],
                              frames, reason))
    return samples


def is_same_frame(ours, theirs):
    """We move a return address back into its call, and perf sometimes does."""
    return ours.module == theirs.module and (theirs.address - ours.address) % 0x1000 in (0, 1)


def assert_in_own_bpf_programs(test, samples, *names):
    """Each process of these names ran in_bpf.c, whose program it gave the same name."""
    for name in names:
        own = [sample.frames for sample in samples if sample.thread == name]
        seen = collections.Counter(found[1] for frames in own for frame in frames if (
            found := re.fullmatch(r"bpf_prog_[0-9a-f]+_(first|second|third)", frame.name)))
        test.assertEqual(list(seen), [name])
        test.assertGreater(seen[name], len(own) / 2)


def records(data):
    """The offset, type and size of each record of a recording in either form."""
    offset, size = struct.unpack_from("<QQ", data, 40) if data[8] != 16 else (16, len(data) - 16)
    end = offset + size
    while offset < end:
        kind, _, size = struct.unpack_from("<IHH", data, offset)
        yield offset, kind, size
        offset += size


class PerfCase(TestCase):
    """Gives perf a home of its own, where it keeps its copies of what it has recorded."""

    def setUp(self):
        super().setUp()
        (self.folder / "home").mkdir()
        self.env = {"HOME": str(self.folder / "home"), "PATH": "/usr/sbin:/usr/bin", "TZ": "UTC"}

    def perf_record(self, *arguments, events=("cpu-clock",), pipe=False, with_bpf=False):
        self.started += 1
        path = self.folder / f"perf{self.started}.data"
        command = ["perf", "record", "-F", FREQUENCY, "-m", "4M",
                   *([] if with_bpf else ["--no-bpf-event"]),
                   *(f"--event={event}" for event in events), "-o", "-" if pipe else path]
        output_of("sh", "-c", 'exec "$@" > "$0"', path if pipe else "/dev/null", *command,
                  *arguments, env=self.env, cwd=self.folder)
        return path

    def report(self, *arguments, **options):
        return self.pilotlight("report", *arguments, env=self.env, **options)

    def complaints(self, result):
        """A report's stderr, less the losses that perf confirms: a busy kernel may drop a tick."""
        def unless_true(loss):
            counts = output_of("perf", "report", "--stats", "-i", loss[1], env=self.env,
                               cwd=self.folder)
            return "" if re.search(r"LOST\w* events: +[1-9]", counts) else loss[0]
        return LOSS.sub(unless_true, result.stderr)

    def folded(self, *arguments, warning=None, **options):
        """The stacks of a report, which must give this warning, or else none."""
        result = self.report(*arguments, "--format", "folded", **options)
        self.assertEqual(result.returncode, 0, result.stderr)
        if warning:
            self.assertRegex(result.stderr, f"warning: .*{warning}")
        else:
            self.assertNotIn("warning", self.complaints(result))
        return Stacks.parse(result.stdout)

    def table(self, *arguments):
        result = self.report(*arguments, "--format", "json")
        self.assertEqual(result.returncode, 0, result.stderr)
        return json.loads(result.stdout)

    def shell(self, line, *arguments):
        """Runs a pipeline, in which $0 is pilotlight."""
        return run("bash", "-o", "pipefail", "-c", line, PILOTLIGHT, *arguments, env=self.env,
                   cwd=self.folder)
