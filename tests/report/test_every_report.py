"""Each kind of report, in Chromium, with hostile text wherever a user's text can be."""

import hashlib
import json
import re
import shlex
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

import judgekit
from tests.release.surface import RUNS
from tests.support.browser import chromium
from tests.support.desk import desk
from tests.support.helpers import run

pytestmark = pytest.mark.xdist_group("reports")

HOSTILE = "<img/src=//127.0.0.1:9/x><script>document.title=1</script>"
KINDS = [name for name in RUNS if not re.match("round|gold|.*--", name)]
#: Words in the desk's items, ids, groups and people, and in the examples' conversations.
TAINTED = re.compile(r"(?<=[ ,\n\"])(hose|first|user-1|the)(?=[ ,.])")
#: The others show ids and figures only.
SHOWS_TEXT = {"agree", "calibrate", "gate", "estimate", "probe"}
SHOWS_TEXT |= {"agree on systems", "estimate of systems"}


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_a_report_is_self_contained_legible_and_says_what_it_was_made_from(
    kind, browser, monkeypatch
):
    with desk(monkeypatch):
        words = shlex.split(RUNS[kind])
        files = [Path(word) for word in words if Path(word).is_file()]
        for path in (*files, Path("my-gold/items.jsonl")):
            text = path.read_text("utf-8")
            if path.suffix != ".toml":
                path.write_text(TAINTED.sub(rf"\1{HOSTILE}", text), "utf-8")
        assert run("gold", "check", "my-gold", "--adopt").exit_code == 0
        result = run(*words, "--json", "--html", "r.html", "--markdown", "r.md", "--seed", 7)
    assert result.exit_code in (0, 1, 3), result.output
    as_rendered = MarkdownIt().enable("table").render(Path("r.md").read_text("utf-8"))
    assert not re.search("<(img|script)", as_rendered)

    address, colours = Path("r.html").resolve().as_uri(), set()
    for width, scheme in ((380, "dark"), (1200, "light")):
        page = browser.new_page(viewport={"width": width, "height": 800}, color_scheme=scheme)
        requests = []
        page.on("request", lambda request, seen=requests: seen.append(request.url))
        page.goto(address)
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert requests == [address]
        assert page.locator("img, script").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        for plot in page.locator(".plot").all():
            assert plot.locator(".axis").first.inner_text().strip()
        colours.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        shown = page.inner_text("main")
        page.close()
    assert len(colours) == 2
    assert (HOSTILE in shown) == (kind in SHOWS_TEXT)

    made, seed = json.loads(result.stdout), None if kind == "correlate" else 7
    assert (made["version"], made.get("seed")) == (judgekit.__version__, seed)
    assert f"judgekit {judgekit.__version__}{', with the seed 7' if seed else ''}." in shown
    assert all(hashlib.sha256(path.read_bytes()).hexdigest() in shown for path in files)
    assert all(mark in shown for mark in re.findall(r'"fingerprint": "(\w+)"', result.stdout))
    assert ("We used judgekit" in shown) == (kind not in ("judge", "detect"))
    # The scripted judge cannot be improved, so tuning has nothing to compare.
    assert ("\\begin{tabular}" in shown) == (kind not in ("judge", "detect", "tune"))
