import shutil
from urllib.parse import urlsplit

import pytest
from cli_fixtures import APPLES, PRIVATE

from hub.demo_views import solution_view
from modeling_real import RealModel

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


@pytest.fixture(scope="module")
def address(checkpoint, table_checkpoint):
    from hub.demo import launch

    page = launch(RealModel.from_pretrained(checkpoint), table_checkpoint, prevent_thread_lock=True, quiet=True)
    assert urlsplit(page.local_url).hostname == "127.0.0.1" and not page.analytics_enabled
    yield page.local_url
    page.close()


@pytest.fixture(scope="module")
def visit(address):
    """Open the page as a new visitor. Requests to any other host are stopped, and fail the tests."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("install chromium")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    outside = []
    with sync_playwright() as playwright:
        rules = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(executable_path=chromium, args=[rules])

        def open_page():
            page = browser.new_page(viewport={"width": 900, "height": 700}, locale="en-GB")
            page.route(lambda url: not url.startswith(address), lambda to: (outside.append(to.request.url), to.abort()))
            page.goto(address)
            return page, expect

        yield open_page
        browser.close()
    assert not outside


def solve(page, text):
    page.get_by_label("Problem", exact=True).fill(text)
    page.get_by_role("button", name="Solve", exact=True).click()
    return page.locator("#solution")


def test_a_correction_helps_its_visitor_and_no_other(visit):
    (page, expect), (other, _) = visit(), visit()
    expect(solve(page, APPLES).locator(".answer")).to_have_text("42")
    expect(page.locator("#solution mark")).to_have_text(["30", "12", "30", "12"])
    expect(solve(page, "还剩多少？")).to_contain_text("no quantity")

    question = PRIVATE["question"] + "<b>好</b>"
    expect(solve(page, question)).to_contain_text("<b>好</b>")
    for equation, reply in (("64-", "unexpected end"), ("64-9", "养了128只蛤蟆")):
        page.get_by_label("Give the right equation").fill(equation)
        page.get_by_role("button", name="Correct it").click()
        expect(page.locator("#solution .error" if equation == "64-" else "#solution")).to_contain_text(reply)
    expect(page.locator("#solution code")).to_have_text("64-9")
    expect(page.locator("#solution b")).to_have_count(0)
    assert solve(other, question).locator("code").inner_text() != "64-9"

    other.get_by_role("tab", name="Tables").click()
    other.get_by_role("button", name="Ask", exact=True).click()
    expect(other.locator("#table-answer")).to_contain_text("Program")


def test_the_api_answers_and_opens_no_file(address, tmp_path):
    from gradio_client import Client

    client = Client(address, verbose=False, analytics_enabled=False)
    assert client.predict(APPLES, api_name="/solve")["value"] == 42
    assert "empty" in client.predict("", api_name="/solve")["error"]
    (table := tmp_path / "table.csv").write_text(",2021,2020\nrevenue,777,555\n")
    question = "what was the change in revenue?"
    assert client.predict(question, table.read_text(), "", api_name="/ask")["program"]
    assert "revenue" not in str(client.predict(question, str(table), "", api_name="/ask"))


def test_a_constant_is_traced_to_the_analogue(model):
    result = model.solve(["长方形的长是50米，宽是7米，周长是多少米？"])[0]
    assert "<mark>2</mark> is not in the problem; the recalled equation has it" in solution_view(result)
    assert "the model supplied it" in solution_view(result | {"analogues": []})
    assert ["unsure" in solution_view(result | {"confidence": level}) for level in (0.69, 0.7)] == [True, False]
