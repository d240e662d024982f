import json
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from werkzeug.test import Client

from cudlog_trainer.review.server import open_review_server
from support.cli import assert_cli_error, parse_csv_output, run_cli
from support.herd import MAY_1, DeviceSimulator
from support.review import MARKUP, RECORDING_START_S, start_server

pytestmark = pytest.mark.slow


def read_day(server, animal=MARKUP, **parameters):
    return server.get_json("day", animal=animal, **parameters)


def delete_first_bout(server, day):
    bout = {name: day["bouts"][0][name] for name in ("start_s", "end_s", "activity")}
    edit = {"action": "delete_bout", "bout": bout}
    return server.post_json("corrections", animal=day["animal"], edit=edit)


def test_first_line_is_a_loopback_url_that_serves_the_page(server):
    assert server.url == f"http://127.0.0.1:{server.port}/?token={server.token}"
    status, headers, _ = server.send_request(f"/?token={server.token}", headers={})
    assert status == 200
    assert "default-src 'none'" in headers["Content-Security-Policy"]
    assert "Set-Cookie" not in headers


@pytest.mark.parametrize(
    "path", ["/", "/?token=", "/?token=%ff", "/?launch=", "/api/herd", "/static/x/main.js", "/x"]
)
def test_request_without_the_token_is_refused(server, path):
    status, _, content = server.send_request(path, headers={})
    assert status == 401
    assert server.token.encode() not in content


@pytest.mark.parametrize(
    "header",
    [
        {"Host": "farm.example"},
        {"Host": "127.0.0.1.farm.example"},
        {"Origin": "http://farm.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
def test_foreign_host_or_origin_is_refused(server, header):
    assert server.send_request(f"/api/excerpts?token={server.token}", {}, header)[0] == 403


@pytest.mark.parametrize("name", ["../server.py", "..%2fserver.py", "%2e%2e/access.py"])
def test_file_outside_the_static_directory_is_not_served(server, name):
    assert server.send_request(f"/static/{server.token}/{name}")[0] == 404


def test_socket_is_on_loopback_and_launch_url_works_once(herd_path):
    with open_review_server(herd_path) as server:
        assert server.wsgi_server.socket.getsockname()[0] == "127.0.0.1"
        client, url = Client(server.wsgi_server.application), server.guard.create_launch_url()
        environ = {"REMOTE_ADDR": "127.0.0.1", "HTTP_HOST": f"127.0.0.1:{server.guard.port}"}
        responses = [client.get(url, environ_overrides=environ) for _ in range(2)]
    assert responses[0].location == server.guard.url
    assert responses[1].status_code == 401


@pytest.mark.parametrize(
    "path",
    [
        "day",
        "day?animal=42",
        "day?animal=0042&day=9999-12-31",
        "day?animal=0042&time_s=nan",
        "samples?animal=0042&start_s=inf",
        "corrections?page=0",
        "excerpts/7",
    ],
)
def test_invalid_query_gets_a_message(server, path):
    status, _, content = server.send_request(f"/api/{path}")
    assert status == 400
    assert "\n" not in json.loads(content)["error"]


def test_day_accounts_for_all_of_its_time(server):
    day = read_day(server)
    assert [bout["activity"] for bout in day["bouts"]] == ["rumination", "eating"]
    gaps = [(gap["reason"], gap["end_s"] - gap["start_s"]) for gap in day["unobserved"]]
    assert gaps == [("no data", 3600), ("silent", 3600), ("no data", 76_500)]
    assert day["totals_s"]["observed"] == 2700


def test_day_of_a_clock_change_has_both_offsets(server):
    day = read_day(server, day="2026-10-25")
    assert day["end_s"] - day["start_s"] == 25 * 3600
    assert [offset_s for _, offset_s in day["offsets"]] == [3600, 0]
    assert day["offsets"][1][0] == day["start_s"] + 2 * 3600


def test_samples_exist_only_for_the_animal_and_time_of_the_recording(server):
    def read_samples(animal, start_s):
        content = server.send_request(f"/api/samples?animal={animal}&start_s={start_s}")[2]
        return np.frombuffer(content, "<f4").reshape(10, -1).any(axis=1).tolist()

    assert read_samples("0042", RECORDING_START_S - 4) == [False] * 4 + [True] * 6
    assert not any(read_samples("0530", RECORDING_START_S))


def test_same_edit_from_two_tabs_is_stored_once(server):
    day = read_day(server)
    with ThreadPoolExecutor() as pool:
        statuses = sorted(pool.map(lambda _: delete_first_bout(server, day)[0], range(2)))
    assert statuses == [200, 409]
    assert len(server.get_json("corrections")["corrections"]) == 1


def test_edit_survives_a_sync_and_a_restart(server, herd_path, tmp_path):
    day = read_day(server)
    device = DeviceSimulator(tmp_path / "a.db", animal=MARKUP, origin_utc=MAY_1 + 7200)
    run_cli("sync", device.log_activity(900, "grazing").path, "--herd", herd_path, check=True)
    assert delete_first_bout(server, day)[0] == 200
    with start_server(herd_path) as restarted:
        assert restarted.token != server.token
        assert [bout["activity"] for bout in read_day(restarted)["bouts"]] == ["eating"] * 2
    rows = parse_csv_output(run_cli("export", "bouts", herd_path, "--animal", MARKUP))
    assert len(rows) == 2


def test_unanswered_excerpt_has_no_kinds(server):
    _, excerpt = server.post_json("excerpts")
    assert {movement["kind"] for movement in excerpt["movements"]} == {None}


def test_interrupt_stops_the_server_cleanly(herd_path):
    with start_server(herd_path) as server:
        server.get_json("herd")
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(60) == 0


def test_port_in_use_is_refused(herd_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        assert_cli_error(run_cli("review", herd_path, "--port", port), f"--port {port}")


def test_device_database_is_refused_with_the_sync_command(herd_path):
    assert_cli_error(run_cli("review", herd_path.with_name("cow.db")), "cudlog sync")
