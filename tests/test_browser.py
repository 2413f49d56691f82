"""The pages, in a real browser."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.stack import Stack, require_programs
from tests.support.tour import alarmed_monitor, one_of_each

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    require_programs([] if program else ["chromium"])
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE)


@pytest.fixture(scope="module")
def service():
    with Stack() as stack:
        stack.key = stack.cli("keys", "create").stdout.strip()
        stack.client.headers["Authorization"] = f"Bearer {stack.key}"
        yield stack


def open_page(browser, service, **options):
    """A page, and the list of its errors and of its requests to anywhere else."""
    page, faults = browser.new_page(base_url=service.url, **options), []
    page.on("pageerror", faults.append)
    page.route(
        lambda url: not url.startswith(service.url),
        lambda route: (faults.append(route.request.url), route.abort()),
    )
    return page, faults


def test_home_leads_to_every_report_and_dashboard(browser, service):
    jobs, monitor = one_of_each(service.client), alarmed_monitor(service.client)
    credentials = {"username": "anyone", "password": service.key}
    page, faults = open_page(browser, service, http_credentials=credentials)
    page.goto("/")
    links = {link.get_attribute("href") for link in page.get_by_role("link").all()}
    reports = [job["links"]["report"] for job in jobs.values()]
    pages = [*reports, f"/v1/monitors/{monitor}/dashboard"]
    assert links >= {"/docs", *pages}
    for url in pages:
        page.goto(url)
        expect(page.locator(".answer p").first).to_be_visible()
        assert page.locator("figure svg").count() >= 1
        assert page.evaluate("document.body.scrollWidth <= innerWidth"), url
        assert ("To reproduce" in page.inner_text("main")) == (url in reports)
    assert faults == []


def test_an_example_runs_on_the_docs_page_after_authorizing(browser, service):
    page, faults = open_page(browser, service)
    page.goto("/docs")
    page.locator(".auth-wrapper .authorize").click()
    page.locator(".auth-container input").fill(service.key)
    page.locator(".auth-btn-wrapper .authorize").click()
    page.locator(".auth-btn-wrapper .btn-done").click()
    operation = page.locator("#operations-tail-fits-create_tail_fit")
    operation.locator(".opblock-summary-control").click()
    operation.locator(".try-out__btn").click(timeout=60_000)
    operation.locator(".execute").click()
    status = operation.locator(".live-responses-table .response .response-col_status")
    expect(status).to_have_text("201", timeout=60_000)
    assert faults == []
