"""The flame graph: the page in a real browser, and the picture."""

import json
import random
import xml.etree.ElementTree

import harness
from browser import SHIFT, Browser
from harness import PILOTLIGHT, output_of
from synthetic import Encoder, profile, write_window

ROW_HEIGHT = 19
STACKS = {"main;load;read": 20, "main;parse;read": 10, "main;parse": 40, "main;store": 20,
          "[incomplete: no table];lost": 10}
SVG = "{http://www.w3.org/2000/svg}"


class FlameCase(harness.TestCase):
    def draw(self, name, *arguments):
        output_of(PILOTLIGHT, *arguments, "--utc", "-o", self.folder / name)
        return self.folder / name

    def saved(self, counts, name="app.pb.gz", **options):
        return profile(counts, **options).write(self.folder / name)


class Page(FlameCase):
    @classmethod
    def setUpClass(cls):
        cls.browser = Browser()
        cls.addClassCleanup(cls.browser.close)

    def tearDown(self):
        self.assertEqual(self.browser.errors(), [])

    def show(self, *arguments, **options):
        self.browser.open(self.draw("page.html", *arguments), **options)

    def show_windows(self):
        """Four windows. `backup` runs in the third alone."""
        for start in range(0, 40, 10):
            encoder = profile(STACKS)
            if start == 20:
                encoder.add("compress", 300, process="tar", service_name="backup")
            write_window(self.folder / "windows", start, encoder)
        self.show("report", self.folder / "windows")

    def frame(self, row, across):
        return self.browser.point("#graph canvas", across, (row + 0.5) * ROW_HEIGHT)

    def tooltip(self, row, across):
        self.browser.move(self.frame(row, across))
        return self.browser.evaluate("document.getElementById('tooltip').innerText")

    def pixel(self, row, across):
        return self.browser.evaluate(
            f"(canvas => [...canvas.getContext('2d').getImageData({across} * canvas.width, "
            f"{row * ROW_HEIGHT + 1}, 1, 1).data])(document.querySelector('#graph canvas'))")

    def table(self):
        return self.browser.evaluate("[...document.querySelectorAll('tbody tr')].map("
                                     "row => [...row.cells].map(cell => cell.textContent))")

    def status(self):
        return self.browser.text("#status")

    def test_a_click_zooms_and_escape_returns(self):
        self.show("report", self.saved(STACKS))
        self.assertRegex(self.tooltip(3, 0.6), r"^parse\n500ms, 50.0% of all; self 400ms\nin app")
        self.assertRegex(self.tooltip(2, 0.05), r"^\[incomplete: no table\]\n100ms")
        self.browser.click(self.frame(3, 0.6))
        self.assertRegex(self.tooltip(3, 0.99), "^parse")
        self.assertRegex(self.tooltip(4, 0.1), "^read\n100ms")
        self.assertEqual(self.table()[0], ["80.0%", "100.0%", "parse"])
        self.browser.press("Escape")
        self.assertRegex(self.tooltip(3, 0.99), "^store")

    def test_a_search_gives_the_matched_share_and_counts_a_stack_once(self):
        self.show("report", self.saved(STACKS))
        unmatched = self.pixel(3, 0.6)
        self.browser.press("/", *"read|pars")
        self.assertEqual(self.browser.text("#matched"), "70.0% matched")
        self.assertEqual([row[2] for row in self.table()], ["parse", "read"])
        self.assertNotEqual(self.pixel(3, 0.6), unmatched)
        self.browser.press("Escape", *"[incomplete")
        self.assertEqual(self.browser.text("#matched"), "10.0% matched")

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
        self.assertEqual(self.browser.text("#owner :checked"), "backup (42.9%)")
        self.assertEqual(self.table(), [["100.0%", "100.0%", "compress"]])

    def test_the_inverted_view_starts_from_the_leaves(self):
        self.show("report", self.saved(STACKS))
        self.browser.press("i")
        self.assertRegex(self.tooltip(1, 0.45), "^read\n300ms")
        self.assertRegex(self.tooltip(2, 0.45), "^load\n200ms")
        self.assertRegex(self.tooltip(2, 0.65), "^parse\n100ms")

    def test_the_table_sorts_and_a_row_marks_its_function(self):
        self.show("report", self.saved(STACKS))
        self.browser.click(self.browser.point("th:nth-child(2)"))
        self.assertEqual(self.table()[0], ["0.0%", "90.0%", "main"])
        self.browser.click(self.browser.point("th:nth-child(3)"))
        self.browser.click(self.browser.point("th:nth-child(3)"))
        self.assertEqual(self.table()[0][2], "store")
        self.browser.click(self.browser.point("td button"))
        self.assertEqual(self.browser.text("#matched"), "20.0% matched")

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
        self.assertEqual(self.table()[0][2], name)
        self.assertEqual(self.browser.text("h1"), "<b>&.folded")
        self.assertEqual(self.browser.evaluate("document.querySelectorAll('img, b').length"), 0)
        self.assertEqual(self.browser.requests(), [(self.folder / "page.html").as_uri()])

    def test_an_empty_profile_and_a_deep_one(self):
        self.show("report", Encoder().write(self.folder / "empty.pb.gz"))
        self.assertRegex(self.status(), "^all .* 0,")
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
            expected = {row["function"]: row["self_verdict"] for row in
                        json.loads(self.draw("table.json", *arguments).read_text())["rows"]}
            self.assertEqual(set(expected.values()), {"grew", "shrank", "noise"})
            self.assertEqual(self.browser.evaluate(
                "Object.fromEntries([...document.querySelectorAll('tbody tr')].map("
                "row => [row.lastChild.textContent, row.firstChild.className]))"), expected)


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
