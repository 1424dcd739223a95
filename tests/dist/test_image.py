"""The image, run by runc as the DaemonSet says, beside a container of another pod."""

import json
import pathlib
import re
import shlex
import shutil
import tempfile

import kubelet
import pprof
from cases import GuestCase, on_each_kernel
from harness import ROOT, output_of
from machines import X86
from products import FUNCTIONS, unpack
from stacks import Stacks
from workloads import FIRST, named

POD, POD_UID = "checkout-7d9c6b5f4d-x2x7z", "0f0e0d0c-0b0a-4908-8706-050403020100"
ID = "0123456789abcdef" * 4
CGROUP = f"/kubepods.slice/kubepods-pod{POD_UID.replace('-', '_')}.slice/cri-containerd-{ID}.scope"

NODE = FUNCTIONS + f"""
    cd "$1"
    ln -s /proc/self/fd /dev/fd
    bundles=/usr/local/bin/bundles
    mkdir -p /var/lib /var/log/containers /var/log/pods/shop_{POD}_{POD_UID}
    touch /var/log/containers/{POD}_shop_app-{ID}.log
    mount -t tmpfs -o size=8g,mode=755 disk /var/lib
    sh $bundles/volumes.sh

    runc run --detach --bundle $bundles/app app || exit
    runc run --detach --bundle $bundles/profiler --pid-file $1/pid profiler > log 2>&1 || exit
    pid=$(cat pid)
    await nsenter -t $pid -n wget -q -O health "$(cat $bundles/probe)"
    await windows_have /var/lib/pilotlight first_spin
    runc kill app KILL
    cp /proc/$pid/status /proc/$pid/mounts /sys/fs/cgroup/profiler/*.max .
    ls /proc/$pid/root/usr/bin > programs
    runc kill profiler TERM
    await grep -q 'populated 0' /sys/fs/cgroup/profiler/cgroup.events
    cp -r /var/lib/pilotlight windows

    runc delete profiler
    sed -i 's/, "CAP_SYS_RESOURCE"//g; s/"daemon"/"check"/' $bundles/profiler/config.json
    runc run --bundle $bundles/profiler check > without-resource 2>&1
"""


def build_image(folder, rootfs):
    """Returns its configuration."""
    buildah = ["buildah", f"--root={folder}/images", f"--runroot={folder}/run",
               "--storage-driver=vfs"]
    output_of(*buildah, "build", "--isolation=chroot", "--tag=pilotlight",
              f"--file={ROOT}/packaging/Containerfile", unpack(folder / "context"))
    instance = output_of(*buildah, "from", "--pull-never", "pilotlight").strip()
    shutil.copytree(output_of(*buildah, "mount", instance).strip(), rootfs)
    return json.loads(output_of(*buildah, "inspect", instance))["OCIv1"]["config"]


class Image(GuestCase):
    machines = [X86]
    # pivot_root() cannot leave the initramfs itself, so the node's root is a second mount of it.
    script = f"""
        mkdir /node
        unshare -m sh -c 'mount --rbind / /node && cd /node && mount --move . / &&
                          exec chroot . sh -c "$0" node "$1"' {shlex.quote(NODE)} $PWD
    """

    @classmethod
    def programs(cls):
        folder = pathlib.Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        bundles = folder / "bundles"
        app, profiler = bundles / "app", bundles / "profiler"
        image = build_image(folder, profiler / "rootfs")
        (profiler / "config.json").write_text(
            json.dumps(kubelet.daemonset_configuration(profiler, image)))

        (app / "rootfs").mkdir(parents=True)
        shutil.copy(named("first", "-static"), app / "rootfs")
        configuration = kubelet.plain_configuration(app, ["/first", "9999999"], CGROUP)
        configuration["process"]["user"] = {"uid": 1000, "gid": 1000}
        configuration["linux"]["resources"]["cpu"] = {"quota": 30000, "period": kubelet.CPU_PERIOD}
        (app / "config.json").write_text(json.dumps(configuration))

        (bundles / "volumes.sh").write_text(kubelet.volumes_script())
        (bundles / "probe").write_text(kubelet.probe_url())
        return [bundles, pathlib.Path(shutil.which("runc"))]

    def windows(self):
        self.text("programs")
        return [pprof.read(path) for path in self.results.glob("windows/cpu-*")]

    def test_it_ran_within_the_manifests_bounds_and_on_no_base_image(self):
        numbers = dict(re.findall(r"#define CAP_(\w+)\s+(\d+)",
                                  pathlib.Path("/usr/include/linux/capability.h").read_text()))
        mask = sum(1 << int(numbers[name])
                   for name in kubelet.container()["securityContext"]["capabilities"]["add"])
        self.assertIn(f"CapBnd:\t{mask:016x}\n", self.text("status"))
        self.assertRegex(self.text("mounts"), r"(?m)^\S+ / \S+ ro,")
        self.assertEqual(self.text("memory.max"), f"{kubelet.memory_limit()}\n")
        self.assertEqual(self.text("cpu.max"), "100000 100000\n")
        self.assertEqual(self.text("programs"), "pilotlight\n")

    def test_it_profiles_another_container(self):
        stacks = Stacks.from_profiles(self.windows()).of("first")
        self.assertTrue(stacks.where(lambda stack: stack.is_whole(FIRST)), stacks)

    def test_it_labels_that_container(self):
        expected = {"service_name": "shop/checkout", "namespace": "shop", "pod": POD,
                    "container_name": "app", "container": ID, "host": kubelet.NODE}
        self.assertEqual({tuple(map(sample.labels.get, expected)) for window in self.windows()
                          for sample in window.samples if sample.labels["process"] == "first"},
                         {tuple(expected.values())})

    def test_it_passes_its_probe_and_has_no_complaint(self):
        self.assertEqual(self.text("health"), "ok\n")
        self.assertNotRegex(self.text("log"), "cannot|grant")

    def test_linux_5_10_needs_sys_resource(self):
        self.assertRegex(self.text("without-resource"), "FAILED.*CAP_SYS_RESOURCE")


load_tests = on_each_kernel(Image)
