"""A browser that several people use, on a hosted board."""

import pytest
from playwright.sync_api import expect

from support.board import request, serious_violations
from support.lead import Host

pytestmark = pytest.mark.slow


@pytest.fixture
def host(project):
    return Host(project)


@pytest.fixture
def lead(host):
    """Its plan waits to be ratified."""
    lead = host.lead()
    lead.plan().expect(0)
    return lead


def sign_in(page, address, token):
    page.goto(address)
    page.get_by_label("Credential").fill(token)
    with page.expect_navigation():
        page.keyboard.press("Enter")
    page.wait_for_url(lambda url: "?" not in url)


def keys(page):
    return page.evaluate("Object.keys(localStorage).sort()")


def second_tab(page, address):
    tab = page.context.new_page()
    tab.goto(address)
    return tab


def revoke(host, name):
    listed = host.command("credentials", "--json").json
    host.command("revoke", next(one["id"] for one in listed if one["name"] == name)).expect(0)


def test_signing_out_leaves_nothing_in_any_tab(host, lead, page):
    other = host.lead("other")
    sign_in(page, other.url, other.person())
    sign_in(page, lead.url, lead.person())
    assert keys(page) == ["key other", "key shop"]
    expect(page.locator(".whoami")).to_have_text("shop-person")
    tab = second_tab(page, lead.url)
    fleet = second_tab(page, host.url)
    expect(fleet.locator(".whoami")).to_have_text("other-person, shop-person")
    for one in (page, tab):
        one.get_by_label("A note to the run").fill("Half a thought")
    assert serious_violations(page) == []

    page.get_by_role("button", name="Sign out").click()
    for one in (page, tab, fleet):
        expect(one.locator("h1")).to_have_text("You are signed out.")
        expect(one.locator("body")).not_to_contain_text("Do the job")
    assert (keys(page), page.context.cookies()) == ([], [])
    for _ in range(3):
        page.go_back()
        expect(page.locator("h1")).to_have_text("You are signed out.")
    assert page.context.cookies() == []


def test_only_the_boards_own_page_can_sign_a_browser_out(host, lead):
    signed_in = request(f"{host.url}/?token={lead.person()}").expect(200)
    cookie = {"Cookie": signed_in.headers["Set-Cookie"].partition(";")[0]}
    address = f"{host.url}/sign-out"
    refused = [
        request(address, None, b"", cookie | {"Origin": "https://example.com"}).expect(403),
        request(address, None, b"", cookie | {"Origin": "null"}).expect(403),
        request(address, headers=cookie).expect(405),
    ]
    assert not any("Set-Cookie" in reply.headers for reply in refused)
    done = request(address, None, b"", cookie | {"Origin": host.url}).expect(303)
    assert "Max-Age=0" in done.headers["Set-Cookie"]


@pytest.mark.parametrize("way", ["form", "link"])
def test_a_viewer_who_signs_in_over_a_person_cannot_decide(host, lead, page, way):
    sign_in(page, lead.url, lead.person())
    tab = second_tab(page, lead.url)
    expect(tab.get_by_role("button", name="Ratify")).to_be_visible()
    if way == "form":
        sign_in(page, f"{host.url}/sign-in", host.issue("viewer"))
    else:
        page.goto(f"{lead.url}?token={host.issue('viewer')}")
    for one in (page, tab):
        expect(one.locator(".whoami")).to_have_text("shop-viewer (view only)")
        expect(one.get_by_role("button", name="Ratify")).to_have_count(0)
    assert keys(page) == []


def test_the_next_person_decides_in_their_own_name_wherever_they_signed_in(host, lead, page):
    sign_in(page, lead.url, lead.person())
    ann = host.command("issue", "--project", "shop", "--role", "person", "--name", "<b>Ann")
    sign_in(page, f"{host.url}/p/shop/no-such-run", ann.out.strip())
    expect(page.locator("li")).to_have_text("to shop, as <b>Ann")
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        assert serious_violations(page) == []
    page.goto(lead.url)
    page.get_by_role("button", name="Ratify").click()
    expect(page.locator("#bar")).to_contain_text("by <b>Ann")

    sign_in(page, f"{host.url}/sign-in", "mistyped")
    expect(page.locator("h1")).to_have_text("That is no credential.")
    expect(page.locator("li")).to_have_text("to shop, as <b>Ann")
    page.get_by_role("button", name="Sign out").click()
    expect(page.locator("h1")).to_have_text("You are signed out.")
    assert keys(page) == []


def test_a_revoked_tab_stops_showing_the_run_and_says_why(host, lead, page):
    other = host.lead("other")
    sign_in(page, other.url, other.person())
    sign_in(page, lead.url, lead.person())
    page.get_by_label("A note to the run").fill("Half a thought")
    tab = second_tab(page, other.url)
    fleet = second_tab(page, host.url)
    expect(fleet.locator(".runs > a")).to_have_count(2)

    revoke(host, "shop-person")
    expect(page.locator("h1")).to_contain_text("has been revoked")
    expect(page).to_have_title("Loopwright")
    expect(fleet.locator(".runs > a")).to_have_count(1)
    expect(tab.locator("#bar")).to_be_visible()

    revoke(host, "other-person")
    for one in (tab, fleet):
        expect(one.locator("h1")).to_contain_text("has been revoked")
    sign_in(page, lead.url, host.issue("person"))
    expect(page.get_by_role("button", name="Ratify")).to_be_visible()
