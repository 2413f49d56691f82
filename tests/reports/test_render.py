from xml.etree import ElementTree

import pytest

from app.reports import render
from app.reports.document import Plot, Report, Section, Table
from app.risk.core import Estimate, show

AWKWARD = '<script>"a" & $x^2$ | =1+1 [b](c) 风险\x07\uffff'


def draw(axes):
    axes.loglog([1, 10, 1000], [1, 2, 3])
    axes.set_xlabel(AWKWARD)


REPORT = Report(
    AWKWARD,
    [AWKWARD],
    [Section(AWKWARD, [Table([AWKWARD, "n"], [[AWKWARD, 3]]), Plot("line", AWKWARD, draw)])],
    [AWKWARD],
)


def test_text_stays_text_in_a_page():
    page = render.html_page(REPORT).body.decode()
    assert "<script" not in page
    assert page.count("&lt;script&gt;") >= 8


def test_text_stays_text_in_a_plot():
    image = ElementTree.fromstring(render.plot_image(REPORT, "line").body)
    assert AWKWARD.removesuffix("\x07\uffff") in image.itertext()


def test_large_ticks_are_written_out():
    plot = Plot("line", "", lambda axes: axes.plot([0, 3e6], [-2e7, 0]))
    image = render.plot_image(Report("", [], [Section("", [plot])]), "line")
    texts = set(ElementTree.fromstring(image.body).itertext())
    assert texts >= {"2,000,000", "\N{MINUS SIGN}20,000,000"} and not texts & {"1e6", "1e7"}


def test_text_stays_text_in_markdown():
    page = render.markdown_page(REPORT).body.decode()
    assert r'| \<script\>"a" \& \$x^2\$ \| =1+1 \[b\](c) 风险' in page


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (None, "–"),
        (0.99996, "0.99996"),
        (Estimate(estimate=1200.1, lower=1199.9, upper=1200.4), "1,200.1 (1,199.9 to 1,200.4)"),
        (12345.6, "12,346"),
        (0.000123456, "0.0001235"),
        (Estimate(estimate=2, lower=1, upper=float("inf")), "2 (1 to ∞)"),
    ],
)
def test_show(value, text):
    assert show(value) == text
