"""What the board refuses, on a real server on loopback."""

import re
import socket
from html.parser import HTMLParser

import pytest

from perpetuum.commands.desk import tell
from perpetuum.harness.desk.actions import ask
from perpetuum.harness.desk.items import Ask
from perpetuum.harness.history import add_history
from perpetuum.harness.stories.store import add_story, load_story
from perpetuum.web.access import issue_ticket
from perpetuum.web.app import create_app
from tests.support import snapshot
from tests.web import sample

pytestmark = pytest.mark.slow

MOVE = ("/projects/shop/stories/S-1", {"status": "cancelled"})
MARKUP = (
    '"><script>planted()</script><img src=x onerror=planted()></textarea></pre><marquee>planted</marquee>'
)
LINKS = (
    "[a](javascript:planted()) [b](JaVa&#x53;cript:planted()) <javascript:planted()> ![c](//planted/c.png)"
)


def test_no_route_reads_or_writes_without_the_token(board, home, shop):
    before = snapshot(shop.folder)
    app = create_app(home)
    values = {
        "project": "shop",
        "story": "S-1",
        "name": "spec",
        "item": "Q-1",
        "note": "N-1",
        "run": "R-1",
        "day": "latest",
        "job": "J-1",
        "id": "1",
        "number": 1,
    }
    open_to_all = ("static", "lasting_static", "proof")
    rules = [rule for rule in app.url_map.iter_rules() if rule.endpoint not in open_to_all]
    assert len(rules) > 20
    for rule in rules:
        path, fields = rule.build(values, append_unknown=False)[1], {} if "POST" in rule.methods else None
        for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer "}):
            reply = board.request(path, fields, signed=False, **headers)
            assert reply.status == 401 and "shop" not in reply.text.lower(), path
    assert snapshot(shop.folder) == before


@pytest.mark.parametrize("query", ["token=", "token=wrong", "token=%E4%B8%AD", "ticket=", "ticket=wrong"])
def test_a_wrong_token_in_the_address_signs_nobody_in(board, query):
    reply = board.request(f"/?{query}", signed=False)
    assert reply.status == 401 and "Set-Cookie" not in reply.headers and board.token not in reply.text


def test_the_cookie_which_other_ports_also_get_only_reads_and_never_gives_the_token_away(board, shop):
    header = board.request(f"/?token={board.token}", signed=False).headers["Set-Cookie"]
    assert "HttpOnly" in header and "SameSite=Strict" in header and board.token not in header
    cookie = header.partition(";")[0]
    page = board.request("/projects/shop/", signed=False, Cookie=cookie)
    assert "Export orders" in page.text and board.token not in page.text
    assert board.request(*MOVE, signed=False, Cookie=cookie).status == 401
    assert load_story(shop, "S-1").status == "ready"


def test_a_ticket_signs_in_once(board, home):
    path = f"/?ticket={issue_ticket(home)}"
    assert [board.request(path, signed=False).status for _ in range(2)] == [200, 401]


@pytest.mark.parametrize(
    "host",
    ["example.invalid", "localhost.example.invalid:8765", "127.0.0.1.example.invalid", "x@localhost", "["],
)
def test_a_foreign_host_is_refused(board, shop, host):
    assert board.request("/", Host=host).status in (400, 403)
    assert board.request(*MOVE, Host=host, Origin=f"http://{host}").status in (400, 403)
    assert load_story(shop, "S-1").status == "ready"


@pytest.mark.parametrize(
    "origin", ["http://example.invalid", "null", "http://127.0.0.1:1", "http://127.0.0.1"]
)
def test_a_foreign_origin_is_refused_even_another_port_of_this_machine(board, shop, origin):
    assert board.request(*MOVE, Origin=origin).status == 403
    assert load_story(shop, "S-1").status == "ready"


@pytest.mark.parametrize("host", ["localhost:18765", "127.0.0.1:9", "[::1]:4000", "localhost"])
def test_any_forwarded_port_works(board, shop, host):
    assert board.request(*MOVE, Host=host, Origin=f"http://{host}").status == 200
    assert load_story(shop, "S-1").status == "cancelled"


def test_the_public_address_is_answered_only_once_it_is_set_and_still_needs_the_token(board, home, shop):
    site = {"Host": "box.example.invalid", "Origin": "https://box.example.invalid"}
    assert board.request(*MOVE, **site).status == 403
    home.settings_path.write_text("service: {public_url: 'https://box.example.invalid'}\n")
    assert board.request(*MOVE, **site, signed=False).status == 401
    assert board.request(*MOVE, **site | {"Origin": "http://box.example.invalid"}).status == 403
    assert board.request(*MOVE, **site).status == board.request(*MOVE, Origin=site["Origin"]).status == 200
    cookies = [
        board.request(f"/?token={board.token}", signed=False, **h).headers["Set-Cookie"] for h in (site, {})
    ]
    assert ["Secure" in cookie for cookie in cookies] == [True, False]


@pytest.mark.parametrize(
    "path",
    [
        "/projects/shop/reports/..%2F..%2F..%2Foutside",
        "/projects/shop/reports/../../../outside",
        "/projects/shop/reports/2027-01-01",
        "/projects/shop/stories/..%2F..%2F..%2Foutside",
        "/projects/shop/stories/%00",
        "/projects/shop/runs/..",
        "/projects/../goal",
        "/static/..%2Fapp.py",
    ],
)
def test_a_path_outside_the_harness_is_refused(board, home, shop, path):
    (home.path / "outside.md").write_text("private words")
    (shop.reports_folder / "2027-01-01.md").symlink_to(home.path / "outside.md")
    reply = board.request(path)
    assert reply.status == 404 and "private words" not in reply.text


def test_an_oversized_body_is_refused_before_it_is_read(board, shop):
    with socket.create_connection(("127.0.0.1", board.port), timeout=30) as connection:
        headers = f"Host: localhost\r\nAuthorization: Bearer {board.token}\r\nContent-Length: {10**8}"
        connection.sendall(f"POST {MOVE[0]} HTTP/1.1\r\n{headers}\r\n\r\n".encode())
        assert b" 413 " in connection.recv(100)
    reply = board.request(MOVE[0], {"body": "x" * 1_100_000})
    assert reply.status == 422 and "1 MiB" in reply.text
    assert load_story(shop, "S-1").body == "First draft."


@pytest.mark.parametrize(
    "fields", [[], {"title": 7}, {"title": "\ud800"}, {"status": "gone"}, {"title": " "}, {"titel": "x"}]
)
def test_a_malformed_write_gets_a_message_and_changes_nothing(board, shop, fields):
    before = snapshot(shop.folder)
    reply = board.request(MOVE[0], fields)
    assert reply.status in (400, 422) and '"error"' in reply.text
    assert snapshot(shop.folder) == before


def test_a_deeply_nested_write_is_refused_like_any_malformed_one(board, shop):
    assert board.request(MOVE[0], b'{"x":' + b"[" * 200_000).status == 400


def test_a_write_that_moves_nothing_does_not_claim_to(board, shop):
    assert "Saved S-1." in board.request(MOVE[0], {"title": "Export invoices"}).text


class Inert(HTMLParser):
    """Fails at anything planted that has become more than text."""

    def handle_starttag(self, tag, attributes):
        assert tag != "marquee"
        for name, value in attributes:
            assert not name.startswith("on") and name != "style"
            assert name not in ("href", "src") or value.startswith(("/", "#", "?")), value
            assert name != "src" or value.startswith("/static/")
        assert tag != "script" or re.fullmatch(r"/static/\w+/main\.js", dict(attributes)["src"])


def test_markup_and_script_links_stay_text_wherever_they_are_written(board, home, tmp_path):
    text = f"{MARKUP}\n\n{LINKS}"
    shop = sample.new_project(home, tmp_path / "shop", name=MARKUP)
    story = add_story(
        shop, id="S-1", title=MARKUP, summary=text, body=text, labels=(MARKUP,), checks=(MARKUP,)
    )
    sample.record_run(shop, story, screen=text, output=text)
    ask(shop, Ask(*[text] * 5), story="S-1")
    tell(shop, text)
    add_history(shop, MARKUP, text, story.created_at)
    for path in (shop.goal_path, shop.team_path, shop.reports_folder / "2027-01-01.md"):
        path.write_text(text)
    (shop.stories_folder / "<marquee>.md").write_text(text)
    tabs = ["", "stories/S-1", "stories/S-1/edit", "runs", "inbox", "goal", "team", "history", "reports"]
    for path in ["/", *(f"/projects/shop/{tab}" for tab in tabs)]:
        reply = board.request(path)
        assert reply.status == 200 and "&lt;script&gt;planted()" in reply.text, path
        assert "default-src 'none'; script-src 'self';" in reply.headers["Content-Security-Policy"]
        Inert().feed(reply.text)
