"""In real servers whose requests queue for a lock, the report's first rows say who waits."""

import json
import os
import shutil
import signal
import sys

import harness
from harness import BUILD, PROGRAMS, output_of, run, wait_until
from waiting import chains_of

NOBODY = ["setpriv", "--reuid", "65534", "--regid", "65534", "--clear-groups"]


class Servers(harness.TestCase):
    def first_rows(self, recording):
        """The functions with the most waiting of their own, as `report` shows them by default."""
        table = output_of(harness.PILOTLIGHT, "report", recording.path, "--time", "off-cpu",
                          "--format", "json", "-o", "-", "--limit", 3)
        return [row["function"] for row in json.loads(table)["rows"]]

    def start_postgres(self):
        """Returns the server, and the command of a client."""
        root = self.folder / "root"  # the build folder may be closed to other users
        for part in "usr/lib/postgresql", "usr/share/postgresql":
            shutil.copytree(BUILD / "servers" / part, root / part, symlinks=True,
                            ignore=shutil.ignore_patterns("bitcode", "man", "extension-*"))
        [tools] = root.glob("usr/lib/postgresql/*/bin")
        data = self.folder / "data"
        data.mkdir()
        shutil.chown(data, 65534, 65534)
        output_of(*NOBODY, tools / "initdb", "--no-sync", "--no-locale", "-U", "test", data,
                  cwd="/")
        server = self.start(*NOBODY, tools / "postgres", "-D", data, "-k", data, "-h", "", "-F",
                            cwd="/")
        self.addCleanup(server.wait, harness.PATIENCE)
        self.addCleanup(server.send_signal, signal.SIGQUIT)  # its children have own groups
        client = [tools / "psql", "-XAtq", "-h", data, "-U", "test", "postgres"]
        wait_until(lambda: run(*client, "-c", "").returncode == 0, "PostgreSQL to start")
        return server, client

    def test_postgresql_queries_that_wait_on_a_row_lock(self):
        server, client = self.start_postgres()
        update = "update stock set count = count + 1"
        output_of(*client, "-c", "create table stock as select 0 as count")
        holder = self.start(*client, "-c", "begin", "-c", update, "-c", "\\echo held", "-f", "-")
        holder.wait_for("held")
        for _ in range(4):
            self.start(*client, "-c", update)
        waiting = "select count(*) from pg_locks where not granted"
        wait_until(lambda: output_of(*client, "-c", waiting) == "4\n", "the queries to queue")

        recording = self.record("--off-cpu", "-p", server.pid, "-d", "1s", frequency=99)
        self.assertEqual(self.first_rows(recording)[0], "ProcSleep")
        callers = {frame.name for sample in recording.profile.samples for frame in sample.frames
                   if any(frame.name == "ProcSleep" for frame in sample.frames)}
        self.assertLessEqual({"main", "heap_update", "XactLockTableWait"}, callers)

    def test_python_threads_that_wait_on_a_mutex(self):
        script = PROGRAMS / "lock_server.py"
        server = self.start(sys.executable, script, "serve")
        server.wait_for("ready")
        port = server.output.split()[0]
        recording = self.record_during(lambda: output_of(sys.executable, script, port, 1.5),
                                       "--off-cpu", "-p", server.pid, frequency=99)
        self.assertEqual(self.first_rows(recording)[0], "reserve_stock")

    def test_python_deadlock_older_than_the_profiler_has_its_python_frames(self):
        server = self.start(sys.executable, PROGRAMS / "lock_server.py", "deadlock")
        server.wait_for("ready")
        wait_until(lambda: output_of("ps", "-o", "s=", server.pid).strip() == "S", "it to sleep")
        profile = self.record("--off-cpu", "-p", server.pid, "-d", "500ms", frequency=99).profile
        [frames] = chains_of(profile, os.path.basename(sys.executable))
        self.assertRegex(" ".join(frames), r"^_start .* <module> .*reserve_twice .*reserve_stock ")
