"""What the lab's browser tests share: the lab as a process, and its page in Chromium."""

import contextlib
import shutil
import signal
import subprocess
import sys

import pytest

QUIET = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update "
    "--disable-sync"
)
PATIENCE_MS = 120_000
#: The options of the chart with a class, as the browser has drawn it.
CHART = "getElement(document.querySelector('.{}')).chart?.getOption()"


@contextlib.contextmanager
def serving(folder, *arguments):
    """A running lab's address and process."""
    pytest.importorskip("nicegui", reason="the lab needs the extra `lab`")
    program = [sys.executable, "-c", "from reverie.core.apps.cli import console; console()"]
    command = [*program, "lab", "--no-browser", *arguments]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip(), process
        finally:
            process.send_signal(signal.SIGINT)


@contextlib.contextmanager
def chromium():
    playwright = pytest.importorskip("playwright.sync_api", reason="the browser test needs Playwright")
    if not (path := shutil.which("chromium")):
        pytest.skip("the browser test needs `chromium` on the PATH")
    playwright.expect.set_options(timeout=PATIENCE_MS)
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=path, args=QUIET.split())
        yield browser
        browser.close()


class Tab:
    """The page, worked as a person works it."""

    def __init__(self, browser, address, width=1366, height=768):
        self.page = page = browser.new_page(viewport={"width": width, "height": height})
        self.requests, self.faults = [], []
        page.set_default_timeout(PATIENCE_MS)
        page.on("request", lambda request: self.requests.append(request.url))
        page.on("pageerror", lambda error: self.faults.append(error))
        page.on("dialog", lambda dialog: (self.faults.append(dialog.message), dialog.dismiss()))
        page.goto(address)
        page.wait_for_function("() => window.socket?.connected && window.did_handshake")
        self.status = page.locator(".status")

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def click(self, text):
        self.page.get_by_text(text, exact=True).first.click()

    def field(self, label):
        name = self.page.locator(".q-field__label").get_by_text(label, exact=True)
        return self.page.locator(".q-field:visible").filter(has=name)

    def input(self, label):
        return self.field(label).locator("input")

    def pick(self, label, option):
        self.field(label).click()
        choice = self.page.get_by_role("option", name=option, exact=True)
        choice.wait_for()
        # An error that appears above the field can push it, with its menu, off the screen.
        keep_in_view = "field => setInterval(() => field.scrollIntoView({block: 'nearest'}), 300)"
        scrolling = self.field(label).evaluate(keep_in_view)
        choice.click()
        self.page.evaluate("timer => clearInterval(timer)", scrolling)
        self.page.get_by_role("listbox").wait_for(state="detached")

    @contextlib.contextmanager
    def new_forms(self):
        """Wait until other settings are drawn, which drops what is typed into the old fields."""
        old = self.page.locator(".fields").first.element_handle()
        yield
        self.page.wait_for_function("old => !old.isConnected", arg=old)

    def enter(self, label, text):
        # `fill` does not notice if its text goes astray, as when the focus moves meanwhile.
        for _ in range(3):
            self.input(label).fill(text)
            if self.input(label).input_value() == text:
                break
        self.input(label).press("Enter")

    def until(self, status):
        self.status.filter(has_text=status).wait_for()

    def chart(self, name, holds="true"):
        """A chart's options, once `holds` is true of their `series`."""
        found = f"const all = {CHART.format(name)}, series = all?.series"
        test = f"() => {{ {found}; return series?.length && ({holds}) && all }}"
        return self.page.wait_for_function(test).json_value()

    def cells(self, panel, row):
        """The cells of a row of text."""
        return self.page.locator(f'.{panel} [aria-label="{row}"] > :visible')
