"""A report's plots as standalone SVG images, for a paper.

The plots of a page follow its width and colours through CSS. These have a fixed size, dark ink and
only plain shapes and text, which drawing programs and converters to PDF all read.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count, cycle, pairwise
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from judgekit.formats.paths import unused_name
from judgekit.report.blocks import (
    Block,
    Curve,
    Grid,
    IntervalPlot,
    Lines,
    Scatter,
    Section,
    printable,
)
from judgekit.report.html import Axis

_INK, _FAINT, _TICK, _JUDGE = "#1b1f24", "#57606a", "#d8dce2", "#1d5fbf"
_DASHES = ("6 4", "2 3")
#: In pixels: the margin, a line of text, the plotted area, and a generous width for a character.
_MARGIN, _LINE, _WIDTH, _HEIGHT, _CHARACTER = 16, 20, 420, 220, 7.2
_MAX_LABEL = 80
_NOT_XML = re.compile("[\ufffe\uffff]")


def render(report: Sequence[Block]) -> dict[str, str]:
    """Return each plot's image, under a file name made of its section and its title."""
    images: dict[str, str] = {}
    for titles, drawing in _drawings(report, ()):
        stem = "-".join(re.findall(r"[^\W_]+", " ".join(titles).lower()))[:60].strip("-") or "plot"
        images[unused_name(stem, ".svg", is_taken=images.__contains__)] = drawing.finish()
    return images


def _drawings(
    report: Iterable[Block], within: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], "_Drawing"]]:
    for block in report:
        match block:
            case Section(title, blocks):
                yield from _drawings(blocks, (*within, title))
            case IntervalPlot():
                yield (*within, block.title), _intervals(block)
            case Curve():
                yield (*within, block.title), _curve(block)
            case Lines():
                yield (*within, block.title), _lines(block)
            case Scatter():
                yield (*within, block.title), _scatter(block)
            case Grid():
                yield (*within, block.title), _grid(block)


class _Drawing:
    """An image that grows to hold what is drawn on it."""

    def __init__(self, title: str) -> None:
        self._root = Element("svg", xmlns="http://www.w3.org/2000/svg", role="img")
        self._root.attrib |= {"font-family": "Helvetica, Arial, sans-serif", "font-size": "12"}
        SubElement(self._root, "title").text = _label(title)
        self._paper = self.shape("rect", fill="#fff")
        self._right = self._bottom = 0.0
        self.text(_MARGIN, _MARGIN + 6, title).set("font-weight", "bold")

    def shape(self, tag: str, **attributes: str | float) -> Element:
        spelt = {
            name.replace("_", "-"): value if isinstance(value, str) else f"{round(value, 1):g}"
            for name, value in attributes.items()
        }
        return SubElement(self._root, tag, spelt)

    def text(
        self, x: float, y: float, text: str, anchor: str = "start", ink: str = _INK
    ) -> Element:
        """Write a line whose middle is at the height ``y``."""
        element = self.shape("text", x=x, y=y + 4, text_anchor=anchor, fill=ink)
        element.text = _label(text)
        reach = _width([text]) * {"start": 1, "middle": 0.5, "end": 0}[anchor]
        self._right, self._bottom = max(self._right, x + reach), max(self._bottom, y)
        return element

    def line(self, x1: float, y1: float, x2: float, y2: float, ink: str, dash: str = "") -> None:
        width = 1 if ink == _TICK else 1.5
        line = self.shape("line", x1=x1, y1=y1, x2=x2, y2=y2, stroke=ink, stroke_width=width)
        if dash:
            line.set("stroke-dasharray", dash)
        self._right, self._bottom = max(self._right, x2), max(self._bottom, y2)

    def dot(self, x: float, y: float, ink: str) -> None:
        """Mark a value. The two inks have different shapes too, for print in black and white."""
        if ink == _JUDGE:
            self.shape("circle", cx=x, cy=y, r=4.5, fill=ink)
        else:
            self.shape("rect", x=x - 4, y=y - 4, width=8, height=8, fill="#fff", stroke=ink)

    def key(self, x: float, dots: Iterable[str] = (), lines: Iterable[str] = ()) -> None:
        """Say under all else what the dots and the dashed lines stand for."""
        for name, ink in zip(dots, cycle((_JUDGE, _INK))):
            self.dot(x + 13, y := self._bottom + _LINE, ink)
            self.text(x + 34, y, name, ink=_FAINT)
        for name, dash in zip(lines, cycle(_DASHES)):
            self.line(x, y := self._bottom + _LINE, x + 26, y, _FAINT, dash)
            self.text(x + 34, y, name, ink=_FAINT)

    def caption(self, x: float, text: str) -> None:
        self.text(x, self._bottom + _LINE, text, ink=_FAINT)

    def finish(self) -> str:
        width, height = round(self._right + _MARGIN), round(self._bottom + _MARGIN + 4)
        size = {"width": str(width), "height": str(height)}
        self._paper.attrib |= size
        self._root.attrib |= {**size, "viewBox": f"0 0 {width} {height}"}
        indent(self._root)
        return tostring(self._root, encoding="unicode") + "\n"


def _label(text: str) -> str:
    text = _NOT_XML.sub("", " ".join(printable(text).split()))
    return text if len(text) <= _MAX_LABEL else f"{text[: _MAX_LABEL - 1]}…"


def _width(texts: Iterable[str]) -> float:
    """Estimate the width of the widest text. Scripts from Hangul on are twice as wide."""
    widths = (sum(1 + (each >= "\u1100") for each in _label(text)) for text in texts)
    return _CHARACTER * max(widths, default=0)


def _number(value: float, *, percent: bool = False) -> str:
    return f"{100 * value:g}%" if percent else f"{value:g}"


def _intervals(plot: IntervalPlot) -> _Drawing:
    ends = [end for mark in plot.marks for end in (mark.low, mark.high)]
    drawing, axis = _Drawing(plot.title), Axis.over([*ends, *plot.lines.values()])
    left = 2 * _MARGIN + _width(mark.label for mark in plot.marks)
    top, bottom = 40, 40 + 28 * len(plot.marks)

    def x(value: float) -> float:
        return left + _WIDTH * axis.at(value) / 100

    for tick in axis.ticks:
        drawing.line(x(tick), top, x(tick), bottom, _TICK)
        drawing.text(x(tick), bottom + 12, _number(tick, percent=plot.percent), "middle", _FAINT)
    for value, dash in zip(plot.lines.values(), cycle(_DASHES)):
        drawing.line(x(value), top, x(value), bottom, _FAINT, dash)
    for y, mark in zip(count(top + 14, 28), plot.marks):
        ink = _INK if mark.is_reference else _JUDGE
        drawing.text(left - _MARGIN, y, mark.label, "end")
        drawing.line(x(mark.low), y, x(mark.high), y, ink)
        drawing.dot(x(mark.value), y, ink)
        shown = f"{mark.value:.1%}" if plot.percent else f"{mark.value:.2f}"
        drawing.text(left + _WIDTH + _MARGIN, y, shown)
    drawing.caption(left, plot.axis)
    drawing.key(left, lines=plot.lines)
    return drawing


class _Chart(_Drawing):
    """A drawing with two axes."""

    left, top = 64, 64

    def __init__(
        self,
        plot: Curve | Lines | Scatter,
        across: Axis,
        up: Axis,
        *,
        percent: bool,
        steps: Sequence[str] = (),
        levels: Mapping[str, float] = {},
    ) -> None:
        super().__init__(plot.title)
        self._across, self._up = across, up
        right, bottom = self.left + _WIDTH, self.top + _HEIGHT
        self.text(_MARGIN, self.top - _LINE, plot.y_axis, ink=_FAINT)
        for tick in up.ticks:
            self.line(self.left, y := self.at(0, tick)[1], right, y, _TICK)
            self.text(self.left - 12, y, _number(tick, percent=percent), "end", _FAINT)
        for tick, name in zip(across.ticks, steps or map(_number, across.ticks), strict=True):
            self.text(self.at(tick, 0)[0], bottom + 16, name, "middle", _FAINT)
        for value, dash in zip(levels.values(), cycle(_DASHES)):
            self.line(self.left, y := self.at(0, value)[1], right, y, _FAINT, dash)
        self.caption(self.left, plot.x_axis)

    def at(self, x: float, y: float) -> tuple[float, float]:
        return (
            self.left + _WIDTH * self._across.at(x) / 100,
            self.top + _HEIGHT * (1 - self._up.at(y) / 100),
        )

    def series(self, points: Sequence[tuple[float, float]], ink: str) -> None:
        for start, end in pairwise(points):
            self.line(*self.at(*start), *self.at(*end), ink)
        for point in points:
            self.dot(*self.at(*point), ink)


def _curve(plot: Curve) -> _Drawing:
    across = Axis.over(x for x, _ in plot.points)
    chart = _Chart(plot, across, Axis([0, 0.25, 0.5, 0.75, 1]), percent=True)
    for x, mark in plot.points:
        chart.line(*chart.at(x, mark.low), *chart.at(x, mark.high), _JUDGE)
    chart.series([(x, mark.value) for x, mark in plot.points], _JUDGE)
    return chart


def _lines(plot: Lines) -> _Drawing:
    up, levels = (
        Axis.over([0, plot.target, *map(max, plot.series.values())]),
        {"wanted": plot.target},
    )
    across = Axis([*range(len(plot.steps))])
    chart = _Chart(plot, across, up, percent=plot.percent, steps=plot.steps, levels=levels)
    for values, ink in zip(plot.series.values(), cycle((_JUDGE, _INK))):
        chart.series(list(enumerate(values)), ink)
    chart.key(chart.left, plot.series, levels)
    return chart


def _scatter(plot: Scatter) -> _Drawing:
    ends = [end for _, mark, _ in plot.points for end in (mark.low, mark.high)]
    across = Axis.over([0, *(x for x, _, _ in plot.points)])
    up = Axis.over([*ends, *plot.lines.values()])
    chart = _Chart(plot, across, up, percent=False, levels=plot.lines)
    for number, (amount, mark, is_first) in enumerate(plot.points, start=1):
        ink, (x, y) = _JUDGE if is_first else _INK, chart.at(amount, mark.value)
        chart.line(*chart.at(amount, mark.low), *chart.at(amount, mark.high), ink)
        chart.dot(x, y, ink)
        chart.text(x + 8, y + (-7 if number % 2 else 7), str(number), ink=_FAINT)
        chart.caption(chart.left, f"{number}: {mark.label}")
    chart.key(chart.left, plot.kinds, plot.lines)
    return chart


def _grid(grid: Grid) -> _Drawing:
    drawing, most = _Drawing(grid.title), max(map(max, grid.counts)) or 1
    left, top = 2 * _MARGIN + _width([grid.row_axis, *grid.levels]), 80
    width, height = max(_width([*grid.levels, f"{most:,}"]) + _MARGIN, 56), 32
    drawing.text(left, top - 34, grid.column_axis, ink=_FAINT)
    drawing.text(left - 10, top - 14, grid.row_axis, "end", _FAINT)
    for row, (level, counts) in enumerate(zip(grid.levels, grid.counts, strict=True)):
        drawing.text(left + width * (row + 0.5), top - 14, level, "middle")
        drawing.text(left - 10, y := top + height * (row + 0.5), level, "end")
        for x, items in zip(count(left, width), counts):
            shade = f"{0.05 + 0.5 * items / most:.2f}"
            size = {"width": width - 2, "height": height - 2}
            drawing.shape("rect", x=x, y=y - height / 2, **size, fill=_JUDGE, fill_opacity=shade)
            drawing.text(x + width / 2, y, f"{items:,}", "middle")
    right, bottom = left + width * len(grid.levels), top + height * len(grid.levels)
    drawing.line(left, bottom, right, bottom, _TICK)
    return drawing
