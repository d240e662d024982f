"""The page in Chromium, against the real server."""

import re
import shutil
from importlib.util import find_spec

import pytest

from cudlog_herd.store.database import open_herd
from support.browser import CHROMIUM_PATH, find_layout_faults, launch_chromium
from support.environment import require
from support.herd import MAY_1
from support.review import (
    MARKUP,
    RECORDING_START_S,
    click_tracks,
    get_track_position,
    open_page,
    open_view,
    start_server,
    wait_for_spectrogram,
)

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def shared_page():
    require(CHROMIUM_PATH, "needs Chromium")
    with launch_chromium() as browser:
        yield open_page(browser, 1280, 620, reduced_motion="reduce")


@pytest.fixture
def page(shared_page, server):
    shared_page.errors.clear()
    yield shared_page
    shared_page.evaluate("sessionStorage.clear()")
    shared_page.goto("about:blank")
    assert shared_page.errors == []


def open_span(page, server, animal, start_s, end_s):
    open_view(page, server.format_url("timeline", animal=animal, to=end_s, **{"from": start_s}))


def press_keys(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def wait_for_text(page, selector, text):
    page.locator(selector, has_text=text).first.wait_for()


def wait_for_corrections(page, count):
    page.locator(".corrections li").nth(count - 1).wait_for()


def drag_mouse(page, start_fraction, end_fraction):
    page.mouse.move(*get_track_position(page, start_fraction))
    page.mouse.down()
    page.mouse.move(*get_track_position(page, end_fraction), steps=2)
    page.mouse.up()


def list_bouts(server):
    """Return the activity, start and end of each bout, in minutes from MAY_1."""
    return [
        (bout["activity"], *(round((bout[name] - MAY_1) / 60) for name in ("start_s", "end_s")))
        for bout in server.get_json("day", animal=MARKUP)["bouts"]
    ]


def test_first_view_leads_to_audio_that_plays_with_a_cursor(page, server):
    open_view(page, server.url)
    press_keys(page, "n")
    wait_for_spectrogram(page)
    wait_for_text(page, ".time", "10:00:00.0")
    press_keys(page, "Space")
    wait_for_text(page, ".time", re.compile(r"10:00:0[1-9]|10:00:00\.[3-9]"))
    press_keys(page, "Space")
    wait_for_text(page, ".play", "Play")


def test_url_restores_a_view_after_zooming_and_panning(page, server):
    open_span(page, server, MARKUP, MAY_1, MAY_1 + 1000)
    press_keys(page, "+ Shift+ArrowRight")
    page.wait_for_url(re.compile(f"from={MAY_1 + 460:.2f}&to={MAY_1 + 860:.2f}"))
    open_view(page, page.url)
    wait_for_text(page, ".time", "01:11:00.0")


def test_unobserved_time_shows_its_reason(page, server):
    open_span(page, server, MARKUP, MAY_1 + 3000, MAY_1 + 4000)
    click_tracks(page, 0.5)
    wait_for_text(page, ".inspector", "Unobserved: silent")


def test_movements_are_corrected_by_keyboard_without_waiting(page, server):
    def read_kinds():
        day = server.get_json("day", animal=MARKUP)
        return [day["kinds"][index] for index in day["movements"]["kind"][:5]]

    open_span(page, server, MARKUP, MAY_1 - 10, MAY_1 + 10)
    press_keys(page, "ArrowRight b ArrowRight Delete ArrowRight x")
    wait_for_corrections(page, 3)
    assert read_kinds() == ["bite", "chew-bite", "chew", "chew", "chew"]
    press_keys(page, "z z z Shift+Z")
    wait_for_text(page, "#message", "Redone")
    assert read_kinds() == ["bite", "chew", "chew", "chew", "chew"]


def test_movement_is_added_at_the_cursor(page, server):
    open_span(page, server, MARKUP, MAY_1 + 1290, MAY_1 + 1310)
    press_keys(page, "a b")
    wait_for_corrections(page, 2)
    day = server.get_json("day", animal=MARKUP)
    index = day["movements"]["start_ms"].index(1000 * (3600 + 1300) - 300)
    assert day["kinds"][day["movements"]["kind"][index]] == "bite"


def test_bout_is_split_changed_and_joined(page, server):
    open_span(page, server, MARKUP, MAY_1, MAY_1 + 3000)
    click_tracks(page, 0.1)
    press_keys(page, "s")
    wait_for_corrections(page, 1)
    press_keys(page, "e")
    wait_for_corrections(page, 2)
    assert list_bouts(server) == [("eating", 0, 5), ("rumination", 5, 15), ("eating", 30, 45)]
    press_keys(page, "j")
    wait_for_corrections(page, 3)
    assert list_bouts(server) == [("eating", 0, 15), ("eating", 30, 45)]


def test_bout_edges_follow_a_drag_and_a_typed_local_time(page, server):
    open_span(page, server, MARKUP, MAY_1, MAY_1 + 3000)
    click_tracks(page, 0.7)
    drag_mouse(page, 0.601, 0.5)
    wait_for_corrections(page, 1)
    page.get_by_label("End").fill("1:40")
    press_keys(page, "Enter")
    wait_for_corrections(page, 2)
    assert list_bouts(server)[1] == ("eating", 25, 40)


def test_excluded_span_keeps_markup_as_text_and_is_undone_in_the_history(page, server):
    open_span(page, server, MARKUP, MAY_1, MAY_1 + 3000)
    page.keyboard.down("Shift")
    drag_mouse(page, 0.5, 0.8)
    page.keyboard.up("Shift")
    page.get_by_label("Exclude this time").fill(MARKUP)
    press_keys(page, "Enter")
    wait_for_text(page, ".inspector h2", f"excluded: {MARKUP}")
    assert list_bouts(server)[1] == ("eating", 40, 45)
    page.get_by_role("link", name="History").click()
    page.locator("td button").click()
    wait_for_text(page, "td", "Undone by technician")
    assert page.locator("main img").count() == 0
    assert list_bouts(server)[1] == ("eating", 30, 45)


def test_halter_loss_is_marked_as_worn(page, server):
    open_span(page, server, "0530", MAY_1 + 14 * 3600, MAY_1 + 15 * 3600)
    click_tracks(page, 0.5)
    press_keys(page, "w")
    wait_for_corrections(page, 1)
    day = server.get_json("day", animal="0530", day="2026-05-01")
    assert [gap["reason"] for gap in day["unobserved"]] == ["no data"]


def test_stale_edit_shows_the_conflict_and_the_current_day(page, server):
    open_span(page, server, MARKUP, MAY_1, MAY_1 + 3000)
    click_tracks(page, 0.1)
    edit = {"action": "exclude_span", "start_s": MAY_1, "end_s": MAY_1 + 900, "reason": "wash"}
    server.post_json("corrections", animal=MARKUP, edit=edit)
    press_keys(page, "e")
    page.wait_for_selector("#message.error button")
    wait_for_text(page, ".corrections li", "wash")
    assert len(server.get_json("corrections")["corrections"]) == 1


def test_alert_is_closed_with_a_reason(page, server):
    open_view(page, server.format_url("alerts"))
    page.get_by_label("Reason").select_option("treated")
    page.get_by_role("button", name="Close alert").click()
    page.get_by_role("heading", name="Cow 0218").wait_for(state="detached")
    [correction] = server.get_json("corrections")["corrections"]
    assert (correction["action"], correction["author"]) == ("close_alert", "technician")


def test_blind_answer_survives_a_reload_and_is_scored(page, server):
    open_view(page, server.format_url("validate"))
    count = len(server.get_json("excerpts/1")["movements"])
    press_keys(page, "b x Delete z Delete")
    open_view(page, page.url)
    wait_for_text(page, ".transport", f"{count - 3} movements to label")
    press_keys(page, "Shift+C e Enter")
    wait_for_text(page, ".scores", f"1 excerpt · {count - 1} labels")
    answer = server.get_json("excerpts/1")["answer"]
    assert answer["is_blind"]
    assert [kind for *_, kind in answer["labels"]] == ["bite", "chew-bite"] + ["chew"] * (count - 3)
    press_keys(page, "Enter")
    wait_for_text(page, "h1", "Excerpt 2")


def test_adapting_names_the_missing_extra(page, server):
    open_view(page, server.format_url("adapt"))
    wait_for_text(page, ".notice", "[train]")
    assert page.get_by_role("button", name="Adapt the model").is_disabled()


def test_adaptation_shows_progress_and_is_cancelled(page, server, herd_path):
    require(find_spec("tensorflow"), "needs the train extra")
    for _ in range(8):
        excerpt = server.post_json("excerpts")[1]
        labels = [[item["start_s"], item["start_s"] + 0.5, "chew"] for item in excerpt["movements"]]
        server.post_json(f"excerpts/{excerpt['id']}/answer", activity="eating", labels=labels)
    with start_server(herd_path, has_extras=True) as trainer:
        open_view(page, trainer.format_url("adapt"))
        page.get_by_role("button", name="Adapt the model").click()
        page.wait_for_selector("progress")
        page.get_by_role("button", name="Cancel").click()
        wait_for_text(page, ".notice", "Cancelled")


def test_moved_recording_is_found_from_the_audio_screen(page, server, herd_path, tmp_path):
    with open_herd(herd_path) as herd:
        herd.executescript("DELETE FROM audio_files; DELETE FROM audio_sources")
    shutil.copy(herd_path.with_name("cow.wav"), tmp_path / "moved.wav")
    open_span(page, server, "0042", RECORDING_START_S, RECORDING_START_S + 10)
    page.get_by_role("link", name="How to get audio").click()
    page.get_by_label("A directory on this computer").fill(f'"{tmp_path}"')
    press_keys(page, "Enter")
    wait_for_text(page, ".chip", "0042 3 min")


def test_unknown_animal_shows_an_error(page, server):
    open_view(page, server.format_url("timeline", animal="9999"))
    wait_for_text(page, "[role=alert]", "'9999' has no dated data")


@pytest.mark.parametrize("screen", ["timeline", "alerts", "history", "validate", "adapt", "audio"])
def test_screen_fits_a_small_laptop(page, server, screen):
    open_view(page, server.format_url(screen))
    assert page.locator("[role=alert]").count() == 0
    assert find_layout_faults(page) == []
