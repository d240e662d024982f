"""Redraw docs/images/review.png from the demo. Needs Chromium, and the test extra."""

import sys
import tempfile
from datetime import datetime
from pathlib import Path

from cudlog_trainer.simulation.demo import RECORDED_ANIMAL, plan_recording_span
from cudlog_trainer.workflows import demo

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "tests"))
from support import review  # noqa: E402
from support.browser import launch_chromium  # noqa: E402

NOW_S = datetime.fromisoformat("2026-05-14T05:20+00:00").timestamp()
WIDTH_PX, HEIGHT_PX = 1366, 690
VIEW_S = 120, 138  # in the recording


def main() -> None:
    with tempfile.TemporaryDirectory() as name, launch_chromium() as browser:
        recognition = demo.run_recognition_demo(Path(name), None, replace=False)
        demo.write_herd_with_audio(herd_path := Path(name, "herd.db"), recognition, NOW_S)
        start_s, _ = plan_recording_span(NOW_S, recognition.analysis.duration_s)
        view = {"from": start_s + VIEW_S[0], "to": start_s + VIEW_S[1]}
        with review.start_server(herd_path, "--author", "technician") as server:
            page = review.open_page(browser, WIDTH_PX, HEIGHT_PX)
            review.open_view(page, server.format_url("timeline", animal=RECORDED_ANIMAL, **view))
            review.wait_for_spectrogram(page)
            for key in ("ArrowRight", "b", "z", "ArrowRight", "ArrowRight", "ArrowRight"):
                page.keyboard.press(key)
            page.wait_for_selector(".corrections s")
            page.wait_for_selector("#message span", state="detached")
            page.screenshot(path=ROOT / "docs" / "images" / "review.png")


if __name__ == "__main__":
    main()
