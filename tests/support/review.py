"""The real `cudlog review` server in a child process, and a page that is connected to it."""

import json
import subprocess
import sys
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from urllib.parse import parse_qs, urlencode, urlsplit

GUTTER_PX = 92  # the lanes' headings, left of the time axis
MARKUP = '<img src=x onerror="throw 1"> & #?/'
RECORDING_START, RECORDING_START_S = "2026-05-01T10:00+01:00", 1_777_626_000

# The plain install lacks these, and the server must not need them.
_RUN_WITHOUT_EXTRAS = """
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
sys.modules.update(dict.fromkeys(["keras", "matplotlib", "pandas", "scipy", "tensorflow"]))
from cudlog.cli import main
main()
"""


@dataclass(frozen=True)
class RunningServer:
    url: str
    process: subprocess.Popen

    @property
    def port(self):
        return urlsplit(self.url).port

    @property
    def token(self):
        return parse_qs(urlsplit(self.url).query)["token"][0]

    def send_request(self, path, body=None, headers=None):
        """Return the status, headers and content. With a `body`, it is a POST request."""
        if headers is None:
            headers = {"Authorization": f"Bearer {self.token}"}
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=120)) as connection:
            data = None if body is None else json.dumps(body)
            connection.request("POST" if data else "GET", path, data, headers)
            response = connection.getresponse()
            return response.status, response.headers, response.read()

    def get_json(self, path, **parameters):
        status, _, content = self.send_request(f"/api/{path}?{urlencode(parameters)}")
        assert status == 200, content
        return json.loads(content)

    def post_json(self, path, **body):
        """Return the status and the decoded response."""
        status, _, content = self.send_request(f"/api/{path}", {"author": "technician", **body})
        return status, json.loads(content)

    def format_url(self, screen, **parameters):
        return f"{self.url}#/{screen}?{urlencode(parameters)}"


@contextmanager
def start_server(herd_path, *options, has_extras=False):
    program = ("-m", "cudlog") if has_extras else ("-c", _RUN_WITHOUT_EXTRAS)
    command = [sys.executable, *program, "review", herd_path, "--no-browser", *map(str, options)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield RunningServer(process.stdout.readline().strip(), process)
        finally:
            process.terminate()


def open_page(browser, width=1366, height=650, **options):
    """Return a page in a new context. Its `errors` lists uncaught errors and CSP violations."""
    page = browser.new_page(viewport={"width": width, "height": height}, **options)
    page.set_default_timeout(120_000)  # for a busy test machine
    page.errors = []
    page.on("pageerror", lambda error: page.errors.append(str(error)))
    page.on(
        "console", lambda item: "Security Policy" in item.text and page.errors.append(item.text)
    )
    return page


def open_view(page, url):
    """Load `url`, and wait until its screen is shown."""
    if page.url != "about:blank":
        page.goto("about:blank")
    page.goto(url)
    page.wait_for_selector("main:not([aria-busy])")


def wait_for_spectrogram(page):
    page.wait_for_selector('canvas[data-audio-status=""]')


def get_track_position(page, fraction):
    """Return the page's x and y in the first lane, at a fraction of the visible time."""
    box = page.locator("canvas.tracks").bounding_box()
    return box["x"] + GUTTER_PX + fraction * (box["width"] - GUTTER_PX), box["y"] + 46


def click_tracks(page, fraction):
    page.mouse.click(*get_track_position(page, fraction))
