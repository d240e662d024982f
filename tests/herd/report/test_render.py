"""The rendered page in Chromium."""

import shlex
import shutil
from dataclasses import replace

import pytest

from cudlog.units import DAY_S, HOUR_S
from cudlog_herd.report.render import render_report
from support.browser import CHROMIUM_PATH, count_sheets, find_layout_faults, launch_chromium
from support.cli import parse_csv_output, run_cli
from support.environment import require
from support.report import MARKUP_GROUP, MARKUP_ID, NOW_S, START_S, read_view

pytestmark = pytest.mark.slow

ALL_IDS = ["9", "10", "0043", "0143", "0218", "0305", "0377", "0412", "0459", MARKUP_ID]


@pytest.fixture(scope="module")
def tabs():
    """Offline tabs with and without scripts. A new tab for each test would double the CPU time."""
    require(CHROMIUM_PATH, "needs Chromium")
    with launch_chromium() as browser:
        yield {
            scripts: browser.new_page(offline=True, java_script_enabled=scripts)
            for scripts in (True, False)
        }


@pytest.fixture
def open_page(tabs, tmp_path):
    """A script error, or a request for another URL, fails the test."""
    errors, path = [], tmp_path / "report.html"
    listeners = {
        "pageerror": lambda error: errors.append(error),
        "console": lambda message: errors.append(message.text),
        "request": lambda sent: sent.url == path.as_uri() or errors.append(sent.url),
    }

    def open_page(view, width=390, now_s=NOW_S, scripts=True, colour_scheme="light"):
        path.write_text(render_report(view, "<i>Hill</i>"), encoding="utf-8")
        page = tabs[scripts]
        page.set_viewport_size({"width": width, "height": 720})
        page.emulate_media(media="null", color_scheme=colour_scheme)
        if scripts:
            page.clock.set_fixed_time(now_s)
        page.goto(path.as_uri())
        return page

    for event, listener in listeners.items():
        for page in tabs.values():
            page.on(event, listener)
    yield open_page
    for event, listener in listeners.items():
        for page in tabs.values():
            page.remove_listener(event, listener)
    assert not errors


@pytest.fixture
def view(farm_path):
    return read_view(farm_path)


def locate_row(page, animal, container="#cows"):
    return page.locator(f"{container} details").filter(has=page.get_by_text(animal, exact=True))


def list_visible_ids(page, container="#cows"):
    return page.locator(f"{container} .id:visible").all_inner_texts()


def test_eight_tasks_fit_phone_screen(view, open_page):
    lines = open_page(view).locator("#tasks summary")
    assert lines.count() == 8
    box = lines.last.bounding_box()
    assert box["y"] + box["height"] <= 720


def test_task_line_has_id_reason_and_start(view, open_page):
    text = locate_row(open_page(view), "9", "#tasks").locator("summary").inner_text()
    assert " ".join(text.split()).startswith("9 Rumination down 50% since Sun")


def test_ill_cow_with_silent_device_is_listed_among_ill_cows(view, open_page):
    page = open_page(view)
    assert set(list_visible_ids(page, "#tasks")[:3]) == {"9", "0218", MARKUP_ID}
    text = locate_row(page, "0218", "#tasks").locator("summary").inner_text()
    assert "Last known · Device silent" in text


def test_untrusted_clock_is_task_and_missing_data(view, open_page):
    page = open_page(view)
    assert "Clock not trusted" in locate_row(page, "0377", "#tasks").inner_text()
    assert "No confirmed time: 0377 (3\xa0h\xa000\xa0min)" in page.inner_text("#missing")


def test_lost_parcel_is_shown(view, open_page):
    page = open_page(view)
    assert "Data not received" in page.inner_text("header")
    assert "Logged but not received: pi-1 (24\xa0h\xa000\xa0min)" in page.inner_text("#missing")


def test_herd_drop_is_one_task(dropping_herd_path, open_page):
    page = open_page(read_view(dropping_herd_path))
    assert page.locator("#tasks summary > b").all_inner_texts() == ["Herd rumination down 50%"]
    assert page.locator("#cows .status").all_inner_texts() == ["Low, with the herd"] * 5


def test_task_shows_trends_and_advice(view, open_page):
    task = locate_row(open_page(view, scripts=False), "9", "#tasks")
    task.locator("summary").click()
    assert task.locator(".charts svg:visible").count() == 2
    assert "Examine the cow" in task.inner_text()


def test_closing_command_closes_episode(view, farm_path, open_page, tmp_path):
    command = locate_row(open_page(view), MARKUP_ID, "#tasks").locator("code").text_content()
    shutil.copy(farm_path, tmp_path / "herd.db")
    run_cli(*shlex.split(command)[1:], check=True, cwd=tmp_path)
    assert f"Cow {MARKUP_ID}: Rumination" not in run_cli("report", "herd.db", cwd=tmp_path).stdout


def format_summary_row(row):
    """Return the cells that the page should have for a row of `cudlog summary`."""

    def format_minutes(column):
        prefix, minutes = ("", row[column]) if row[column] else ("≥", row[f"heard_{column}"])
        if prefix and float(minutes or 0) < 1:
            return ""
        return "{}{}:{:02}".format(prefix, *divmod(round(float(minutes)), 60))

    chews, low_kg, high_kg = (
        row[column] and f"{float(row[column]):.0f}"
        for column in ("chews_per_bolus", "intake_low_kg", "intake_high_kg")
    )
    intake = low_kg and f"{low_kg}\N{EN DASH}{high_kg}"
    return [format_minutes("rumination_min"), format_minutes("eating_min"), chews, intake]


def test_figures_equal_summary_on_every_day(view, farm_path, open_page):
    rows = open_page(view).eval_on_selector_all(
        "#cows tbody tr",
        """rows => rows.map(row => [row.closest("details").querySelector(".id"), ...row.cells]
            .map(cell => cell.textContent))""",
    )
    cells = {(row[0], int(row[1].split()[1])): row[3:] for row in rows if any(row[3:])}
    summary = parse_csv_output(run_cli("summary", farm_path, "--format", "csv"))
    expected = {(row["animal"], int(row["date"][-2:])): format_summary_row(row) for row in summary}
    assert cells == {key: row for key, row in expected.items() if any(row)}


@pytest.mark.parametrize(("animal", "expected_day"), [("0143", "Sun 26"), ("0043", "Sat 25")])
def test_long_day_follows_group_day_start(view, open_page, animal, expected_day):
    labels = locate_row(open_page(view), animal).locator("tbody th").all_text_contents()
    assert [label for label in labels if "(" in label] == [f"{expected_day} Oct (25 h)"]


@pytest.mark.parametrize("width", [320, 390, 720, 1000])
def test_texts_do_not_overlap_or_overflow(view, open_page, width):
    page = open_page(view, width)
    page.eval_on_selector_all("details", "rows => rows.forEach(row => row.open = true)")
    assert find_layout_faults(page) == []


def test_cow_opens_on_phone_without_scripts(view, open_page):
    row = locate_row(open_page(view, 320, scripts=False), "0043")
    row.locator("summary").click()
    assert row.locator(".charts svg:visible").count() == 4
    assert row.locator("tbody tr").last.locator("td:visible").count() == 5


def test_user_text_stays_text(view, open_page):
    page = open_page(view)
    assert page.title().startswith("<i>Hill</i>")
    assert f"To do: {MARKUP_GROUP}" in page.locator("#sheet h2").all_text_contents()
    assert list_visible_ids(page) == ALL_IDS
    assert page.locator("img").count() == 0


@pytest.mark.parametrize(
    ("query", "expected_ids", "expected_message"),
    [
        ("43", ["0043"], "1 cow found."),
        (" 009", ["9"], "1 cow found."),
        ("7", ["0377"], "1 cow with “7” in a longer ID."),
        ("50", [], "No cow matches “50”."),  # three cows are down 50%
        ("pi-1", [], "No cow matches “pi-1”."),
    ],
)
def test_search_matches_only_ids(view, open_page, query, expected_ids, expected_message):
    page = open_page(view)
    page.fill("#search", query)
    assert list_visible_ids(page) == expected_ids
    assert page.inner_text("#search-result") == expected_message


def test_keyboard_finds_and_opens_cow(view, open_page):
    page = open_page(view)
    page.keyboard.press("Tab")  # the link to missing data
    page.keyboard.press("Tab")
    page.keyboard.type("143\n")
    assert page.inner_text(":focus .id") == "0143"
    assert locate_row(page, "0143").locator("table").is_visible()


@pytest.mark.parametrize("scripts", [True, False])
def test_keyboard_follows_task_to_cow(view, open_page, scripts):
    page = open_page(view, scripts=scripts)
    locate_row(page, "10", "#tasks").locator("summary").focus()
    for key in ("Enter", "Tab", "Enter"):
        page.keyboard.press(key)
    locate_row(page, "10").locator("table").wait_for()


def test_dark_scheme_has_dark_background(view, open_page):
    page = open_page(view, colour_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(15, 23, 28)"


def test_saved_page_replaces_headline_when_out_of_date(dropping_herd_path, open_page):
    view = read_view(dropping_herd_path)
    assert open_page(view, now_s=NOW_S + 15 * HOUR_S).is_hidden("#stale")
    page = open_page(view, now_s=NOW_S + 17 * HOUR_S + 60)
    assert page.inner_text("h1") == "This report is out of date"
    assert set(page.locator("time").all_text_contents()) == {"17 h"}


def test_past_report_ignores_browser_clock(dropping_herd_path, open_page):
    page = open_page(read_view(dropping_herd_path, NOW_S, START_S + 5 * DAY_S))
    assert page.inner_text("h1") == "No cow needs attention"
    assert set(page.locator("time").all_text_contents()) == {"0 min"}


def test_stale_page_has_one_notice_for_silent_devices(dropping_herd_path, open_page):
    page = open_page(read_view(dropping_herd_path, NOW_S + 3 * DAY_S), scripts=False)
    assert "pi-A, pi-B, pi-C, pi-D, pi-E" in page.inner_text("#stale")
    assert page.locator("#tasks .device").count() == 0


def test_printout_lists_tasks_by_group_despite_search(view, open_page):
    page = open_page(view, 700)
    page.fill("#search", "43")
    page.emulate_media(media="print")
    expected_headings = [f"To do: {name}" for name in (MARKUP_GROUP, "Heifers", "no group")]
    assert page.locator("#sheet thead h2").all_inner_texts() == expected_headings
    assert list_visible_ids(page, "#sheet")[:3] == ["0218", "9", MARKUP_ID]
    assert page.locator(".tick-box:visible").count() == 8
    assert list_visible_ids(page) == ALL_IDS


def test_eight_tasks_among_200_cows_print_on_three_sheets(view, open_page):
    healthy = view.get_status("0143")
    copies = [replace(healthy, animal=str(number)) for number in range(1000, 1190)]
    days = {status.animal: view.days_by_animal["0143"] for status in copies}
    assessment = replace(view.assessment, animals=view.animals + copies)
    large = replace(view, assessment=assessment, days_by_animal=view.days_by_animal | days)
    assert count_sheets(open_page(large)) == 3
