"""The chat as a user meets it in a browser, on any of its three pages."""

import json
import re
import threading
from decimal import Decimal
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.scripted_model import delta, say

AXE = Path(__file__).parent / "js/node_modules/axe-core/axe.min.js"
PATIENCE = 40

# Each would set window.attacked or fetch from a host that does not exist, if it were ever taken for markup.
HOSTILE_TEXT = [
    '<img src="http://evil.invalid/a.png" onerror="window.attacked=1">',
    "</text></svg><script>window.attacked=1</script>",
    "![x](http://evil.invalid/b.png) [y](javascript:window.attacked=1)",
    "R&D <b>bold</b> &lt;",
]
HOSTILE_PROSE = "\n\n".join(
    [
        *HOSTILE_TEXT,
        "[away](http://evil.invalid/) [near](//evil.invalid/) [back](/\\evil.invalid/) <http://evil.invalid/>",
        '<iframe src="http://evil.invalid/"></iframe><style>@import "http://evil.invalid/c.css";</style>',
    ]
)

expect.set_options(timeout=PATIENCE * 1000)


def block(kind, **spec):
    return f"\n\n```{kind}\n{json.dumps(spec)}\n```\n\n"


def amount(text):
    return Decimal(re.sub(r"[^\d.-]", "", text))


class Pause:
    """A reply that stops part-way until the test lets it go on."""

    def __init__(self):
        self._resumed = threading.Event()
        self.resume = self._resumed.set

    def between(self, first, rest, after=None):
        """With `after`, it does not start until that event is set."""

        def chunks():
            if after:
                after.wait(PATIENCE)
            yield delta(content=first)
            self._resumed.wait(PATIENCE)
            yield delta(content=rest)
            yield delta(finish="stop")

        return say(chunks=chunks())


class ChatPage:
    def __init__(self, page):
        self.page = page
        self.root = page.locator(".erp-ai")
        self.input = self.root.get_by_label("Your question")
        self.turns = self.root.get_by_role("article")
        self.last = self.turns.last
        self.draft = self.last.locator(".erp-ai-draft")
        self.status = self.last.locator(".erp-ai-status")
        self.grade = self.last.locator(".erp-ai-grade")
        self.notice = self.root.locator(".erp-ai-notice")
        self.chip = self.root.locator(".erp-ai-chip")
        self.starters = self.root.locator(".erp-ai-starters button")
        self.errors, self.elsewhere = [], []
        page.on("pageerror", lambda error: self.errors.append(str(error)))

    def button(self, name, within=None):
        return (within or self.root).get_by_role("button", name=name, exact=True)

    def send(self, question):
        self.input.fill(question)
        self.input.press("Enter")
        expect(self.last.locator(".erp-ai-bubble")).to_have_text(question)

    def finished(self):
        expect(self.button("Try again", self.last)).to_be_visible()
        return self.last

    def ask(self, question):
        self.send(question)
        return self.finished()

    def rows(self, part="tbody"):
        """Of the last answer's first table."""
        rows = self.last.locator("table").first.locator(f"{part} tr")
        return rows.evaluate_all("rows => rows.map(row => [...row.cells].map(cell => cell.textContent))")

    def download(self, label):
        with self.page.expect_download() as started:
            self.button(f"Download {label}", self.last).click()
        return Path(started.value.path()).read_bytes()

    def watch_for_leaks(self):
        """Requests for any other host are noted, and never leave the browser."""

        def refuse(route):
            self.elsewhere.append(route.request.url)
            route.abort()

        self.page.context.route(re.compile(r"^https?://(?!127\.0\.0\.1[:/])"), refuse)

    def assert_unharmed(self):
        assert self.page.evaluate("window.attacked") is None
        assert self.elsewhere == self.errors == []
        assert self.root.locator("script, iframe, style, [onerror], td b, img:not([src^='blob:'])").count() == 0
        targets = self.root.locator("a").evaluate_all("links => links.map(link => link.href)")
        origin = self.page.evaluate("location.origin")
        assert [target for target in targets if not target.startswith(f"{origin}/")] == []

    def serious_faults(self, selector=".erp-ai"):
        if not AXE.exists():
            pytest.skip("axe-core is not installed: run `npm --prefix tests/js install`")
        if not self.page.evaluate("Boolean(window.axe)"):
            self.page.evaluate(AXE.read_text())
        found = self.page.evaluate("selector => axe.run(selector)", selector)["violations"]
        serious = [each for each in found if each["impact"] in ("serious", "critical")]
        return [(each["id"], node["html"], node["failureSummary"]) for each in serious for node in each["nodes"]]
