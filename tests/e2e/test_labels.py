"""Each sample says whose it is."""

import os
import socket

import harness
from workloads import named

CONTAINER = "5e" * 32
POD_UID = "1b2c3d4e-0000-4111-8222-abcdef012345"


class HostTestCase(harness.TestCase):
    """Imitates what systemd and the kubelet leave on a host, below a cgroup of the test's own."""

    def setUp(self):
        super().setUp()
        self.top = self.make_cgroup()
        self.logs = self.folder / "log"
        for name in ("pods", "containers"):
            (self.logs / name).mkdir(parents=True)
        self.with_logs = ["unshare", "--mount", "sh", "-c",
                          'mount --bind "$0" /var/log && exec "$@"', self.logs]

    def cgroup(self, *names):
        path = self.top
        for name in names:
            path /= name
            if not path.exists():
                self.make_cgroup(path=path)
        return path

    def pod(self, namespace, pod, container_name):
        (self.logs / "pods" / f"{namespace}_{pod}_{POD_UID}").mkdir()
        (self.logs / "containers" / f"{pod}_{namespace}_{container_name}-{CONTAINER}.log").touch()
        return self.cgroup("kubepods", f"pod{POD_UID}", CONTAINER)

    def run_in(self, cgroup, name, milliseconds=150):
        self.start_in(cgroup, named(name), milliseconds).finish()

    def labels_of(self, profiles, name):
        """The labels that nearly all samples of the program have; exec and exit may lack some."""
        sets = [frozenset(sample.labels.items()) for profile in profiles
                for sample in profile.samples if sample.labels["process"] == name]
        self.assertTrue(sets, f"no sample of {name}")
        return dict(max(sets, key=lambda labels: (len(labels), sets.count(labels))))

    def assert_labels(self, profiles, name, **expected):
        labels = self.labels_of(profiles, name)
        self.assertEqual({key: labels.get(key) for key in expected}, expected)


class Labels(HostTestCase):
    def labelled(self, *options, **cgroups):
        daemon = self.start_daemon("--cgroup", self.top, *options, prefix=self.with_logs)
        for name, cgroup in cgroups.items():
            self.run_in(cgroup, name)
            cgroup.rmdir()  # long before the window is written
        return daemon.stop()

    def test_unit_names_the_service_and_otherwise_the_executable_does(self):
        windows = self.labelled(first=self.cgroup("system.slice", "web@2.service"),
                                second=self.cgroup(f"docker-{CONTAINER}.scope"))
        self.assert_labels(windows, "first", unit="web@2.service", service_name="web",
                           executable=str(named("first").resolve()), host=socket.gethostname(),
                           container=None, pod=None)
        self.assert_labels(windows, "second", container=CONTAINER, service_name="second")

    def test_pod_is_named_as_the_kubelet_names_it(self):
        pod = "cart-7d9f8b6c54-x2k4q"
        self.assert_labels(self.labelled(first=self.pod("shop", pod, "app")), "first",
                           namespace="shop", pod=pod, container=CONTAINER,
                           container_name="app", service_name="shop/cart")

    def test_host_is_seen_from_a_container_that_mounts_its_hierarchy(self):
        script = ('echo 0 > "$1/cgroup.procs" && mkdir own host && exec unshare --cgroup sh -c '
                  '\'mount -t cgroup2 own own && mount --bind -o ro "$0" host && umount -l "$0" '
                  '&& shift && exec "$@"\' "$0" "$@"')
        daemon = self.start_daemon(
            "--unit", self.top.name, prefix=["unshare", "--mount", "sh", "-c", script,
                                             harness.cgroup_root(), self.cgroup("profiler")])
        self.run_in(self.cgroup(f"{self.top.name}.service"), "first")
        self.assert_labels(daemon.stop(), "first", service_name=self.top.name)

    def test_labels_need_no_right_to_file_handles(self):
        daemon = self.start_daemon("--cgroup", self.top,
                                   prefix=["setpriv", "--bounding-set=-dac_read_search"])
        self.run_in(self.cgroup("web.service"), "first")
        self.assert_labels(daemon.stop(), "first", service_name="web")

    def test_first_matching_rule_beats_the_unit(self):
        windows = self.labelled(
            "--service-rule", "*/batch=jobs", "--service-rule", f"/{self.top.name}/b*=other",
            first=self.cgroup("batch", "a.service"), second=self.cgroup("big"))
        self.assert_labels(windows, "first", service_name="jobs", unit="a.service")
        self.assert_labels(windows, "second", service_name="other")

    def test_fixed_labels_are_on_every_sample_and_the_last_wins(self):
        windows = self.labelled("--label", "zone=a", "--label", "host=db=1", "--label", "zone=süd",
                                first=self.cgroup("x"))
        self.assertEqual({(sample.labels["zone"], sample.labels["host"]) for window in windows
                          for sample in window.samples}, {("süd", "db=1")})

    def test_label_that_a_back_end_would_refuse_is_refused(self):
        for label in ("zone", "=a", "my-zone=a", "1st=a", "__name__=a", "service_name=a", "pid=1"):
            with self.subTest(label):
                self.assert_refused(self.pilotlight("daemon", "--cgroup", self.top, "--label",
                                                    label), 2, "--label", "expected")

    def test_cgroups_name_is_cleaned(self):
        name = os.fsdecode(b"a\xff\x1b[2J%s.service")
        self.assert_labels(self.labelled(first=self.cgroup(name)), "first",
                           service_name="a??[2J%s")
