import base64
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import pytest

import krigo as kg
from krigo.report import pictures


class Page(HTMLParser):
    """A report as a reader meets it: its elements, its text, and the text of each picture."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.pictures, self.parts = [], [], []
        self.feed(html)
        self.text = " ".join(" ".join(self.parts).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        if tag == "img":
            svg = base64.b64decode(
                dict(attributes)["src"].removeprefix("data:image/svg+xml;base64,")
            )
            self.pictures.append([text.strip() for text in ElementTree.fromstring(svg).itertext()])

    def handle_data(self, data):
        if self.lasttag != "style":
            self.parts.append(data)


@pytest.fixture(scope="session")
def read():
    return Page


@pytest.fixture
def draw_only(monkeypatch):
    """Pictures are most of a report's cost, so a test may leave blank those of other kinds."""
    draw = pictures._draw

    def restrict(*kinds):
        def some(result, request):
            return draw(result, request) if request.kind in kinds else b"<svg/>"

        monkeypatch.setattr(pictures, "_draw", some)

    return restrict


@pytest.fixture
def reported(tmp_path):
    def report(result):
        before = plt.get_fignums()
        result.report(tmp_path / "report.html")
        assert plt.get_fignums() == before
        page = Page((tmp_path / "report.html").read_text("utf-8"))
        assert "left out" not in page.text
        assert "nan" not in page.text.split()
        return page

    return report


@pytest.fixture(scope="session")
def awkward(tmp_path_factory):
    """An optimization and its report, in which all the user's text looks like markup."""
    study = kg.Study({"<b>角度</b> $a$": (0.0, 1.0)}, kg.Minimize(deterministic=True), seed=0)
    for step in range(12):
        note = '<img src="note.png">'
        study.add(
            {"<b>角度</b> $a$": step / 12}, {"value": (step / 12 - 0.25) ** 2 + 7, "note": note}
        )
    study.add({"<b>角度</b> $a$": 1.0}, RuntimeError("<script>document.title = 1</script>"))
    result, path = study.result(), tmp_path_factory.mktemp("awkward") / "wing.html"
    result.report(path, title="</title><i>wing", details=True)
    return result, path
