"""Redraw docs/images/report.png. Needs Chromium, and the train and test extras."""

import io
import sys
import tempfile
from datetime import datetime
from pathlib import Path

from PIL import Image

from cudlog_herd.farm import read_farm
from cudlog_herd.report.render import render_report
from cudlog_herd.report.view_model import build_report_view
from cudlog_herd.store.database import open_herd
from cudlog_trainer.simulation.demo import write_demo_herd

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "tests"))
from support.browser import launch_chromium  # noqa: E402

NOW_S = datetime.fromisoformat("2026-05-14T05:20+00:00").timestamp()
HEIGHT_PX, DESKTOP_PX, PHONE_PX, MARGIN_PX = 1050, 1080, 380, 20
# (x, width, first element): the top of the page on a desktop, and the list of cows on a phone
PANELS = ((0, DESKTOP_PX, "header"), (DESKTOP_PX + MARGIN_PX, PHONE_PX, ".toolbar"))


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        write_demo_herd(herd_path := Path(directory, "herd.db"), NOW_S)
        with open_herd(herd_path) as herd:
            html = render_report(build_report_view(herd, read_farm(herd), NOW_S))
    image = Image.new("RGB", (DESKTOP_PX + MARGIN_PX + PHONE_PX, HEIGHT_PX), "white")
    with launch_chromium() as browser:
        for x, width, selector in PANELS:
            page = browser.new_page(viewport={"width": width, "height": HEIGHT_PX})
            page.clock.set_fixed_time(NOW_S)
            page.set_content(html)
            page.eval_on_selector(selector, "element => scrollTo(0, element.offsetTop - 14)")
            image.paste(Image.open(io.BytesIO(page.screenshot())), (x, 0))
    image = image.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
    image.save(ROOT / "docs" / "images" / "report.png", optimize=True)


if __name__ == "__main__":
    main()
