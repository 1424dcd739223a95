"""What the tests of HotSpot and V8 share. Each VM is Debian's, and runs in a root of its own."""

import dataclasses
import os

import sysroot
from cases import GuestCase, on_each_kernel
from harness import BUILD, locked
from interpreter_checks import describe, total
from kernels import architecture_of

# `stepped NAME THREAD COMMAND...` records a command's first or second thread, once it has printed
# a line, while that runs one instruction at a time. At that pace one collection of garbage can
# fill a recording, so one that never reaches the programs' checkout() is made again.
FUNCTIONS = """
root=/usr/local/bin/root
mkdir -p $root/proc $root/dev $root/tmp
for folder in proc dev tmp; do mount --bind /$folder $root/$folder; done
step_once() {
    name=$1 thread=$2
    shift 2
    : > $name.said
    chroot $root "$@" >> $name.said &
    pid=$!
    until [ -s $name.said ]; do kill -0 $pid || return; sleep 0.2; done
    ls /proc/$pid/task | sort -n | sed -n ${thread}p > $name.thread
    taskset -p 2 $(cat $name.thread) # on one CPU, neither waits for the host to wake the other
    taskset 2 stepper $(cat $name.thread) &
    record $name 600 3000 "-F 997 -p $pid -d \\${MS}ms"
    kill -KILL $pid
    wait
}
stepped() {
    for attempt in 1 2 3; do
        step_once "$@"
        ! grep -q checkout $1.folded || break
    done
}
"""


class VmCase(GuestCase):
    """For a case that has a `package`, and the `seen_in` of its language."""

    package = seen_in = None

    @classmethod
    def programs(cls):
        architecture = architecture_of(cls.kernel)
        # Hidden, as the sysroot is.
        root = BUILD / "guests/.roots" / f"{cls.package}-{architecture}" / "root"
        with locked(root.parent):
            if not root.exists():
                sysroot.main(architecture, root, cls.package)
        return [cls.machine.program("stepper.c"), root]

    def stacks(self, name, in_kernel):
        return list(type(self).seen_in(self.recording(name, in_kernel).profile))

    def assert_stepped(self, name, pattern, witness):
        """No sample of the thread has a false chain, and nine in ten have a whole one."""
        profile = self.recording(name, in_kernel=600).profile
        thread = int(self.text(f"{name}.thread"))
        own = [sample for sample in profile.samples if sample.labels["tid"] == thread]
        stacks = [stack for stack in type(self).seen_in(dataclasses.replace(profile, samples=own))
                  if "no room" not in stack.everything[0]]
        self.assert_exact(stacks, pattern, share=0.9, at_least=300)
        whole = [stack for stack in stacks if not stack.is_marked]
        self.assertTrue(total(stack for stack in whole if witness in stack.names), describe(whole))
        self.assertEqual(len({stack.everything[0] for stack in whole}), 1, describe(whole))
        self.assert_kernel_log_is_clean()


def when_asked(case):
    """A module's load_tests. An emulated VM is slow, so there are none without VMS=1."""
    return on_each_kernel(*[case] * bool(os.environ.get("VMS")))
