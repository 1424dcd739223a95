"""Recordings of hosts and versions of perf that are not at hand, written record by record."""

import struct

import perf
import workloads
from harness import output_of

KERNEL, MODULE, BPF = 0xffffffff81000000, 0xffffffffc0100000, 0xffffffffc0400000
IN_KERNEL, USER_DEFERRED = 2**64 - 128, 2**64 - 640
SAMPLE_TYPE = 0x10127  # IDENTIFIER, IP, TID, TIME, CALLCHAIN and PERIOD
SAMPLE_ID_ALL = 1 << 18
ROUND = struct.pack("<IHH", 68, 0, 8)


def record(kind, misc, body):
    body += bytes(-len(body) % 8)
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def trailer(time):
    return struct.pack("<iiQQ", 7, 7, time, 1)


def counter(number, kind, config, name=None):
    attr = struct.pack("<IIQQQQQ", kind, 64, config, 1000, SAMPLE_TYPE, 0, SAMPLE_ID_ALL)
    naming = record(78, 0, struct.pack("<QQ", 2, number) + name.encode() + b"\0") if name else b""
    return record(64, 0, attr.ljust(64, b"\0") + struct.pack("<Q", number)) + naming


def mapping(pid, start, size, offset, path):
    body = struct.pack("<iiQQQ", pid, pid, start, size, offset) + path.encode().ljust(64, b"\0")
    return record(1, 1 if pid < 0 else 2, body + trailer(1))


def sample(number=1, ip=0x401000, chain=(), time=10):
    return record(9, 1 if ip >= KERNEL else 2,
                  struct.pack(f"<QQiiQQQ{len(chain)}Q", number, ip, 7, 7, time, 1000, len(chain),
                              *chain))


def user_chain(cookie, chain, time):
    return record(22, 2, struct.pack(f"<QQ{len(chain)}Q", cookie, len(chain), *chain)
                  + trailer(time))


def bpf_code(start, size, name, time, has_gone=False):
    body = struct.pack("<QIHH", start, size, 1, has_gone) + name.encode().ljust(32, b"\0")
    return record(17, 0, body + trailer(time))


CLOCK = counter(1, 1, 0)
KERNEL_MAPS = (mapping(-1, KERNEL, 2**24, KERNEL, "[kernel.kallsyms]_text")
               + mapping(-1, MODULE, 2**17, 0, "/lib/modules/6.1.0/wifi.ko.xz")
               + mapping(-1, MODULE + 2**16, 2**16, 0, "[sound]"))


class DialectCase(perf.PerfCase):
    def stream(self, *records):
        path = self.folder / "stream.data"
        path.write_bytes(b"PERFILE2" + struct.pack("<Q", 16) + b"".join(records))
        return path

    def shown(self, *arguments):
        table = self.table(*arguments)
        return table["type"], table["samples"]


class Events(DialectCase):
    def test_the_kinds_of_core_of_a_hybrid_cpu_add_up(self):
        path = self.stream(counter(1, 0, 10 << 32, "cpu_atom/cycles/P"),
                           counter(2, 0, 10 << 32 | 1, "cpu_atom/instructions/"),
                           counter(3, 0, 4 << 32, "cpu_core/cycles/P"),
                           counter(4, 0, 4 << 32 | 1, "cpu_core/instructions/"),
                           sample(4) * 20, sample(3) * 9, sample(2) * 40, sample(1) * 2)
        self.assertEqual(self.shown(path), ("cycles:P", 11))
        self.assertEqual(self.shown(path, "--event", "instructions"), ("instructions", 60))
        self.assertEqual(self.shown(path, "--event", "cpu_core/cycles/"), ("cpu_core/cycles/P", 9))

    def test_they_add_up_without_names_too(self):
        path = self.stream(counter(1, 0, 10 << 32), counter(2, 0, 4 << 32), sample(1), sample(2))
        self.assertEqual(self.shown(path), ("cycles", 2))

    def test_one_event_with_two_sets_of_modifiers_stays_two(self):
        path = self.stream(counter(1, 0, 0, "cycles:u"), counter(2, 0, 0, "cycles:k"),
                           sample(1), sample(2) * 2)
        self.assertEqual(self.shown(path), ("cycles:u", 1))

    def test_the_first_event_that_has_samples_is_shown_however_late_they_come(self):
        path = self.stream(counter(1, 8, 0, "intel_pt//"), counter(2, 0, 0, "cycles"),
                           counter(3, 0, 1, "instructions"), sample(3) * 5, ROUND * 3,
                           sample(2, time=20) * 2, sample(3, time=30))
        self.assertEqual(self.shown(path), ("cycles", 2))

    def test_a_real_recording_whose_first_event_never_happened(self):
        path = self.perf_record("--", workloads.named(), 50,
                                events=("alignment-faults", "cpu-clock"))
        self.assertEqual(self.shown(path), ("cpu", len(perf.script(path))))


class KernelModules(DialectCase):
    def modules(self, *options):
        path = self.stream(CLOCK, KERNEL_MAPS, sample(ip=KERNEL + 64) * 2,
                           sample(ip=MODULE + 64) * 3, sample(ip=MODULE + 2**16) * 4)
        return {row["module"]: row["self_samples"]
                for row in self.table(path, "--by", "module", *options)["rows"]
                if row["self_samples"]}

    def test_samples_are_charged_to_their_modules_with_or_without_names(self):
        expected = {"[kernel.kallsyms]": 2, "wifi.ko.xz": 3, "[sound]": 4}
        self.assertEqual(self.modules(), expected)
        (self.folder / "proc").mkdir()
        for start in KERNEL, KERNEL + 2**25:  # this boot, and another
            (self.folder / "proc/kallsyms").write_text(
                f"{start:x} T _text\n{start + 32:x} T work\n{start + 4096:x} T _etext\n"
                f"{MODULE:x} t send\t[wifi]\n")
            self.assertEqual(self.modules("--root", self.folder), expected)


class BpfPrograms(DialectCase):
    def names(self, *records):
        """Of each sample's function, beside a kallsyms in which another program has the place."""
        (self.folder / "proc").mkdir()
        (self.folder / "proc/kallsyms").write_text(
            f"{KERNEL:x} T _text\n{MODULE:x} t send\t[wifi]\n{BPF:x} t bpf_prog_3_later\t[bpf]\n")
        path = self.stream(CLOCK, KERNEL_MAPS, *records)
        return [each.frames[0].name for each in perf.listed(path, "--root", self.folder)]

    def test_a_sample_has_the_name_of_what_was_there_at_its_time(self):
        self.assertEqual(
            self.names(bpf_code(BPF, 64, "bpf_prog_1_old", 0), sample(ip=BPF + 8, time=10),
                       bpf_code(BPF, 64, "bpf_prog_1_old", 20, has_gone=True),
                       bpf_code(BPF, 32, "bpf_prog_2_new", 30), sample(ip=BPF + 8, time=40),
                       sample(ip=BPF + 40, time=50),  # and then another CPU's ring
                       sample(ip=BPF + 8, time=15), sample(ip=BPF + 8, time=25)),
            ["bpf_prog_1_old", "bpf_prog_1_old", "[kernel]", "bpf_prog_2_new", "[kernel]"])

    def test_kallsyms_names_a_module_but_no_bpf_program(self):
        self.assertEqual(self.names(sample(ip=MODULE + 8), sample(ip=BPF + 8, time=20)),
                         ["send", "[kernel]"])


class DeferredChains(DialectCase):
    def stacks(self, *records):
        path = self.stream(CLOCK, KERNEL_MAPS, mapping(7, 0x1000, 0x1000, 0, "/gone/app"), *records)
        lines = self.report(path, "--format", "folded").stdout.splitlines()
        return sorted(line.split(";", 1)[1] for line in lines)

    def test_each_sample_gets_the_user_frames_with_its_cookie(self):
        def in_kernel(cookie, time):
            return sample(1, KERNEL + 64, (IN_KERNEL, KERNEL + 64, USER_DEFERRED, cookie), time)
        stacks = self.stacks(
            in_kernel(5, 10), in_kernel(5, 11), in_kernel(9, 12), ROUND * 4,
            user_chain(6, (0x1030, 0x1041), 31),  # from another CPU's ring, ahead of its sample
            sample(1, 0x1030, (USER_DEFERRED, 6), 30), user_chain(5, (0x1010, 0x1021), 40))
        self.assertEqual([stack.split("];", 1)[1] for stack in stacks],
                         ["app+0x20;app+0x10;[kernel]_[k] 2", "app+0x40;app+0x30 1",
                          "[kernel]_[k] 1"])
        self.assertEqual(stacks[-1], "[incomplete: no call chain];[kernel]_[k] 1")


class BuildIds(perf.PerfCase):
    def test_a_build_id_outside_every_segment_is_found_as_in_the_files_of_perf_inject(self):
        program = self.copy(workloads.named("first"), "server")
        path = self.perf_record("-N", "--buildid-mmap", "--", program, 50)
        data = bytearray(program.read_bytes())
        (table,), (count,) = struct.unpack_from("<Q", data, 32), struct.unpack_from("<H", data, 56)
        for offset in range(table, table + 56 * count, 56):
            if struct.unpack_from("<I", data, offset) == (4,):  # PT_NOTE
                struct.pack_into("<I", data, offset, 0)
        program.write_bytes(data)
        self.assertIn("Build ID", output_of("readelf", "-n", program))
        self.assertTrue(self.folded(path).through("first_spin"))
