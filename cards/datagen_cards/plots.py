"""Draws small plots as SVG text. Each has a background of its own, which is dark if the reader's theme is."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from html import escape

_WIDTH, _HEIGHT = 420, 240
_LEFT, _RIGHT, _TOP, _BOTTOM = 58, 404, 36, 198
_LEGEND_WIDTH = 190
_INK, _GRID = "#57606a", "#e4e7eb"
_COLOURS = ("#2f6fde", "#e8710a", "#1a9c5b", "#c5379b", "#7a52d6", "#0e9aa7", "#b8860b", "#d1372f")
_DARK_THEME = (
    "<style>@media (prefers-color-scheme: dark) { .paper { fill: #181d24 } .grid { stroke: #2d353f } "
    "text { fill: #b1bac4 } .title { fill: #e3e8ee } }</style>"
)
_DASHES = ("none", "6 3", "2 3")

Scale = Callable[[float], float]


def bar_plot(bars: Sequence[tuple[str, int]], *, title: str, x_label: str, y_label: str = "rows") -> str:
    """One bar for each label and count."""
    ticks = _ticks(0, max(5, *(count for _, count in bars)))
    y, step = _scale(ticks[0], ticks[-1], _BOTTOM, _TOP), (_RIGHT - _LEFT) / len(bars)
    width, labelled = min(step * 0.86, 48), math.ceil(len(bars) / 10)
    shapes = []
    for index, (label, count) in enumerate(bars):
        middle = _LEFT + (index + 0.5) * step
        box = f'x="{middle - width / 2:.1f}" y="{y(count):.1f}" width="{width:.1f}" height="{_BOTTOM - y(count):.1f}"'
        shapes.append(f'<rect {box} fill="{_COLOURS[0]}"/>')
        if index == len(bars) - 1 or (index % labelled == 0 and index + labelled < len(bars)):
            shapes.append(_text(middle, _BOTTOM + 15, label))
    return _frame(title, x_label, y_label, [*_grid(ticks, y), *shapes])


def line_plot(
    series: Mapping[str, Sequence[tuple[float, float]]], *, title: str, x_label: str, y_label: str, log_x: bool = False
) -> str:
    """One named line for each series of (x, y) points. With `log_x`, every x must be above 0."""
    points = [point for line in series.values() for point in line] or [(1, 1)]
    across = [math.log10(x) if log_x else x for x, _ in points]
    if log_x:
        x_ticks: Sequence[float] = range(math.floor(min(across)), math.floor(max(across)) + 2)
    else:
        x_ticks = _ticks(min(0, *across), max(across))
    y_ticks = _ticks(min(0, *(y for _, y in points)), max(y for _, y in points))
    x, y = _scale(x_ticks[0], x_ticks[-1], _LEFT, _RIGHT), _scale(y_ticks[0], y_ticks[-1], _BOTTOM, _TOP)

    shapes = _grid(y_ticks, y)
    shapes += [_text(x(tick), _BOTTOM + 15, short(10**tick if log_x else tick)) for tick in x_ticks]
    for index, (name, line) in enumerate(series.items()):
        colour, dash = _COLOURS[index % len(_COLOURS)], _DASHES[index // len(_COLOURS) % len(_DASHES)]
        pen, row = f'stroke="{colour}" stroke-width="2" stroke-dasharray="{dash}" fill="none"', _TOP + 16 * index
        places = [(round(x(math.log10(a) if log_x else a), 1), round(y(b), 1)) for a, b in line]
        shapes.append(f'<polyline points="{" ".join(f"{a},{b}" for a, b in places)}" {pen}/>')
        shapes += [f'<circle cx="{a}" cy="{b}" r="2.5" fill="{colour}"/>' for a, b in places]
        shapes += [f'<path d="M{_WIDTH} {row}h18" {pen}/>', _text(_WIDTH + 24, row + 4, name, "start")]
    return _frame(title, x_label, y_label, shapes, _WIDTH + _LEGEND_WIDTH, max(_HEIGHT, _TOP + 16 * len(series)))


def short(number: float) -> str:
    """A number in a few characters: 1500 is 1.5k."""
    for unit, name in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(number) >= unit:
            return f"{number / unit:.4g}{name}"
    return f"{number:.4g}"


def round_step(least: float) -> float:
    """The first of 1, 2, 5, 10, 20… (or a tenth of them, and so on) that is at least `least`."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)


def _ticks(low: float, high: float) -> list[float]:
    high = high if high > low else low + 1
    step = round_step((high - low) / 5)
    return [index * step for index in range(math.floor(low / step), math.ceil(round(high / step, 9)) + 1)]


def _scale(low: float, high: float, start: float, end: float) -> Scale:
    """The function that maps values from `low` to `high` onto the pixels from `start` to `end`."""
    return lambda value: start + (value - low) / (high - low) * (end - start)


def _grid(ticks: Iterable[float], y: Scale) -> list[str]:
    return [
        f'<path class="grid" d="M{_LEFT} {y(tick):.1f}H{_RIGHT}" stroke="{_GRID}"/>'
        + _text(_LEFT - 6, y(tick) + 4, short(tick), "end")
        for tick in ticks
    ]


def _text(x: float, y: float, text: str, anchor: str = "middle", more: str = "") -> str:
    # XML has no way to write a control character.
    shown = escape("".join(filter(str.isprintable, text)))
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"{more}>{shown}</text>'


def _frame(
    title: str, x_label: str, y_label: str, shapes: Iterable[str], width: int = _WIDTH, height: int = _HEIGHT
) -> str:
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
        f' font-family="system-ui, sans-serif" font-size="12" fill="{_INK}">',
        _DARK_THEME,
        '<rect class="paper" width="100%" height="100%" rx="6" fill="#fff"/>',
        _text(14, 20, title, "start", ' class="title" font-size="14" font-weight="600" fill="#1f2328"'),
        _text((_LEFT + _RIGHT) / 2, _BOTTOM + 33, x_label),
        _text(-(_TOP + _BOTTOM) / 2, 18, y_label, more=' transform="rotate(-90)"'),
        *shapes,
        "</svg>\n",
    ]
    return "\n".join(lines)
