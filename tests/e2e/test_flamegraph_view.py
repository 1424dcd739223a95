"""The flame graph's page: its view in the address, and how it fits a screen."""

from browser import SHIFT
from flamepage import STACKS, PageCase
from synthetic import profile, write_window

SCOPE = "boost::asio::detail::reactive_socket_service_base::implementation_details::"
TEMPLATE = SCOPE + "table<std::basic_string<char, std::char_traits<char>>, {}"
PHONES = (390, 844), (844, 390), (390, 390)


class View(PageCase):
    def shown(self):
        """All that a reader sees of the view: the controls, and what they are applied to."""
        return (self.browser.each("nav :is(input, select)", "it.value"),
                self.browser.each("nav [aria-pressed]", "it.ariaPressed"), self.status(),
                self.browser.text("#range"), self.browser.text("#matched"), self.table(),
                self.browser.each("#calls:not([hidden])", "it.textContent"))

    def address(self):
        return self.browser.evaluate("location.hash")

    def take_steps(self):
        """Changes each part of the view. Returns what was shown at first, and after each step."""
        browser = self.browser
        self.show_windows()
        views = [self.shown()]
        for step in (lambda: browser.drag(browser.point("#strip", 0.6),
                                          browser.point("#strip", 0.9)),
                     lambda: self.click("#series li:last-child button"),
                     lambda: browser.click(self.frame(3, 0.6)),
                     lambda: browser.press("i"),
                     lambda: browser.click(self.frame(1, 0.9)),
                     lambda: self.click("th:nth-child(3)"),
                     lambda: browser.press("/", *"a|&#=", "Enter"),
                     lambda: self.click_row("parse"),
                     lambda: browser.press("f")):
            step()
            self.assertNotIn(self.shown(), views)
            views.append(self.shown())
        return views

    def test_back_forward_and_escape_move_one_step(self):
        views = self.take_steps()
        for view in reversed(views[:-1]):
            self.browser.go(-1)
            self.assertEqual(self.shown(), view)
        for view in views[1:]:
            self.browser.go(1)
            self.assertEqual(self.shown(), view)
        for view in reversed(views[:-1]):
            self.escape()
            self.assertEqual(self.shown(), view)
        self.browser.press("Escape")
        self.browser.go(1)
        self.assertEqual(self.shown(), views[1])

    def test_a_link_opens_the_same_view_and_reset_clears_all_of_it(self):
        views = self.take_steps()
        self.browser.open(self.folder / "page.html", self.address())
        self.assertEqual(self.shown(), views[-1])
        self.click("#reset")
        self.assertEqual((self.shown(), self.address()), (views[0], ""))
        self.escape()
        self.assertEqual(self.shown(), views[-1])

    def test_escape_takes_a_link_apart_and_stays_on_the_page(self):
        self.show_windows()
        self.browser.open(self.folder / "page.html", "#process=app&search=read")
        for address in "#process=app", "", "":
            self.browser.press("Escape")
            self.assertEqual(self.address(), address)
        self.assertRegex(self.status(), "^all .* 7.00s")

    def test_a_link_outlives_the_page_being_written_again(self):
        self.show("report", self.saved(STACKS))
        self.browser.click(self.frame(3, 0.6))
        self.show("report", self.saved({"aardvark;ant": 5, **STACKS}), fragment=self.address())
        self.assertRegex(self.status(), "^parse .* 500ms")

    def test_what_a_link_asks_in_vain_is_neither_shown_nor_applied(self):
        self.show_windows()
        first = self.shown()
        self.browser.open(self.folder / "page.html",
                          "#service=gone&from=2031-01-01&to=soon&zoom=..-&leaf=-&function=x"
                          "&sort=-&measure=%&widths=after&invert=0&other=1")
        self.assertEqual(self.shown(), first)

    def test_a_phone_shows_the_top_function_whole(self):
        name = "ngx_http_upstream_process_non_buffered_downstream_request"
        for start in range(0, 40, 10):
            write_window(self.folder / "windows", start, profile({**STACKS, f"main;{name}": 99}))
        page = self.draw("page.html", "report", self.folder / "windows")
        for size in PHONES:
            with self.subTest(size):
                self.browser.open(page, size=size)
                self.assertEqual(self.browser.each("#lines span", "[it.textContent, it.scrollWidth "
                                 "- it.clientWidth, it.scrollHeight - it.clientHeight]")[0],
                                 [name, 0, 0])
                self.assertLessEqual(self.browser.box("#lines tr")["bottom"],
                                     min(size[1], self.browser.box("#functions")["bottom"]))
                self.assertGreaterEqual(self.browser.box("#graph")["height"], 95)
                self.assertLessEqual(self.browser.each("html", "it.scrollWidth")[0], size[0])

    def test_long_names_show_what_tells_them_apart(self):
        names = [SCOPE + "receive", SCOPE + "send",
                 *(TEMPLATE.format(f"{kind}>::insert(int)") for kind in ("Order", "Invoice"))]
        (self.folder / "long.folded").write_text("".join(
            f"{name} {9 - number}\n" for number, name in enumerate(names)))
        self.show("report", self.folder / "long.folded")
        labels = self.browser.each("#lines button", "it.innerText")
        for label, ending in zip(labels, ("::receive", "::send", "table<…>::insert(…)\nOrder",
                                          "table<…>::insert(…)\nInvoice"), strict=True):
            self.assertTrue(label.endswith(ending) and len(label) < 70, label)
        self.click("#lines tr:last-child button")
        self.assertEqual(self.browser.text("#chosen"), names[-1])

    def test_a_narrow_frame_keeps_the_part_of_its_name_that_says_most(self):
        self.show("report", self.saved(STACKS))
        for name, label in (("std::vector<int>::operator<<(int)", "…operator<<(…)"),
                            ("github.com/shop/cart.(*Cart).Add", "…cart.(*Cart).Add"),
                            ("com.example.shop.Cart.add", "…Cart.add"),
                            ("kworker/u4:2-events_unbound", "kworker/u4:2-even…"),
                            ("JS:*add /srv/shop/cart.js:10", "JS:*add /srv/shop…")):
            self.assertEqual(self.browser.evaluate(f"fitName({name!r}, 18)"), label)

    def test_the_focus_shows_on_the_graph(self):
        self.show("report", self.saved(STACKS))
        plain = self.pixel(0, 0.5)
        self.browser.each("#explain", "it.focus()")
        self.browser.press("Tab")
        self.assertEqual(self.browser.each("#graph", "getComputedStyle(it).outlineStyle"),
                         ["solid"])
        self.assertNotEqual(self.pixel(0, 0.5), plain)
        self.browser.press("Tab", modifiers=SHIFT)
        self.assertEqual(self.pixel(0, 0.5), plain)
