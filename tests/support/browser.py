"""The system's Chromium, driven by Playwright."""

import shutil
from contextlib import closing, contextmanager

_EXECUTABLES = ("chromium", "chromium-browser", "chrome")
CHROMIUM_PATH = next(filter(None, map(shutil.which, _EXECUTABLES)), None)
_OFFLINE_FLAGS = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
)


@contextmanager
def launch_chromium():
    """Yield a headless Playwright browser."""
    from playwright.sync_api import sync_playwright  # test collection must not load it

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM_PATH, args=_OFFLINE_FLAGS)
        with closing(browser):
            yield browser


def count_sheets(page):
    """Print a Playwright page on A4 paper, and return the number of sheets."""
    return page.pdf(format="A4").count(b"/Type /Page\n")


def find_layout_faults(page):
    """Return the visible texts that overlap another, or extend beyond the viewport."""
    return page.evaluate(_FIND_LAYOUT_FAULTS)


_FIND_LAYOUT_FAULTS = """() => {
  const boxes = [], walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const node = walker.currentNode, range = new Range(), parent = node.parentElement;
    if (!node.data.trim() || parent.closest("svg") || !parent.checkVisibility()) continue;
    range.selectNode(node);
    for (const box of range.getClientRects()) boxes.push([box, node]);
  }
  // The box of a line of text is taller than its glyphs.
  const overlaps = (a, b) =>
    a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 6 && b.top < a.bottom - 6;
  const isFaulty = ([box, node]) =>
    box.left < 0 || box.right > innerWidth ||
    boxes.some(([otherBox, otherNode]) => otherNode !== node && overlaps(box, otherBox));
  return boxes.filter(isFaulty).map(([, node]) => node.data);
}"""
