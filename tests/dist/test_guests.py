"""The archives on the oldest kernel and on arm64, in a root that holds nothing else."""

import pathlib
import shutil
import tempfile

import pprof
from cases import GuestCase, on_each_kernel
from products import FUNCTIONS, certificate, sink, unpack
from stacks import Stacks
from workloads import OUTER


class Archive(GuestCase):
    script = FUNCTIONS + """
        root=/usr/local/bin/root here=$PWD
        mkdir -p $root/proc $root/sys $root/dev $root$here uploads
        for folder in /proc /sys /dev $here; do mount --rbind $folder $root$folder; done
        inside="chroot $root /link"

        pilotlight() { $inside "$@"; }
        (cd $root && record one 50 2000 '-- /named $MS' && cp one.* $here)

        ip link set lo up
        (cd uploads && exec tls_sink $root/server.pem $root/server.key) &
        $root/named 9999999 &
        target=$!
        $inside daemon -p $target --output-dir $here/windows --interval 2s --keep-free 0 \\
            --listen 127.0.0.1:9464 --upload-url https://localhost:8443 --upload-protocol http \\
            --upload-ca-file /server.pem --upload-timeout 5m &
        await windows_have uploads outer
        await wget -q -O metrics http://127.0.0.1:9464/metrics
        kill $! $target
        wait $!
        echo $? > stopped
    """

    @classmethod
    def programs(cls):
        root = pathlib.Path(cls.enterClassContext(tempfile.TemporaryDirectory()), "root")
        unpack(root / "opt/here", "arm64" if "arm64" in cls.kernel else "x86_64")
        (root / "link").symlink_to("opt/here/bin/pilotlight")
        shutil.copy(cls.machine.program("named.c", "-static"), root)
        certificate(root)
        return [root, sink(cls.machine)]

    def test_it_records_and_names(self):
        self.assert_chains(self.recording("one").stacks, OUTER)

    def test_it_uploads_over_tls(self):
        stacks = Stacks.from_profiles(map(pprof.read, self.results.glob("uploads/*.pb.gz")))
        self.assertTrue(stacks.where(lambda stack: stack.is_whole(OUTER)), self.text("output"))

    def test_it_listens_and_stops_cleanly(self):
        self.assertIn("pilotlight_samples_total", self.text("metrics"))
        self.assertEqual(self.text("stopped"), "0\n")


load_tests = on_each_kernel(Archive)
