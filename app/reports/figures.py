"""Draw a plot as SVG in the shared style."""

import functools
import io
import threading
import warnings

from app.reports import style
from app.reports.document import Plot
from app.risk.core import show

# Matplotlib's fonts and settings are shared by the whole process.
_drawing = threading.Lock()
_WIDTH_INCHES = {False: 4.8, True: 9.8}
_MARGIN_INCHES = 0.12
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
            "svg.hashsalt": "tailgauge",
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
    from matplotlib.backends.backend_svg import FigureCanvasSVG
    from matplotlib.figure import Figure
    from matplotlib.textpath import text_to_path
    from matplotlib.ticker import LogLocator, NullLocator

    with _drawing:
        _apply_style()
        width = _WIDTH_INCHES[plot.wide]
        figure = Figure(figsize=(width, plot.height))
        axes = figure.add_subplot()
        plot.draw(axes)
        for axis in (axes.xaxis, axes.yaxis):
            if axis.get_scale() == "log":
                low, high = sorted(axis.get_view_interval())
                steps = (1,) if high > 100 * low else (1, 2, 5) if high > 5 * low else range(1, 10)
                axis.set_major_locator(LogLocator(subs=tuple(steps), numticks=7))
                axis.set_major_formatter(lambda value, _position: show(value))
                axis.set_minor_locator(NullLocator())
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
            bottom=0.5 / plot.height,
            top=1 - 1.5 * _MARGIN_INCHES / plot.height,
        )
        buffer = io.StringIO()
        FigureCanvasSVG(figure).print_svg(
            buffer, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
        )
    text = buffer.getvalue()
    return text[text.index("<svg") :].translate(_NOT_XML)
