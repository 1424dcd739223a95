"""The flame graph: the page in a real browser, and the picture."""

import json
import random
import subprocess
import xml.etree.ElementTree

from browser import SHIFT
from flamepage import ROW_HEIGHT, STACKS, FlameCase, PageCase
from harness import PILOTLIGHT
from synthetic import CPU_TYPES, Encoder, message, profile, varint, write_window

SVG = "{http://www.w3.org/2000/svg}"


class Page(PageCase):
    def test_a_click_zooms_and_escape_returns(self):
        self.show("report", self.saved(STACKS))
        self.assertRegex(self.tooltip(3, 0.6),
                         r"^parse\n500ms of CPU, 50.0% of all; self 400ms\nin app")
        self.assertRegex(self.tooltip(2, 0.05), r"^\[incomplete: no table\]\n100ms")
        self.browser.click(self.frame(3, 0.6))
        self.assertRegex(self.tooltip(3, 0.99), "^parse")
        self.assertRegex(self.tooltip(4, 0.1), "^read\n100ms")
        self.assertEqual(self.table()[0], ["80.0%", "100.0%", "parse"])
        self.escape()
        self.assertRegex(self.tooltip(3, 0.99), "^store")

    def test_a_search_gives_the_matched_share_and_counts_a_stack_once(self):
        self.show("report", self.saved(STACKS))
        unmatched = self.pixel(3, 0.6)
        self.browser.press("/", *"read|pars")
        self.assertEqual(self.browser.text("#matched"), "70.0% of all matched")
        self.assertEqual([row[2] for row in self.table()], ["parse", "read"])
        self.assertNotEqual(self.pixel(3, 0.6), unmatched)
        self.escape()
        self.browser.press(*"[incomplete")
        self.assertEqual(self.browser.text("#matched"), "10.0% of all matched")

    def test_dragging_over_the_strip_selects_a_time_range(self):
        self.show_windows()
        self.assertRegex(self.status(), "^all .* 7.00s")
        self.browser.drag(self.browser.point("#strip", 0.6), self.browser.point("#strip", 0.9))
        self.assertRegex(self.browser.text("#range"), "^2026-01-02 03:00:20 to 03:00:40 UTC")
        self.assertRegex(self.status(), "^all .* 5.00s")
        self.assertEqual(self.table()[0], ["60.0%", "60.0%", "compress"])
        self.browser.click(self.browser.point("#strip"))
        self.assertRegex(self.status(), "^all .* 7.00s")

    def test_the_keyboard_alone_zooms_and_selects_a_time(self):
        self.show_windows()
        self.browser.press(*["ArrowDown"] * 4, "ArrowRight", "Enter")
        self.assertRegex(self.tooltip(3, 0.01), "^store\n800ms")
        self.browser.evaluate("document.getElementById('strip').focus()")
        self.browser.press("ArrowRight")
        self.browser.press("ArrowRight", modifiers=SHIFT)
        self.assertRegex(self.status(), "^store .* 400ms")
        self.browser.press("0")
        self.assertRegex(self.status(), "^all .* 7.00s")

    def test_a_service_can_be_chosen(self):
        self.show_windows()
        self.browser.evaluate("document.getElementById('owner').focus()")
        self.browser.press("ArrowDown")
        self.assertEqual(self.browser.text("#owner :checked"), "backup (42.9% of all)")
        self.assertEqual(self.table(), [["100.0%", "100.0%", "compress"]])

    def test_the_inverted_view_starts_from_the_leaves(self):
        self.show("report", self.saved(STACKS))
        self.browser.press("i")
        self.assertRegex(self.tooltip(1, 0.45), "^read\n300ms")
        self.assertRegex(self.tooltip(2, 0.45), "^load\n200ms")
        self.assertRegex(self.tooltip(2, 0.65), "^parse\n100ms")

    def test_the_table_sorts(self):
        self.show("report", self.saved(STACKS))
        self.browser.click(self.browser.point("th:nth-child(2)"))
        self.assertEqual(self.table()[0], ["0.0%", "90.0%", "main"])
        self.browser.click(self.browser.point("th:nth-child(3)"))
        self.browser.click(self.browser.point("th:nth-child(3)"))
        self.assertEqual(self.table()[0][2], "store")

    def test_the_theme_follows_the_system_and_can_be_switched(self):
        background = "getComputedStyle(document.body).backgroundColor"
        self.show("report", self.saved(STACKS), theme="dark")
        dark = self.browser.evaluate(background), self.pixel(3, 0.6)
        self.browser.press("t")
        self.assertEqual(self.browser.evaluate(background), "rgb(255, 255, 255)")
        self.assertEqual(dark[0], "rgb(20, 23, 28)")
        self.assertNotEqual(self.pixel(3, 0.6), dark[1])

    def test_names_stay_text_and_nothing_is_fetched(self):
        name = "</script><!--<img src=x onerror=window.ran=1>{{data}}\"'&amp\\"
        (self.folder / "<b>&.folded").write_text(f"{name};{name} 3\nother;f 1\n")
        self.show("report", self.folder / "<b>&.folded")
        self.assertEqual(self.tooltip(2, 0.3).splitlines()[0], name)
        self.assertEqual(self.browser.each("#lines button", "it.title")[0], name + "\n")
        self.assertEqual(self.browser.text("h1"), "<b>&.folded")
        self.browser.click(self.frame(2, 0.3))
        self.click("#lines button")
        self.browser.press("i", "/", *"<b>(")
        self.assertEqual(self.browser.text("#chosen"), name)
        self.assertEqual(self.browser.evaluate("document.querySelectorAll('img, b').length"), 0)
        self.assertEqual(self.browser.requests(), [(self.folder / "page.html").as_uri()])

    def test_an_empty_profile_and_a_deep_one(self):
        self.show("report", Encoder().write(self.folder / "empty.pb.gz"))
        self.assertRegex(self.status(), "^all .* 0 of CPU,")
        self.show("report", self.saved({"f;" * 20000 + "leaf": 1}))
        self.assertEqual(self.table()[0], ["100.0%", "100.0%", "leaf"])

    def test_a_difference_has_two_colours_and_lines_up_two_builds(self):
        self.show("diff", self.saved({"a": 1000, "b": 1000, "c": 1000}, "old", process="v1"),
                  self.saved({"a": 1500, "b": 1010, "c": 490}, "new", process="v2"))
        self.assertEqual(self.tooltip(1, 0.2),
                         "a\n10.0s before, 15.0s after\n+50.0%: grew\nin app")
        grew, noise, shrank = (self.pixel(1, across) for across in (0.2, 0.6, 0.9))
        self.assertGreater(grew[0], grew[2] + 100)
        self.assertGreater(shrank[2], shrank[0] + 100)
        self.assertLess(abs(noise[0] - noise[2]), 20)

    def test_the_page_judges_changes_as_the_table_does(self):
        chance = random.Random(1)
        before = {f"f{number}": chance.randint(1, 400) for number in range(60)}
        after = {name: round(count * chance.uniform(0.3, 2)) for name, count in before.items()}
        for how in ("time", "total", "none"):
            arguments = ("diff", self.saved(before, "old"),
                         profile(after).write(self.folder / "new", seconds=11), "--normalize", how)
            self.show(*arguments)
            expected = [[row["function"], row["self_verdict"]] for row in
                        json.loads(self.draw("table.json", *arguments).read_text())["rows"]]
            self.assertEqual({verdict for _, verdict in expected}, {"grew", "shrank", "noise"})
            self.assertEqual(self.browser.each(
                "#lines tr", "[it.lastChild.textContent, it.cells[2].className]"), expected)

    def swatches(self):
        return dict(self.browser.each("#lines button", r"[it.textContent, [...new Set("
                                      r"it.style.cssText.match(/(?<=var\(--)\w+/g))].join()]"))

    def test_a_comparison_lists_what_changed_through_its_callees_nearest_first(self):
        steady = {f"main;steady{number}": 20 for number in range(250)}
        sides = [self.saved({**steady, **{f"main;serve;query;row{number}": count
                                          for number in range(300)}}, name)
                 for name, count in (("old", 1), ("new", 4))]
        self.show("diff", *sides)
        self.assertEqual(self.table()[:3], [["3.00s", "12.0s", "+300.0%", "callees", "query"],
                                            ["3.00s", "12.0s", "+300.0%", "callees", "serve"],
                                            ["53.0s", "62.0s", "+17.0%", "callees", "main"]])
        self.assertEqual(self.swatches()["query"], "grew")
        self.click_row("serve")
        self.assertEqual(self.table("#callees"), [["3.00s", "12.0s", "+300.0%", "query"]])

    def test_time_that_moved_to_another_caller_is_no_noise_in_the_table(self):
        self.show("diff", self.saved({"a;copy": 900, "b;copy": 100}, "old"),
                  self.saved({"a;copy": 100, "b;copy": 900}, "new"))
        self.assertEqual(self.swatches(), {"b": "grew", "a": "shrank", "copy": "grew,shrank"})
        self.assertEqual(self.table()[2][3:], ["one frame", "copy"])

    def test_a_row_leaves_the_search_in_its_box(self):
        self.show("report", self.saved(STACKS))
        self.browser.press("/", *"read|pars")
        for _ in range(2):
            self.click_row("read")
            self.assertEqual(self.browser.each("#search", "it.value"), ["read|pars"])
            self.assertEqual(self.names(), ["parse", "read"])

    def test_a_search_explains_itself_and_an_escape_is_no_capital(self):
        page = self.draw("page.html", "report", self.saved({"ReadAll": 1, "readall": 3}))
        for text, matched, fault in (("read%5CS%2B", "100.0% of all matched", "^$"),
                                     ("Read", "25.0% of all matched", "^$"),
                                     ("write", "No name matches", "^$"),
                                     ("read(a", "No name matches", "unterminated group")):
            self.browser.open(page, f"#search={text}")
            self.assertEqual(self.browser.text("#matched"), matched)
            self.assertRegex(self.browser.text("#fault"), fault)

    def test_inverting_keeps_the_zoom_both_ways(self):
        self.show("report", self.saved(STACKS))
        self.browser.click(self.frame(3, 0.6))
        self.browser.press("i")
        self.assertRegex(self.status(), "^all under parse .* 500ms of CPU, 50.0% of all")
        self.assertRegex(self.tooltip(1, 0.9), "^read\n100ms")
        self.browser.press("i")
        self.assertRegex(self.status(), "^parse .* 500ms")
        self.browser.press("0", "i")
        self.browser.click(self.frame(1, 0.45))
        self.browser.press("i")
        self.assertRegex(self.status(), "^all ending in read .* 300ms")
        self.click("#scope")
        self.assertRegex(self.status(), "^all .* 1.00s")

    def test_the_narrowest_leaf_can_be_reached(self):
        leaves = {f"main;leaf{number}": 2 for number in range(3000)}
        self.show("report", self.saved({**leaves, "main;hot": 2000, "main;rare": 1}))
        self.browser.press("i")
        self.assertRegex(self.tooltip(1, 0.999), r"^\d+ more: leaf")
        for row in range(1, 5):
            if not self.status().startswith("rare"):
                self.browser.click(self.frame(row, 0.998))
        self.assertRegex(self.status(), "^rare .* 10.0ms")
        self.browser.open(self.folder / "page.html", self.browser.evaluate("location.hash"))
        self.assertRegex(self.status(), "^rare .* 10.0ms")

    def test_the_table_shows_more_rows_when_asked(self):
        self.show("report", self.saved({f"f{number}": 1 for number in range(250)}))
        self.assertEqual(len(self.table()), 200)
        self.browser.each("#more", "it.scrollIntoView()")
        self.click("#more")
        self.assertEqual(len(self.table()), 250)

    def test_a_row_shows_its_callers_and_callees(self):
        self.show("report", self.saved({**STACKS, "main;load;read;copy;read;copy": 10}))
        unmarked = self.pixel(3, 0.99)
        self.click_row("read")
        self.assertNotEqual(self.pixel(3, 0.99), unmarked)
        self.assertEqual(self.table("#callers")[0], ["300ms", "75.0%", "load"])
        self.assertCountEqual(self.table("#callers")[1:],
                              [["100ms", "25.0%", "parse"], ["100ms", "25.0%", "copy"]])
        self.assertEqual(self.table("#callees"), [["100ms", "25.0%", "copy"]])
        self.click("#callers button")
        self.assertEqual(self.table("#callers"), [["300ms", "100.0%", "main"]])

    def test_a_zoom_low_in_the_graph_brings_its_callees_into_sight(self):
        self.show("report", self.saved({";".join(f"f{number}" for number in range(90)): 1}))
        last = int(self.browser.box("#graph")["height"] // ROW_HEIGHT) - 1
        name = self.tooltip(last, 0.5).split()[0]
        self.browser.click(self.frame(last, 0.5))
        self.assertEqual(self.tooltip(2, 0.5).split()[0], name)

    def test_the_strip_has_a_colour_for_each_service(self):
        for start, service in enumerate(("backup", "cron", "backup")):
            write_window(self.folder / "windows", 10 * start,
                         Encoder().add("work", 100, process="sh", service_name=service))
        self.show("report", self.folder / "windows")
        first, second, third = (self.pixel_at("#strip", at, 30) for at in (0.2, 0.5, 0.8))
        self.assertEqual(first, third)
        self.assertNotEqual(first, second)
        self.assertEqual(self.browser.each("#series li", "it.textContent"), ["backup", "cron"])
        self.click("#series li:last-child button")
        self.assertRegex(self.status(), "1.00s of CPU, 100.0% of cron$")

    def test_amounts_and_shares_say_what_they_are_of(self):
        self.show_windows()
        self.browser.click(self.browser.point("#strip", 0.6))
        self.assertRegex(self.browser.text("#range"), "4.00s of CPU in 10.0s$")
        self.assertEqual(self.browser.text("#whole"), "Shares of the chosen time: 4.00s of CPU")
        self.browser.click(self.frame(1, 0.1))
        self.browser.press("/", *"store")
        self.assertEqual(self.browser.text("#whole"), "Shares of app: 1.00s of CPU")
        self.assertEqual(self.browser.text("#matched"),
                         "5.0% of the chosen time matched, 20.0% of app")

    def test_the_strip_tells_the_time_as_the_summary_does_wherever_it_is_read(self):
        for start in range(0, 40, 10):
            write_window(self.folder / "windows", start, profile(STACKS))
        # Summer time begins in the middle.
        subprocess.run(["env", "TZ=WIN-1SUM,J2/4:00:20,J300", PILOTLIGHT, "report", "windows",
                        "-o", "page.html"], cwd=self.folder, check=True, capture_output=True)
        self.browser.open(self.folder / "page.html", zone="Asia/Tokyo")
        self.assertIn("from 2026-01-02 04:00:00 WIN", self.browser.text("#summary"))
        self.assertEqual(self.browser.text("#range"), "2026-01-02 04:00:00 WIN to 05:00:40 SUM")

    def test_another_measure_can_be_chosen(self):
        types = ("samples", "count"), ("space", "bytes"), ("cpu", "nanoseconds")
        self.show("report", self.saved(STACKS, types=types))
        self.assertEqual(self.browser.each("#measure option", "it.text"), ["CPU", "space"])
        self.browser.each("#measure", "it.focus()")
        self.browser.press("ArrowDown")
        self.assertRegex(self.status(), "^all .* 100B of space")
        self.assertEqual(self.browser.evaluate("location.hash"), "#measure=space")
        self.assertRegex(self.browser.text("#summary"), "^100B of space")

    def test_each_kind_of_time_is_a_switch_and_agrees_with_the_table(self):
        encoder = Encoder(types=(*CPU_TYPES, ("off_cpu", "nanoseconds")))
        for function, values, labels in (
                ("work", (10, 10**8, 0), {}),
                ("fsync", (0, 0, 2 * 10**8), {"state": "disk"}),
                ("sleep", (0, 0, 4 * 10**8), {"state": "blocked", "idle": "true"})):
            encoder.samples.append(message(
                varint(encoder.location(function)), b"".join(map(varint, values)),
                [message(*map(encoder.string, label)) for label in labels.items()]))
        for start in 0, 10:
            write_window(self.folder / "windows", start, encoder)
        report = "report", self.folder / "windows"
        self.show(*report, "--time", "wall")
        self.assertRegex(self.status(), "^all .* 600ms of wall time")
        self.assertEqual(self.browser.text("#peak"), "peak 0.03 threads")
        self.browser.each("#measure", "it.focus()")
        self.browser.press("ArrowUp", "ArrowUp")
        for choice, amount in (("cpu", "200ms"), ("off-cpu", "400ms"), ("wall", "600ms"),
                               ("off-cpu --idle", "1.20s"), ("wall --idle", "1.40s")):
            table = self.draw("table.txt", *report, "--time", *choice.split()).read_text()
            self.assertRegex(self.status(), f"^all .* {amount} of")
            self.assertEqual(self.browser.text("#summary"), table.splitlines()[0])
            self.browser.press("ArrowDown")
        self.show(*report, "--time", "off-cpu", "--idle")
        self.assertEqual(self.table()[0], ["66.7%", "66.7%", "sleep"])


class Picture(FlameCase):
    def boxes(self, *arguments):
        """(tooltip, class, row, left, width), the last two in percent."""
        root = xml.etree.ElementTree.parse(self.draw("picture.svg", *arguments)).getroot()
        boxes = [(group.findtext(f"{SVG}title"), group.find(f"{SVG}rect").attrib)
                 for group in root.iter(f"{SVG}g")]
        top = min(float(box["y"]) for _, box in boxes)
        return {(title, box["class"], (float(box["y"]) - top) / 18,
                 round((float(box["x"]) - 12) / 11.76), round(float(box["width"]) / 11.76))
                for title, box in boxes}

    def test_boxes_lie_under_their_callers(self):
        path = self.saved({"main;a>b": 2, "main;[kernel.kallsyms]!k": 1, "main": 1,
                           "[incomplete: x];@0x10": 1})
        self.assertEqual(self.boxes("report", path), {
            ("app (50.0ms, 100.00%)", "process", 0, 0, 100),
            ("[incomplete: x] (10.0ms, 20.00%)", "marker", 1, 0, 20),
            ("app+0x10 (10.0ms, 20.00%)", "nameless", 2, 0, 20),
            ("main (40.0ms, 80.00%)", "native", 1, 20, 80),
            ("a (20.0ms, 40.00%)", "native", 2, 20, 40),
            ("b (20.0ms, 40.00%)", "inlined", 3, 20, 40),
            ("k (10.0ms, 20.00%)", "kernel", 2, 60, 20)})

    def test_a_difference_shows_what_has_gone(self):
        self.assertEqual(self.boxes("diff", self.saved({"old": 500}, "a"),
                                    self.saved({"new": 500}, "b")), {
            ("app (5.00s before, 5.00s after)", "noise", 0, 0, 100),
            ("new (0 before, 5.00s after)", "grew", 1, 0, 50),
            ("old (5.00s before, 0 after)", "shrank", 1, 50, 50)})

    def listed(self, *arguments):
        root = xml.etree.ElementTree.parse(self.draw("picture.svg", *arguments)).getroot()
        rows = root.findall(f"{SVG}text[@class='row']")
        self.assertLess(float(rows[-1].get("y")), float(root.get("height")))
        return [[cell.text for cell in row] for row in rows]

    def test_the_top_functions_are_listed(self):
        small = {f"main;f{number}": 1 for number in range(20)}
        long = "é" * 200 + "<&::tail"
        rows = self.listed("report", self.saved({"main;parse": 50, f"main;parse;{long}": 30,
                                                 **small}))
        self.assertEqual(len(rows), 10)
        self.assertEqual(rows[0], ["500ms", "50.0%", "80.0%", "parse", "app"])
        self.assertRegex(rows[1][3], "^é{36}…é{65}<&::tail$")

    def test_a_difference_lists_its_changes(self):
        self.assertEqual(self.listed("diff", self.saved({"a": 500, "b": 900, "c": 100}, "old"),
                                     self.saved({"a": 900, "b": 500, "c": 100}, "new")),
                         [["5.00s", "9.00s", "+80.0%", "a", "app"],
                          ["9.00s", "5.00s", "-44.4%", "b", "app"]])
