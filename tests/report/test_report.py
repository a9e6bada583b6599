import base64
import re
import subprocess
import sys
import warnings
from math import nan
from xml.etree import ElementTree

from matplotlib import rc_context

from tollens.report import Heading, Plot, Series, Table, Text, draw, render_page, write_page
from tollens.report.plots import image

HOSTILE = "<script>alert(1)</script> $\\bad{$"


def line(label="a", **options):
    return Plot("Loss", [Series(label, [1, 2, 4], [3, nan, 1], [2, nan, 0.5], [4, nan, 2])], **options)


def test_a_table_prints_as_markdown():
    table = Table(["name", "rows", "share"], [["a|b", 12000, 0.123456], ["c", None, nan]])
    assert str(table).splitlines() == [
        "| name |   rows |  share |",
        "| ---- | -----: | -----: |",
        "| a\\|b | 12,000 | 0.1235 |",
        "| c    |      – |      – |",
    ]


def test_a_compact_table_wraps_its_header():
    table = Table(["name", "near misses %"], [["first one", 0.5]])
    assert table.compact().splitlines() == [
        "             near",
        "           misses",
        "name            %",
        "---------  ------",
        "first one     0.5",
    ]


def test_users_text_stays_text():
    dots = Plot(HOSTILE, [Series(HOSTILE, [HOSTILE], [1])], x_label=HOSTILE, caption=HOSTILE)
    table = Table([HOSTILE], [[HOSTILE]], HOSTILE)
    page = render_page(HOSTILE, [Heading(HOSTILE), Text(HOSTILE), table, dots])
    assert "<script" not in page
    assert page.count("&lt;script&gt;") == 10


def test_any_name_is_text_in_a_plot_and_in_a_terminal():
    names = [HOSTILE, "式\x1b[2J", *(f"{'a' * 20}{i}{'z' * 20}" for i in range(2))]
    with rc_context({"text.usetex": True}), warnings.catch_warnings(action="error"):
        figure = draw(Plot("", [Series(name, [name], [1]) for name in names]))
        texts = [text.strip() for text in ElementTree.fromstring(image(figure, "svg")).itertext()]
    assert texts.count("式 [2J") == 2 and sum("$\\bad{$" in text for text in texts) == 2
    assert len({text for text in texts if text.startswith("aaa")}) == 2
    assert "\x1b" not in Table(["name"], [[name] for name in names]).compact()


def test_a_page_embeds_the_figures_that_it_writes(tmp_path):
    plots = [line(name="../loss", x_scale="log2", y_scale="log"), line()]
    write_page(tmp_path / "report.html", "Run", plots, figures=tmp_path / "figures")
    names = sorted(path.name for path in (tmp_path / "figures").iterdir())
    assert names == ["---loss.png", "---loss.svg", "figure-2.png", "figure-2.svg"]
    sources = re.findall(r'(?:src|href)="([^,"]*),?([^"]*)"', (tmp_path / "report.html").read_text())
    assert [kind for kind, _ in sources] == ["data:image/svg+xml;base64"] * 2
    assert base64.b64decode(sources[1][1]) == (tmp_path / "figures/figure-2.svg").read_bytes()


def test_a_figure_holds_the_data_and_every_label():
    dots = Plot("Score", [Series("s", ["p", "q"], [0.5, 0.7], [0.4, 0.6], [0.6, 0.8])])
    left, right = draw(line("_private"), dots).axes
    assert left.lines[0].get_xydata()[[0, 2]].tolist() == [[1, 3], [4, 1]]
    assert [text.get_text().strip() for text in left.get_legend().texts] == ["_private"]
    assert list(right.lines[0].get_xdata()) == [0.5, 0.7]
    assert [label.get_text() for label in right.get_yticklabels()] == ["p", "q"]


def test_the_same_blocks_give_the_same_page():
    assert render_page("Run", [line()]) == render_page("Run", [line()])


def test_matplotlib_loads_late_and_pyplot_never():
    program = """
import sys
from tollens.report import Plot, Series, render_page
assert "matplotlib" not in sys.modules
render_page("", [Plot("", [Series("", [1], [1])])])
assert "matplotlib.pyplot" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)
