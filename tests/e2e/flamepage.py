"""What the tests of the flame graph share. All the tests of a class use one browser."""

import harness
from browser import Browser
from harness import PILOTLIGHT, output_of
from synthetic import profile, write_window

ROW_HEIGHT = 19
STACKS = {"main;load;read": 20, "main;parse;read": 10, "main;parse": 40, "main;store": 20,
          "[incomplete: no table];lost": 10}


class FlameCase(harness.TestCase):
    def draw(self, name, *arguments):
        output_of(PILOTLIGHT, *arguments, "--utc", "-o", self.folder / name)
        return self.folder / name

    def saved(self, counts, name="app.pb.gz", **options):
        return profile(counts, **options).write(self.folder / name)


class PageCase(FlameCase):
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

    def pixel_at(self, canvas, across, down):
        return self.browser.each(canvas, "[...it.getContext('2d').getImageData("
                                         f"{across} * it.width, {down}, 1, 1).data]")[0]

    def pixel(self, row, across):
        return self.pixel_at("#graph canvas", across, row * ROW_HEIGHT + 1)

    def table(self, selector="#lines"):
        return self.browser.each(f"{selector} tr", "[...it.cells].map(cell => cell.textContent)")

    def names(self):
        return [row[-1] for row in self.table()]

    def status(self):
        return self.browser.text("#status")

    def click(self, selector):
        self.browser.click(self.browser.point(selector))

    def click_row(self, name):
        self.click(f"#lines tr:nth-child({self.names().index(name) + 1}) button")

    def escape(self):
        with self.browser.moving_in_history():
            self.browser.press("Escape")
