"""`record` writes a timeline in the Gecko format, which Firefox Profiler opens."""

import collections
import gzip
import json

import harness
import synthetic
from workloads import named


def rows(table):
    return [{name: row[index] for name, index in table["schema"].items()} for row in table["data"]]


def samples_of(thread):
    """Each one's time in milliseconds, and its frames' texts from the root."""
    nodes, frames = rows(thread["stackTable"]), rows(thread["frameTable"])

    def stack(index):
        if index is None:
            return ()
        node = nodes[index]
        return *stack(node["prefix"]), thread["stringTable"][frames[node["frame"]]["location"]]
    return [(sample["time"], stack(sample["stack"])) for sample in rows(thread["samples"])]


class Firefox(harness.TestCase):
    def read(self, name):
        return json.loads(gzip.decompress((self.folder / name).read_bytes()))

    def test_samples_are_those_of_the_profile_at_their_own_times(self):
        recording = self.record("-o", "t.profile.json.gz", "-o", "t.data", "--", "sh", "-c",
                                '"$0" 100; sleep 0.3; "$1" 100', named("first"), named("second"))
        harness.output_of(harness.PILOTLIGHT, "report", "t.data", *harness.NO_DEBUG_FILES, "-o",
                          "replayed.profile.json.gz", cwd=self.folder)
        counts = collections.Counter()
        for sample in recording.profile.samples:
            counts[sample.labels["tid"]] += sample.values["samples"]
        for name in "t.profile.json.gz", "replayed.profile.json.gz":
            timeline = self.read(name)
            self.assertAlmostEqual(timeline["meta"]["interval"], 1000 / harness.FREQUENCY, places=3)
            self.assertEqual({thread["tid"]: len(thread["samples"]["data"])
                              for thread in timeline["threads"]}, counts)
            threads = {thread["name"]: samples_of(thread) for thread in timeline["threads"]}
            for samples in threads.values():
                self.assertEqual(samples, sorted(samples, key=lambda sample: sample[0]))
            self.assertGreater(threads["second"][0][0] - threads["first"][-1][0], 295)
            commonest = collections.Counter(stack for _, stack in threads["first"]).most_common(1)
            self.assertEqual(commonest[0][0][-3:],
                             ("main (in first)", "first_outer (in first)", "first_spin (in first)"))

    def test_profile_without_times_is_refused(self):
        path = synthetic.profile({"main": 1}).write(self.folder / "p.pb.gz")
        self.assert_refused(self.pilotlight("report", path, "-o", "t.profile.json.gz"), 1,
                            "no times", "record")
        self.assertFalse((self.folder / "t.profile.json.gz").exists())
