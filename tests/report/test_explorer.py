"""The report and the notebook's explorer, driven in headless Chromium."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from bids_study import write_cifti
from literal import additive, factorial
from nibabel.cifti2 import BrainModelAxis
from playwright.sync_api import expect, sync_playwright

import neuroabstract as na
from neuroabstract.core.brain import VOLUME, BrainAxis, Structure
from neuroabstract.io.hcp import cortex
from neuroabstract.regions.builtin import builtin_atlas

FLAGS = ["gpu", "quic", "background-networking", "component-update", "sync"]
HOSTILE = '</script><img src="x.png" onerror="console.error(1)"><b>'


@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("NEUROABSTRACT_CHROMIUM") or shutil.which("chromium")
    if not path:
        pytest.skip("chromium is not on the PATH, and NEUROABSTRACT_CHROMIUM is not set")
    flags = ["--no-first-run", *(f"--disable-{name}" for name in FLAGS)]
    expect.set_options(timeout=15_000)
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=flags)


@contextmanager
def opened(browser, path, width=1280):
    """A laptop's window with a touch screen, in which any error or request fails the test."""
    page, faults = browser.new_page(viewport={"width": width, "height": 800}, has_touch=True), []
    own = "data:", "blob:", path.as_uri()
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
    page.goto(path.as_uri())
    yield page
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.close()
    assert faults == []


def point(frame, across, down):
    """A place on the map, once it is drawn."""
    expect(frame.locator("#explorer")).to_have_attribute("aria-busy", "false")
    box = frame.locator("#map").bounding_box()
    return box["x"] + across * box["width"], box["y"] + down * box["height"]


def menus(page, *names):
    return [page.locator(f"#{name}").input_value() for name in names]


def hover(page, frame, across, down):
    """Rest on a point of the map, and return the lines of the tip."""
    x, y = point(frame, across, down)
    page.mouse.move(0, 0)
    expect(frame.locator("#tip")).to_be_hidden()
    for jitter in range(100):
        page.mouse.move(x + jitter % 2, y)
        page.wait_for_timeout(300)
        if jitter and frame.locator("#tip").is_visible():
            break
    return frame.locator("#tip").inner_text().splitlines()


@pytest.fixture
def cortical(tmp_path, rng, blank_pictures):
    """The report and the table of a simulated subject with a code in one parcel."""
    cells, atlas = factorial(4, 4, 4), builtin_atlas("glasser")
    data = rng.normal(size=(64, len(cortex()))).astype(np.float32)
    coded = atlas.codes == list(atlas.names).index("L_PGi")
    data[:, coded] += additive(cells, ["a"], coded.sum(), rng)
    left, right = (
        BrainModelAxis.from_surface(side.indices, side.n_vertices, side.name)
        for side in cortex().structures
    )
    write_cifti(tmp_path / "sub-01.dscalar.nii", data, left + right)
    result = na.parallelism(tmp_path / "sub-01.dscalar.nii", cells, factors=[*"abc"])
    result.save(tmp_path / "out")
    assert result.plot("flat", factor="a").axes
    return na.write_report(tmp_path / "out"), result.table.set_index(["factor", "region"])


def test_the_cortex_answers_to_a_mouse_a_finger_and_keys(browser, cortical):
    report, table = cortical
    assert report.stat().st_size < 15e6 and "1U54MH091657" in report.read_text()
    with opened(browser, report) as page:
        expect(page.locator("#chosen")).to_have_text("L_PGi (Default)")
        expect(page.locator("#view")).to_have_value("Left lateral")
        page.touchscreen.tap(*point(page, 0.5, 0.3))
        expect(page.locator("#chosen")).to_have_text(re.compile("^L_(4|3a|3b|1|2) "))
        expect(page.locator("#geometry .point")).to_have_count(64)
        assert sum(page.evaluate("document.getElementById('null').data[0].y")) == 1000

        name, ps, *_ = hover(page, page, 0.25, 0.55)
        assert float(ps.split()[1]) == pytest.approx(table["ps"]["a", name.split()[0]], rel=0.01)
        page.mouse.down()
        page.mouse.up()
        expect(page.locator("#chosen")).to_have_text(name)

        lines = page.evaluate("document.getElementById('map').data.slice(1)")
        for line in lines:  # Along the mesh's edges, a line would bend by about 60° at each step.
            steps = np.diff(np.array([line[axis] for axis in "xyz"], float))
            steps /= np.linalg.norm(steps, axis=0)
            assert np.nanmean(np.sum(steps[:, 1:] * steps[:, :-1], axis=0)) > np.cos(np.radians(25))
        assert [line["line"]["color"] for line in lines[:2]] == ["#ffffff", "#141414"]

        page.locator("#map").press("ArrowLeft")
        expect(page.locator("#view")).to_have_value("Turned by hand")
        page.select_option("#region", "L_TF")
        expect(page.locator("#view")).to_have_value("From below")
        expect(page.locator("#key")).to_contain_text("left is on the right")
        page.mouse.move(*point(page, 0.5, 0.5))
        page.mouse.wheel(0, 200)
        page.wait_for_function("scrollY > 100")


@pytest.mark.slow
def test_turn_and_switch_on_the_cortex(browser, cortical):
    report = cortical[0]
    shutil.copytree(report.parent, report.parent / "again")
    with opened(browser, na.write_report(report.parent)) as page:
        page.mouse.move(*point(page, 0.5, 0.3))
        before = page.locator("#map").screenshot()
        page.mouse.down()
        page.mouse.move(*point(page, 0.8, 0.4), steps=3)
        page.mouse.up()
        assert page.locator("#map").screenshot() != before
        assert menus(page, "view", "region") == ["Turned by hand", "L_PGi"]

        page.select_option("#target", "b")
        page.select_option("#measure", "Family-wise p")
        expect(page.locator("#scale-high")).to_have_text("0.000999")
        page.select_option("#result", "again/ps")
        assert menus(page, "view", "target", "measure") == ["Turned by hand", "b", "Family-wise p"]
        page.goto("about:blank")
        page.go_back()
        expect(page.locator("#heading")).to_contain_text(": b")
        expect(page.locator("#key")).to_contain_text("Family-wise p")
        assert menus(page, "result", "view", "target") == ["again/ps", "Turned by hand", "b"]
        for region, view in (("L_VVC", "From below"), ("L_10pp", "From the front")):
            page.select_option("#region", region)
            expect(page.locator("#view")).to_have_value(view)
        page.select_option("#region", "R_POS2")
        expect(page.locator("#view")).to_have_value("Right medial")
        assert hover(page, page, 0.5, 0.3)[0].startswith("R_")


def in_volume_over_time(rng):
    """Simulated subjects and their options. The region m codes the factor a from time 0.1 on."""
    cells, times = factorial(2, 3, runs=2), np.arange(25) / 100
    brain = BrainAxis((Structure(VOLUME, np.arange(144)),), (12, 4, 3), np.diag([-4.0, 4, 4, 1]))
    data = rng.normal(size=(4, 12, 144, 25))
    data[:, :, :12, 10:] += 3 * additive(cells, ["a"], 12, rng)[..., None]
    subjects = [na.Patterns(own, cells, features=brain, times=times) for own in data]
    return subjects, {"factors": ["a", "b"], "regions": np.repeat([*"mnopqrstuvwx"], 12)}


def notebook(path, *results):
    """A page that holds their explorers as Jupyter does."""
    cells = "".join(result.explore()._repr_html_() for result in results)
    path.write_text(f'<meta charset="utf-8"><link rel="icon" href="data:,">{cells}')
    return path


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::neuroabstract.AnalysisWarning")
def test_two_explorers_of_a_volume_over_time_leave_each_other_alone(browser, tmp_path, rng):
    subjects, options = in_volume_over_time(rng)
    result = na.parallelism(subjects, permutations=0, **options)
    with opened(browser, notebook(tmp_path / "cells.html", result, result)) as page:
        first, second = (page.frame_locator(f"iframe >> nth={n}") for n in (0, 1))
        expect(first.locator("#chosen")).to_have_text(re.compile("^m at time 0.[12]"))
        page.mouse.click(*point(first, 0.14, 0.5))
        second.locator("#view").select_option("Slices")
        second.locator("#cut-x").press("ArrowLeft")
        expect(second.locator("#chosen")).to_have_text(re.compile("^n at time 0.[12]"))
        expect(second.locator("#course .point")).to_have_count(25)
        expect(first.locator("#chosen")).to_have_text(re.compile(r"^m at time 0(.01)?( |$)"))
        for frame in first, second:
            assert frame.locator("html").evaluate("page => page.scrollHeight <= innerHeight")


@pytest.mark.slow
def test_two_explorers_of_the_cortex_leave_each_other_alone(browser, tmp_path, cortical):
    result = na.load(cortical[0].parent)
    with opened(browser, notebook(tmp_path / "cells.html", result, result)) as page:
        first, second = (page.frame_locator(f"iframe >> nth={n}") for n in (0, 1))
        second.locator("#region").select_option("L_TF")
        expect(second.locator("#view")).to_have_value("From below")
        first.locator("#map").scroll_into_view_if_needed()
        assert re.match("L_(4|3a|3b|1|2) ", hover(page, first, 0.5, 0.3)[0])
        expect(first.locator("#chosen")).to_have_text("L_PGi (Default)")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::neuroabstract.AnalysisWarning")
def test_a_report_over_time_and_in_a_volume_on_screen_and_on_paper(browser, tmp_path, rng):
    subjects, options = in_volume_over_time(rng)
    result = na.decode(subjects, permutations=39, correction="cluster", **options)
    result.save(tmp_path / "out")
    na.transfer(subjects, across="b", permutations=0, **options).save(tmp_path / "out" / "t")
    with opened(browser, na.write_report(tmp_path / "out")) as page:
        expect(page.locator("#view")).to_have_value("Time course")
        page.mouse.click(*point(page, 0.14, 0.5))
        expect(page.locator("#chosen")).to_have_text(re.compile(r"^m at time 0(.01)?( |$)"))
        page.select_option("#view", "Slices")
        page.locator("#cut-x").press("ArrowLeft")
        expect(page.locator("#region")).to_have_value("n")

        page.select_option("#result", "t/transfer")
        expect(page.locator("#view")).to_have_value("Slices")
        page.select_option("#view", "Train × test")
        page.select_option("#time", "0.2")
        page.touchscreen.tap(*point(page, 0.85, 0.15))
        expect(page.locator("#chosen")).to_have_text("n (0 to 2) at time 0.2")
        page.goto("about:blank")
        page.go_back()
        expect(page.locator("#heading")).to_contain_text("Transfer across b")
        expect(page.locator("#chosen")).to_have_text("n (0 to 2) at time 0.2")
        assert menus(page, "result", "region", "test", "time") == ["t/transfer", "n", "2", "0.2"]

        long = page.locator(".table", has_text="decode_subjects.tsv")
        long.locator("summary").press("Enter")
        long.get_by_role("button", name="accuracy").press("Enter")
        expect(long.locator(".which")).to_have_text("the first in this order")
        shown = long.locator("tbody tr").evaluate_all(
            "all => all.map(r => +r.cells[4].textContent)"
        )
        assert len(result.subjects) > len(shown) == 2000
        np.testing.assert_allclose(shown, np.sort(result.subjects["accuracy"])[:2000], rtol=1e-3)
        with page.expect_download() as download:
            long.get_by_role("button", name="Download").press("Enter")
        saved = (tmp_path / "out/decode_subjects.tsv").read_text()
        assert download.value.path().read_text() == saved

        n_figures = page.locator("details img").count()
        assert page.pdf(format="A4").count(b"/Subtype /Image") >= n_figures > 5
        page.set_viewport_size({"width": 695, "height": 800})  # A4, less the margins.
        page.emulate_media(media="print")
        widest = "all => Math.max(...all.map(each => each.getBoundingClientRect().right))"
        assert page.locator("table, img").evaluate_all(widest) <= 695
        paper = page.locator(".paper", has_text="decode.tsv")
        heights = paper.locator("tbody tr").evaluate_all("all => all.map(row => row.offsetHeight)")
        assert max(heights) < 20
        n_significant = int((result.table["p_fwe"] <= 0.05).sum())
        expect(paper.locator("tbody").first.locator("tr:visible")).to_have_count(n_significant)
        expect(paper).to_contain_text(f"not printed: {len(result.table) - n_significant} rows")


@pytest.mark.usefixtures("blank_pictures")
@pytest.mark.filterwarnings("ignore::neuroabstract.AnalysisWarning")
def test_labels_stay_text_in_the_report_and_in_a_notebook(browser, tmp_path, rng):
    cells = factorial(2, 4, runs=2).replace({"a": {0: HOSTILE}}).rename(columns={"b": HOSTILE})
    options = {"factors": ["a", HOSTILE], "regions": np.repeat([HOSTILE, "<i>x</i>"], 5)}
    data = rng.normal(size=(2, 16, 10))
    result = na.parallelism(data, cells, **options)
    result.save(tmp_path / "out" / "<u>")
    na.decode(data, cells, **options).save(tmp_path / "out" / "z")
    for path in (notebook(tmp_path / "cell.html", result), na.write_report(tmp_path / "out")):
        with opened(browser, path) as page:
            frame = page if path.name == "report.html" else page.frame_locator("iframe")
            expect(frame.locator("#levels")).to_contain_text(HOSTILE)
            expect(frame.locator("#map .xtick").last).to_have_text("<i>x</i>")
            assert hover(page, frame, 0.42, 0.4)[0] == HOSTILE
            page.mouse.down()
            page.mouse.up()
            expect(frame.locator("#chosen")).to_have_text(HOSTILE)
            assert frame.locator("b, i, u, img:not([src^=data])").count() == 0
            if path.name == "report.html":
                page.select_option("#result", "z/decode")
                expect(page.locator("#values")).to_contain_text("accuracy")
                expect(page.locator("#geometry")).to_be_hidden()


@pytest.fixture
def searched(tmp_path, rng, blank_pictures):
    """The folder of a simulated searchlight with a code in a corner, and its kinds of code."""
    cells, inside = factorial(2, 5, runs=2), np.arange(14 * 14 * 6)
    brain = BrainAxis((Structure(VOLUME, inside),), (14, 14, 6), np.diag([4.0, 4, 4, 1]))
    data = rng.normal(size=(7, 20, len(inside)))
    data[..., :170] += 2 * additive(cells, ["a"], 170, rng)
    subjects = [na.Patterns(own, cells, features=brain) for own in data]
    options = {"factors": ["a", "b"], "regions": "searchlight:4mm", "permutations": 39}
    each = na.parallelism(subjects, **options, correction="tfce"), na.decode(subjects, **options)
    for result in (*each, na.codes(*each)):
        result.save(tmp_path / "out")
    return tmp_path / "out"


@pytest.mark.filterwarnings("ignore::neuroabstract.AnalysisWarning")
def test_the_tables_and_the_explorer_are_one_thing(browser, searched, monkeypatch):
    monkeypatch.setattr("neuroabstract.report.page._MOST_ROWS", 400)
    result = na.load(searched / "ps.tsv")
    with opened(browser, na.write_report(searched)) as page:
        expect(page.locator("#region option").last).to_contain_text("of 1,176 are listed")
        page.select_option("#result", "codes")
        expect(page.locator("#values")).to_contain_text("code abstract")
        expect(page.locator("#kinds")).to_contain_text("neither")

        page.locator(".table", has_text="ps_clusters.tsv").locator("tbody tr").first.click()
        peak = result.tables["ps_clusters"]["region"][0]
        expect(page.locator("#chosen")).to_have_text(f"{peak} in cluster 1")
        expect(page.locator("#result")).to_have_value("ps")
        row = page.locator(".table", has_text="ps.tsv").locator("tbody tr").nth(301)
        row.click()
        cells = row.locator("td").all_inner_texts()
        assert menus(page, "region", "target") == [cells[0], "b"]

        page.locator("#cut-z").press("End")
        expect(page.locator("#chosen")).to_contain_text("No region at")
        expect(page.locator("#values")).not_to_contain_text("ps")


SMALLEST_PRINT = """() => Math.min(...[...document.querySelectorAll("main *")]
    .filter((each) => each.offsetHeight && each.textContent.trim())
    .map((each) => parseFloat(getComputedStyle(each).fontSize) * 0.75))"""


@pytest.mark.filterwarnings("ignore::neuroabstract.AnalysisWarning")
def test_on_a_phone_and_on_paper(browser, tmp_path, rng):
    cells = factorial(2, 12, runs=2).astype({"b": str}).replace({"b": {"1": "a long name"}})
    data = rng.normal(size=(6, 48, 9)) + additive(cells, ["a"], 9, rng)
    na.transfer(data, cells, factors=["a"], across="b").save(tmp_path / "out")
    with opened(browser, na.write_report(tmp_path / "out"), width=390) as page:
        finding = page.locator(".finding p").first
        expect(finding).to_contain_text("a transfers for")
        box = finding.bounding_box()
        assert box["y"] + box["height"] < 700
        for ticks in ("#map .xtick text", "#map .ytick text"):
            expect(page.locator(ticks)).to_have_count(12)

        expect(page.locator("#heading")).to_contain_text(finding.inner_text().split()[3])

        picture = page.locator(".picture").first
        before = picture.locator("img").bounding_box()["width"]
        picture.click()
        assert picture.locator("img").bounding_box()["width"] > 1.5 * before
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

        page.set_viewport_size({"width": 695, "height": 800})  # A4, less the margins.
        page.emulate_media(media="print")
        widest = "all => Math.max(...all.map(each => each.getBoundingClientRect().right))"
        assert page.locator("table, img").evaluate_all(widest) <= 695
        assert page.evaluate(SMALLEST_PRINT) >= 6.99


def test_the_built_manual_has_the_keywords_and_a_search_that_needs_no_server(browser, tmp_path):
    build = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    subprocess.run(build, cwd=Path(__file__).parents[2], check=True, capture_output=True)
    page = browser.new_page()
    page.goto((tmp_path / "search.html").as_uri() + "?q=pseudo-population")
    page.locator("#mkdocs-search-results a", has_text="How a pseudo-population is made").click()
    expect(page).to_have_url(re.compile("time.html#how-a-pseudo"))
    page.goto((tmp_path / "api.html").as_uri())
    text = " ".join(page.locator("[role=main]").inner_text().split())
    assert "(options)" not in text and "permutations=1000," in text
    assert "What the error rate is controlled over. One of 'regions' or" in text
    page.close()
