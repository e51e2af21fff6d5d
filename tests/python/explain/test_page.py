"""The page, in Chromium."""

import json
import os
import shutil
import time
from pathlib import Path

import programs
import pytest
from simulated import Program, kineto, write_kineto

import abreast as ab

SOLVER = Path(__file__).parents[3] / "examples/traces/stalled_solver.json.gz"
LIT_PIXELS = """() => {
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  let lit = 0;
  for (let i = 0; i < data.length; i += 4) lit += data[i] == 0xd9 && data[i + 1] == 0x2d;
  return lit;
}"""
DRAWN = "() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if chromium is None:
        (pytest.fail if os.environ.get("ABREAST_REQUIRE_BROWSER") == "1" else pytest.skip)("Chromium is not installed.")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def show(browser, tmp_path):
    page, problems = browser.new_page(viewport={"width": 1200, "height": 800}), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: message.type == "warning" or problems.append(message.text))
    page.on("request", lambda request: request.url.endswith("page.html") or problems.append(request.url))

    def show(html):
        (tmp_path / "page.html").write_text(html)
        page.goto((tmp_path / "page.html").as_uri())
        page.evaluate(DRAWN)
        return page

    yield show
    page.close()
    assert problems == []


def click_operation(page, number):
    x, y = page.evaluate(
        """(index) => {
          const [x, width] = timeline.boxOf(timeline.device.ops, index);
          return [x + width / 2, 24 * timeline.device.ops.row[index] + 12];
        }""",
        number,
    )
    page.click("#canvas", position={"x": x, "y": y})


def lit_pixels(page):
    page.evaluate(DRAWN)
    return page.evaluate(LIT_PIXELS)


def test_choosing_a_finding_lights_up_its_operations(show):
    page = show(ab.explain(SOLVER).html())
    assert lit_pixels(page) == 0
    page.get_by_role("button", name="1. The host waits").click()
    assert lit_pixels(page) > 5000
    page.get_by_role("button", name="1. The host waits").click()
    assert lit_pixels(page) == 0


@pytest.mark.parametrize(
    ("make", "number", "reason"),
    [
        (programs.host_sync, 1, "the host was waiting for the GPU in cudaStreamSynchronize"),
        (programs.host_bound, 1, "the host was doing other work on the CPU"),
        (programs.same_stream, 1, "before it on its stream"),
        (programs.event_wait, 1, "an event after step on stream 20"),
        (programs.default_stream, 2, "legacy default stream"),
        (programs.starved, 1, "room on the SMs, held by interior"),
        (programs.separate_contexts, 1, "another context"),
    ],
)
def test_choosing_a_kernel_says_why_it_started_then(show, tmp_path, make, number, reason):
    page = show(ab.explain(write_kineto(tmp_path / "trace", make(False, 2, 500))).html())
    click_operation(page, number)
    assert reason in page.inner_text("#detail .reason")


def test_a_threads_innermost_ranges_are_drawn(show, tmp_path):
    program = Program()
    program.launch(20, 100)
    with program.range("step"):
        program.work(1000)
        with program.range("load"):
            program.work(1000)
        program.launch(20, 100)
    page = show(ab.explain(write_kineto(tmp_path / "trace", program)).html())
    assert page.evaluate("timeline.device.rows") == ["thread 500", "its ranges", "stream 20"]
    for x, name in [(350, "step"), (850, "load")]:
        page.click("#canvas", position={"x": x, "y": 36})
        assert page.inner_text("#detail h2") == name


def test_the_timeline_zooms_moves_and_follows_the_keys(show):
    page = show(ab.explain(SOLVER).html())
    start, span = page.evaluate("[timeline.from, timeline.span]")
    box = page.locator("#canvas").bounding_box()
    page.mouse.move(600, box["y"] + 30)
    page.mouse.wheel(0, -400)
    page.wait_for_function(f"() => timeline.span < {span / 2}")
    zoomed = page.evaluate("timeline.from")
    page.mouse.down()
    page.mouse.move(300, box["y"] + 30)
    page.mouse.up()
    assert page.evaluate("timeline.from") > zoomed
    page.get_by_role("button", name="Fit").click()
    assert page.evaluate("[timeline.from, timeline.span]") == [start, span]

    click_operation(page, 0)
    page.keyboard.press("ArrowRight")
    assert "before it on its stream" in page.inner_text("#detail")
    page.get_by_role("button", name="Its launch").click()
    assert "stalled_solver.py:16 in relax" in page.inner_text("#detail")


def test_a_finding_takes_the_timeline_to_its_rank(show, tmp_path):
    (tmp_path / "ranks").mkdir()
    write_kineto(tmp_path / "ranks/0", programs.host_sync(False, 5, 500))
    write_kineto(tmp_path / "ranks/1", programs.same_stream(False, 2, 500))
    page = show(ab.explain(tmp_path / "ranks").html())
    page.get_by_role("button", name="2. Narrow kernels").click()
    assert (page.input_value("#device"), "2 kernels" in page.inner_text("#figures")) == ("1", True)


def test_names_stay_text_in_the_page_and_in_a_notebook(show, tmp_path):
    name = "</script><img src=x onerror=console.log(1)>\"'`&amp;{{style}}{{script}}<!--"
    program = programs.host_sync(False, 2, 500)
    program.ranges = [(name, *rest) for _, *rest in program.ranges]
    for op in program.ops:
        op.name = name
    trace = kineto(program)
    trace["deviceProperties"][0]["name"] = name
    path = tmp_path / "<b>{{data}}.json"
    path.write_text(json.dumps(trace))
    report = ab.explain(path)

    page = show(report.html())
    click_operation(page, 1)
    assert all(name in page.inner_text(part) for part in ("#figures", "#findings", "#detail"))
    assert page.locator("img, b").count() == 0
    frame = show(f'<meta charset="utf-8">{report._repr_html_()}').frame_locator("iframe")
    assert name in frame.locator("#findings").inner_text()


def test_a_trace_with_no_gpu_work_shows_its_note(show, tmp_path):
    (tmp_path / "trace").write_text('[{"ph": "M"}]')
    page = show(ab.explain(tmp_path / "trace").html())
    assert "no GPU work" in page.inner_text("#notes")
    assert not page.is_visible("#timeline")


def test_it_stays_usable_at_200_000_operations(show, tmp_path):
    program = Program()
    for number in range(200_000):
        program.launch(20 + number % 4, 3, name=f"kernel{number % 50}")
    html = ab.explain(write_kineto(tmp_path / "trace", program)).html()
    start = time.perf_counter()
    page = show(html)
    opening = time.perf_counter() - start
    page.get_by_role("button", name="1. Kernels are shorter").click()
    assert lit_pixels(page) > 1000
    frames = page.evaluate(
        """() => Array.from({ length: 21 }, () => {
          const start = performance.now();
          timeline.draw();
          return performance.now() - start;
        })"""
    )
    print(
        f"{len(html) / 1e6:.0f} MB opened in {opening:.1f} s; a frame with all of it takes {sorted(frames)[10]:.0f} ms"
    )
    assert opening < 15
    assert sorted(frames)[10] < 200
    click_operation(page, 100_000)
    assert "launching as fast as it could" in page.inner_text("#detail")
