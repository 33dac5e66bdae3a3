"""The views in Chromium, in a bare page such as nbconvert makes."""

import pytest
from playwright.sync_api import expect

import scaldbook as sb
from scaldbook.display.error import ErrorReport
from scaldbook.runners.outcome import Progress, StageProgress
from tests.display.support import svg_texts

MARKUP = "</svg></script><script>top.ran=1</script>"
NAME = "\"'><img src=x onerror=top.ran=1>"
INSERT = "html => document.body.append(document.createRange().createContextualFragment(html))"


@pytest.fixture
def page(browser):
    """Nothing may be fetched, and no script may fail."""
    with browser.new_page(viewport={"width": 900, "height": 1200}) as page:
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error.stack))
        yield page
    assert [url for url in requests if not url.startswith(("blob:", "data:", "file:"))] == []
    assert errors == []


@pytest.fixture(scope="module")
def plan():
    pipe = sb.Rows(range(10), "n")
    for _ in range(29):
        pipe = pipe.map(n=lambda n: n + 1).filter(lambda n: n > 0)
    return pipe.map(code=lambda n: hash(n)).plan().with_rows()


def show(page, *views):
    page.set_content("<!doctype html>" + "".join(view.to_html() for view in views))


def place(page, step):
    return page.locator(".sb-step .sb-card").nth(step).evaluate("card => card.getScreenCTM().f")


def test_users_text_stays_text(page, tmp_path):
    pipe = sb.Rows([(MARKUP,)] * 30, [NAME]).limit(25).name(MARKUP)
    with pytest.raises(sb.StepError) as raised:
        pipe.map(NAME, "n", int).preview()
    plot = sb.Rows([(NAME[:25],)], [MARKUP]).plot("line", MARKUP)
    show(page, pipe.preview(), pipe.plan().with_rows(), plot, ErrorReport(raised.value))
    expect(page.locator("td").first).to_have_text(MARKUP)
    expect(page.locator("th").first).to_have_text(f"{NAME} str")
    page.locator(".sb-step", has_text=MARKUP).click()
    expect(page.locator(".sb-inspector td pre").first).to_have_text(MARKUP)
    expect(page.get_by_role("alert").locator("th")).to_have_text(f"{NAME} str")
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    with page.expect_download() as download:
        page.get_by_role("button", name="Save SVG").click()
    assert page.evaluate("top.ran") is None

    download.value.save_as(tmp_path / "plan.svg")
    (tmp_path / "plot.svg").write_text(plot.svg)
    for file in ("plan.svg", "plot.svg"):
        page.goto((tmp_path / file).as_uri())
        assert MARKUP in page.locator("text").all_text_contents()
        assert page.evaluate("top.ran") is None


def test_the_keyboard_walks_the_steps(page, plan):
    show(page, plan)
    page.get_by_role("button", name="1 in Python").focus()
    inspector = page.get_by_role("region", name="The chosen step")
    for key in ("Tab", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(inspector.locator("td")).to_have_text(["1", "2", "3", "4", "5"])
    page.keyboard.press("End")
    expect(inspector.locator(".sb-schema")).to_have_text("2 fields: n int +code int")
    expect(page.locator(".sb-step").last).to_be_in_viewport()
    page.keyboard.press("Escape")
    expect(inspector).to_be_hidden()


def test_it_pans_zooms_and_fits(page, plan):
    show(page, plan)
    first, last = page.locator(".sb-step").first, page.locator(".sb-step").last
    page.get_by_role("button", name="1 in Python").click()
    expect(last).to_be_in_viewport()
    expect(first).not_to_be_in_viewport()
    page.get_by_role("button", name="Close").click()

    before = place(page, 55)
    page.mouse.move(100, before + 10)
    page.mouse.down()
    page.mouse.move(100, before + 110, steps=2)
    page.mouse.up()
    assert place(page, 55) == pytest.approx(before + 100, abs=1)
    expect(page.locator(".sb-inspector")).to_be_hidden()

    width = first.bounding_box()["width"]
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    page.keyboard.up("Control")
    page.wait_for_function("document.querySelector('.sb-step').getScreenCTM().a > 1.1")
    assert first.bounding_box()["width"] > width
    assert place(page, 55) == pytest.approx(before + 100, abs=5)

    page.get_by_role("button", name="Fit").click()
    expect(first).to_be_in_viewport()
    expect(last).to_be_in_viewport()


def test_progress_fills_the_graph_as_the_user_left_it(page, plan):
    show(page, plan, sb.Plan(plan.steps))
    page.get_by_role("button", name="Zoom in").first.click()
    step = page.locator(".sb-step").nth(30)
    step.click()
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    before, token = place(page, 30), plan.steps[30].token

    stage = StageProgress("map", 1, 4, 0, 1.0, tokens=(token,))
    page.evaluate(INSERT, plan.beacon(Progress((stage,), rows={token: 1234}), "running"))
    expect(page.locator("[data-run=running]")).to_have_count(1)
    expect(step).to_contain_text("1,234 so far")
    widths = [float(step.locator(part).get_attribute("width")) for part in (".sb-fill", ".sb-card")]
    assert widths[0] == widths[1] / 4
    assert place(page, 30) == before
    with page.expect_download() as download:
        page.get_by_role("button", name="Save SVG").first.click()
    assert "1,234 so far" in svg_texts(download.value.path().read_text())

    page.evaluate("document.body.replaceChildren()")
    page.evaluate(INSERT, plan.after(Progress(rows={token: 5000})).to_html())
    expect(step).to_contain_text("5,000 in full")
    expect(step).to_have_attribute("aria-pressed", "true")
    expect(step).to_be_in_viewport()
    assert place(page, 30) == pytest.approx(before, abs=1)


def test_no_text_leaves_its_card_and_no_view_leaves_a_narrow_page(page):
    pipe = sb.Rows([tuple(range(30))] * 30, [f"field{n}" for n in range(30)])
    pipe = pipe.map(a=lambda field0: hash(field0)).limit(25).name("a long label, " * 20)
    plan = pipe.plan()
    page.set_viewport_size({"width": 360, "height": 800})
    show(
        page, pipe.preview(), plan.after(Progress(rows={s.token: 999_999_999 for s in plan.steps}))
    )
    page.locator(".sb-step").first.click()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    for step in page.locator(".sb-step").all():
        card, rows, full = (
            step.locator(f".sb-{x}").bounding_box() for x in ("card", "count", "full")
        )
        assert step.bounding_box()["width"] == pytest.approx(card["width"], abs=1)
        assert rows["x"] + rows["width"] < full["x"]
