"""What `why` costs on an hour of a busy 64-CPU host, against a report on the same windows."""

import pathlib
import tempfile

import harness
from bench_history import write_hour
from bench_report import cost_of
from synthetic import Encoder, window_path


def plant_spike(path):
    """One more busy CPU, in one window."""
    spike = Encoder().add("spiker!main;spiker!spin", 1000, process="spiker")
    window = window_path(path, 1800)
    harness.output_of(harness.PILOTLIGHT, "report", window,
                      spike.write(path.parent / "spike.pb.gz", 1800), "-o", window)


def bench(folder):
    write_hour(folder)
    plant_spike(folder)
    if "spiker" not in harness.output_of(harness.PILOTLIGHT, "why", "--dir", folder):
        raise SystemExit("the spike was not found")
    why = cost_of(harness.PILOTLIGHT, "why", "--dir", folder)[0]
    report = cost_of(harness.PILOTLIGHT, "report", folder)[0]
    print(f"why takes {why:.1f} s of CPU for an hour: {why / report:.2f} of a report on it")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="pilotlight-bench-") as place:
        bench(pathlib.Path(place) / "windows")
