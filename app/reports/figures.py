"""Draw a plot as SVG in the shared style."""

import functools
import io
import threading
import warnings
from typing import Any

from app.reports import style
from app.reports.document import Axes, Plot
from app.risk.core import show

# Matplotlib's fonts and settings are shared by the whole process.
_drawing = threading.Lock()
_WIDTH_INCHES = {False: 4.5, True: 9.2}
_MARGIN_INCHES, _LEGEND_ROW_INCHES = 0.12, 0.19
# Ticks of this size are written out, in place of a small "1e6" beside the axis.
_WRITTEN_OUT = 1e4, 1e12
_NOT_XML = dict.fromkeys({*range(32), 0xFFFE, 0xFFFF} - {9, 10, 13})


@functools.cache
def _apply_style() -> None:
    import matplotlib
    from cycler import cycler

    # Text stays text, which the browser sets in whichever font has the script.
    warnings.filterwarnings("ignore", "Glyph .* missing from font")
    matplotlib.rcParams.update(
        {
            "svg.fonttype": "none",
            "text.parse_math": False,
            "font.size": 8.5,
            "font.sans-serif": ["DejaVu Sans"],
            "text.color": style.INK,
            "axes.prop_cycle": cycler(color=style.SERIES),
            "axes.edgecolor": style.MUTED,
            "axes.labelcolor": style.INK,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.grid": True,
            "axes.axisbelow": True,
            "grid.color": style.GRID,
            "xtick.color": style.MUTED,
            "ytick.color": style.MUTED,
            "lines.linewidth": 1.6,
            "lines.markersize": 3.5,
            "legend.frameon": False,
            "date.converter": "concise",
        }
    )


def load() -> None:
    """Import Matplotlib and its fonts, which the first report would otherwise wait for."""
    svg(Plot("", "", lambda _axes: None))


def svg(plot: Plot) -> str:
    with _drawing:
        return _printed(_drawn(plot), _WIDTH_INCHES[plot.wide], plot.height)


def svgs(plot: Plot) -> list[str]:
    """A wide plot comes a second time, laid out for a phone, where its text would be tiny."""
    with _drawing:
        images = [_printed(axes := _drawn(plot), _WIDTH_INCHES[plot.wide], plot.height)]
        if plot.wide:
            above = _move_legend_above(axes)
            axes.xaxis.label.set_wrap(True)
            images.append(_printed(axes, _WIDTH_INCHES[False], plot.height, above, "narrow"))
    return images


def _drawn(plot: Plot) -> Axes:
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator, NullLocator, ScalarFormatter

    _apply_style()
    axes = Figure(figsize=(_WIDTH_INCHES[plot.wide], plot.height)).add_subplot()
    plot.draw(axes)
    for axis in (axes.xaxis, axes.yaxis):
        low, high = sorted(axis.get_view_interval())
        is_large = _WRITTEN_OUT[0] < max(-low, high) < _WRITTEN_OUT[1]
        if axis.get_scale() == "log":
            steps = (1,) if high > 100 * low else (1, 2, 5) if high > 5 * low else range(1, 10)
            axis.set_major_locator(LogLocator(subs=tuple(steps), numticks=7))
            axis.set_major_formatter(lambda value, _position: show(value))
            axis.set_minor_locator(NullLocator())
        elif is_large and isinstance(axis.get_major_formatter(), ScalarFormatter):
            axis.set_major_formatter("{x:,.12g}")
            if axis is axes.xaxis:
                axes.locator_params("x", nbins=4)
    return axes


def _move_legend_above(axes: Axes) -> float:
    """In two columns. Returns the inches that it takes."""
    if (legend := axes.get_legend()) is None:
        return 0
    handles: list[Any] = legend.legend_handles
    labels = [text.get_text() for text in legend.get_texts()]
    axes.legend(handles, labels, loc="lower right", bbox_to_anchor=(1, 1), ncols=2, borderaxespad=0)
    return _LEGEND_ROW_INCHES * -(-len(labels) // 2)


def _printed(axes: Axes, width: float, height: float, above: float = 0, salt: str = "") -> str:
    """`salt` keeps a hidden image's ids apart, since nothing can be clipped by its shapes."""
    import matplotlib
    from matplotlib.backends.backend_svg import FigureCanvasSVG
    from matplotlib.textpath import text_to_path

    matplotlib.rcParams["svg.hashsalt"] = f"{width} {salt}"
    figure: Any = axes.figure
    figure.set_size_inches(width, height := height + above)
    # Measuring the one margin that varies is far cheaper than a layout engine.
    label_points = max(
        (
            text_to_path.get_text_width_height_descent(
                label.get_text(), label.get_fontproperties(), ismath=False
            )[0]
            for label in axes.get_yticklabels()
        ),
        default=0,
    )
    left = label_points / 72 + (0.42 if axes.get_ylabel() else 0.2)
    figure.subplots_adjust(
        left=min(left / width, 0.6),
        right=1 - 2 * _MARGIN_INCHES / width,
        bottom=0.5 / height,
        top=1 - (1.5 * _MARGIN_INCHES + above) / height,
    )
    buffer = io.StringIO()
    FigureCanvasSVG(figure).print_svg(
        buffer, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
    )
    text = buffer.getvalue()
    return text[text.index("<svg") :].translate(_NOT_XML)
