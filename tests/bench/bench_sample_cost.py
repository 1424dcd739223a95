"""BPF run time for one sample: pilotlight's walk beside the kernel's frame-pointer walk.

Both profile the same process, built with frame pointers, in alternate rounds. The figures are the
kernel's own statistics, as a difference taken after warm-up. Idle and out-of-scope ticks also run
each program, cheaply, and would dilute a plain mean. So the workload occupies every CPU, and the
whole run time is charged to the share of the ticks that fell in the workload.
"""

import contextlib
import json
import os
import pathlib
import re
import tempfile
import time

from harness import BUILD, Process, Recorder, output_of, program
from meter import enable_statistics, spread
from workloads import cpu_seconds_of

FLOORS = 64
# frequency: (rounds, seconds of warm-up, seconds measured)
PLANS = {997: (9, 0.7, 1), 19: (7, 1.5, 4)}


def sampler_info(process):
    """The fdinfo file of the process's program on_sample."""
    for path in pathlib.Path(f"/proc/{process.pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if found := re.search(r"prog_id:\s+(\d+)\nrun_time_ns", path.read_text()):
                shown = json.loads(output_of("bpftool", "-j", "prog", "show", "id", found[1]))
                if shown["name"] == "on_sample":
                    return path
    raise SystemExit(f"{process.args[0]} has no BPF program named on_sample")


def microseconds_a_sample(profiler, workload, frequency):
    _, warm_up, duration = PLANS[frequency]
    profiler.wait_for("started")
    info = sampler_info(profiler)

    def read():
        fields = dict(re.findall(r"(\w+):\s+(\d+)", info.read_text()))
        return (int(fields["run_time_ns"]), int(fields["run_cnt"]), cpu_seconds_of(workload),
                time.monotonic())

    time.sleep(warm_up)
    before = read()
    time.sleep(duration)
    nanoseconds, ticks, busy, elapsed = (now - then for now, then in zip(read(), before))
    profiler.proceed()
    in_scope = min(1, busy / (elapsed * os.cpu_count()))
    return nanoseconds / (ticks * in_scope) / 1000


def with_pilotlight(workload, frequency, stem):
    options = ["-F", frequency, "-p", workload.pid, "--", "sh", "-c", "echo started; read _"]
    with Recorder(options, stem) as recorder:
        cost = microseconds_a_sample(recorder, workload, frequency)
        stacks = recorder.result().stacks
    whole = stacks.where(lambda stack: stack.complete and len(stack.user) > FLOORS)
    assert whole.total >= 0.98 * stacks.total, f"pilotlight did not walk the stacks: {stacks}"
    return cost


def with_frame_pointers(workload, frequency, stem):
    baseline = BUILD / "tests/bench/baseline"
    with Process([baseline, f"{baseline}.bpf.o", workload.pid, frequency], stem) as profiler:
        cost = microseconds_a_sample(profiler, workload, frequency)
        profiler.finish()
    depth = int(profiler.output.split()[1])
    assert depth > FLOORS, f"bpf_get_stack walked only {depth} frames"
    return cost


def main():
    enable_statistics()
    print(f"BPF run time a sample, in microseconds, under {FLOORS} functions: median (range)")
    print(f"{'Hz':>5}  {'rounds':>6}  {'pilotlight':<22}{'bpf_get_stack':<22}ratio")
    tower = program("tower.c", "-fno-omit-frame-pointer")
    with tempfile.TemporaryDirectory() as folder, Process([tower], f"{folder}/tower") as workload:
        workload.wait_for("ready")
        for frequency, (rounds, _, _) in PLANS.items():
            pairs = [(with_pilotlight(workload, frequency, f"{folder}/ours"),
                      with_frame_pointers(workload, frequency, f"{folder}/theirs"))
                     for _ in range(rounds)]
            ours, theirs = zip(*pairs)
            print(f"{frequency:5}  {rounds:6}  {spread(ours):<22}{spread(theirs):<22}"
                  f"{spread([a / b for a, b in pairs])}", flush=True)


if __name__ == "__main__":
    main()
