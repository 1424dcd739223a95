"""A day of a small shop's host, as the daemon would have kept it, with five incidents.

Load follows the hour, wanders by itself from window to window, and is sampled. A job runs every
five minutes, and a garbage collector whenever it likes.
"""

import math
import random

import synthetic
from synthetic import START, field

WINDOW = 30
HOUR = 3600
PERIOD = synthetic.PERIOD / synthetic.SECOND
TYPES = (*synthetic.CPU_TYPES, ("off_cpu", "nanoseconds"))
BOOT = START - 9 * 86400

WEB = "libc.so.6!__libc_start_main;web!main;web!serve;web!route"
SQL = "postgres!main;postgres!PostgresMain;postgres!exec_simple_query;postgres!ExecutorRun"
ASLEEP = "[kernel.kallsyms]!do_syscall_64;[kernel.kallsyms]!schedule"
MATCH = "libpcre2-8.so.0!pcre2_match_8;libpcre2-8.so.0!match"

# For each service: its process, its usual CPUs, how far its load wanders, and its stacks.
SERVICES = {
    "web": ("web", 2.0, 0.12, {f"{WEB};web!show_cart;web!render#20": 5,
                               f"{WEB};web!search;web!rank#31": 3,
                               f"{WEB};web!search;web!split_words#8;{MATCH}": 1,
                               f"{WEB};web!show_cart;libc.so.6!memcpy": 1}),
    "postgresql": ("postgres", 1.0, 0.15, {f"{SQL};postgres!ExecIndexScan;postgres!_bt_search": 3,
                                           f"{SQL};postgres!ExecSort;postgres!qsort_tuple": 1}),
    "nginx": ("nginx", 0.2, 0.25, {"nginx!main;nginx!ngx_http_process_request": 1}),
}

# When each starts, and how long it lasts.
REGEX, QUERY, STORM, JOB, LOCK = ((2 * HOUR + 600, 180), (6 * HOUR, 240), (10 * HOUR + 90, 120),
                                  (15 * HOUR, 300), (20 * HOUR + 1500, 90))
INCIDENTS = REGEX, QUERY, STORM, JOB, LOCK


class Window:
    """Shares one encoder's tables with all others, which makes a day quick to write."""

    def __init__(self, day, start):
        self.day, self.start, self.samples = day, start, []

    def during(self, incident):
        return 0 <= self.start - incident[0] < incident[1]

    def add(self, stack, level, service, lineage, times, pid, **more):
        """`level` is CPUs or, with a state, threads."""
        mean = level * WINDOW / PERIOD
        count = max(round(self.day.chance.gauss(mean, math.sqrt(mean))), 0)
        key = stack, service, lineage, times, pid, *more.items()
        if key not in self.day.encoded:
            encoder = self.day.encoder
            self.day.encoded[key] = (
                field(1, b"".join(synthetic.varint(encoder.location(frame))
                                  for frame in reversed(stack.split(";")))),
                b"".join(field(3, self.day.label(name, value)) for name, value in dict(
                    service_name=service, process=lineage[-1].split("/")[-1][:15], pid=pid,
                    lineage=" > ".join(lineage), start_times=" ".join(map(str, times)),
                    pod=f"{service}-{pid % 2}", **more).items()))
        frames, labels = self.day.encoded[key]
        time = count * synthetic.PERIOD
        values = (0, 0, time) if "state" in more else (count, time, 0)
        if count:
            self.samples.append(field(2, frames + field(2, b"".join(map(synthetic.varint, values)))
                                      + labels))

    def serve(self, stack, level, service, **more):
        self.add(stack, level, service, ("systemd", SERVICES[service][0]), (BOOT, BOOT + 5),
                 700 + len(service), **more)

    def cron(self, stack, level, script, program, since, pid):
        started = START + since
        self.add(stack, level, "cron", ("systemd", "cron", "sh", script, program),
                 (BOOT, BOOT + 2, started, started, START + self.start + pid % WINDOW
                  if program != "gzip" else started + 1), pid)


class Day:
    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.encoder = synthetic.Encoder(TYPES)
        self.encoded = {}
        self.wander = dict.fromkeys(SERVICES, 0.0)

    def label(self, key, value):
        string = self.encoder.string
        return (synthetic.message(string(key), string(value)) if isinstance(value, str) else
                synthetic.message(string(key), 0, value))

    def add_routine(self, window):
        hour = 1 + 0.5 * math.sin(2 * math.pi * window.start / (24 * HOUR))
        for service, (_, cpus, spread, stacks) in SERVICES.items():
            self.wander[service] = 0.8 * self.wander[service] + self.chance.gauss(0, 0.6 * spread)
            load = cpus * hour * math.exp(self.wander[service]) / sum(stacks.values())
            if service == "web" and window.during(LOCK):
                load *= 0.6
            for stack, weight in stacks.items():
                window.serve(stack, load * weight, service)
        window.serve(f"{WEB};web!next_request;libc.so.6!epoll_wait;{ASLEEP}",
                     8 if window.during(LOCK) else 14, "web", state="blocked")
        if self.chance.random() < 0.1:
            window.serve(f"{WEB};web!collect_garbage", self.chance.uniform(0.3, 0.6), "web")
        if window.start % 300 == 0:
            window.cron("du!main;du!walk", 0.4, "/opt/metrics.sh", "du", window.start, 9001)
        if window.start % (2 * HOUR) < 600:
            window.add(f"bash!main;bash!read_line;libc.so.6!read;{ASLEEP}", 2, "bash",
                       ("systemd", "sshd", "bash"), (BOOT, BOOT, START), 4000, state="blocked",
                       idle="true")

    def add_incidents(self, window):
        if window.during(REGEX):
            window.serve(f"{WEB};web!sign_up#90;web!check_email#42;{MATCH};libpcre2-8.so.0!match",
                         2.5, "web")
        if window.during(QUERY):
            scan = f"{SQL};postgres!ExecNestLoop;postgres!ExecSeqScan#7"
            for leaf in "heapgettup", "ExecInterpExpr", "slot_deform_heap_tuple":
                window.add(f"{scan};postgres!{leaf}", 0.6, "postgresql",
                           ("systemd", "postgres", "postgres"),
                           (BOOT, BOOT + 5, START + QUERY[0] - 2), 5150)
        if window.during(STORM):
            for number in range(150):
                program = ("awk", "awk", "sed")[number % 3]
                window.cron(f"{program}!_start;ld-linux-x86-64.so.2!_dl_start", 0.005,
                            "/opt/rotate logs.sh", program, STORM[0], 5 * window.start + number)
        if window.during(JOB):
            window.cron("gzip!main;gzip!zip;gzip!deflate#710", 0.9, "/etc/cron.daily/backup",
                        "gzip", JOB[0], 31337)
        if window.during(LOCK):
            window.serve(f"{WEB};web!show_cart;web!refresh_prices#77;libc.so.6!pthread_mutex_lock;"
                         f"{ASLEEP}", 7, "web", state="blocked", idle="true")

    def write(self, folder, starts=range(0, 24 * HOUR, WINDOW)):
        windows = [Window(self, start) for start in starts]
        for window in windows:
            self.add_routine(window)
            self.add_incidents(window)
        tables = self.encoder.encode(0, WINDOW) + field(14, self.encoder.string("cpu"))
        for window in windows:
            start = field(9, (START + window.start) * synthetic.SECOND)  # the later one counts
            synthetic.window_path(folder, window.start).write_bytes(
                tables + b"".join(window.samples) + start)
        return folder
