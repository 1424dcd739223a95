"""Each sample says who started its process, when, and which script that runs."""

import gzip
import time

import harness

SPIN = "i=0; while [ $i -lt %d ]; do i=$((i + 1)); done\n"


class Lineage(harness.TestCase):
    def script(self, name, text):
        (self.folder / name).write_text(text)
        (self.folder / name).chmod(0o755)
        return str(self.folder / name)

    def labels(self, recording, process):
        found = [sample.labels for sample in recording.profile.samples
                 if sample.labels["process"] == process]
        self.assertTrue(found, f"no sample of {process}")
        return found

    def test_every_sample_of_a_short_program_names_the_script_that_ran_it(self):
        storm = self.script("storm.sh", "#!/bin/bash\ncd /\n"
                            "for i in {1..100}; do x=$(echo a | awk '{print}'); done\n")
        before = time.time()
        for labels in self.labels(self.record("--", "./storm.sh"), "awk"):
            self.assertEqual(labels["parent"], "storm.sh")
            self.assertNotIn("script", labels)
            self.assertEqual(labels["lineage"].split(" > ")[-3:], ["pilotlight", storm, "awk"])
            times = [int(word) for word in labels["start_times"].split()]
            self.assertEqual(len(times), labels["lineage"].count(">") + 1)
            self.assertTrue(before - 1 <= times[-2] <= times[-1] <= time.time(), times)

    def test_script_that_lives_for_milliseconds_is_named_from_its_first_sample(self):
        brief = self.script("brief.sh", SPIN % 1500)
        recording = self.record("--", "bash", "-c",
                                "for i in {1..60}; do dash -e brief.sh hunter2; done")
        running = [sample for sample in recording.profile.samples
                   if sample.labels["process"] == "dash"
                   and any(frame.name.startswith("dash+") for frame in sample.frames)]
        self.assertGreater(len(running), 30)
        self.assertEqual({sample.labels.get("script") for sample in running}, {brief})
        self.assertNotIn(b"hunter2", gzip.decompress(recording.path.read_bytes()))

    def test_neither_text_nor_argument_nor_pipe_is_a_script(self):
        self.script("hunter2", SPIN % 20000)
        recording = self.record("--", "bash", "-c", 'dash -c ". ./hunter2" hunter2; mkfifo hunter3;'
                                "cat hunter2 > hunter3 & dash hunter3;"
                                "perl -e '1 for 1..2e6' hunter2")
        self.labels(recording, "dash")
        self.labels(recording, "perl")
        self.assertNotIn(b"hunter", gzip.decompress(recording.path.read_bytes()))

    def test_process_older_than_the_profiler_has_them_too(self):
        job = self.script("job.py", "print('started', flush=True)\nwhile True: pass\n")
        process = self.start("sh", self.script("outer.sh", "python3 -u job.py; exit\n"))
        process.wait_for("started")
        for labels in self.labels(self.record("-p", process.pid, "-d", "300ms"), "python3"):
            self.assertEqual((labels["parent"], labels["script"]), ("sh", job))
            self.assertTrue(labels["lineage"].endswith(f" > {self.folder}/outer.sh > {job}"))

    def test_users_own_label_of_such_a_name_wins(self):
        daemon = self.start_daemon("--label", "parent=acme", "--label", "script=deploy", "--", "sh",
                                   self.script("job.sh", SPIN % 50000))
        daemon.finish()
        self.assertEqual({(sample.labels["parent"], sample.labels["script"])
                          for window in daemon.stop() for sample in window.samples},
                         {("acme", "deploy")})
