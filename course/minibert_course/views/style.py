"""The one plotting style. Lines differ in dashes and markers as well as in colour."""

import base64
import html
import io
import warnings
from dataclasses import dataclass, field
from typing import Any

import matplotlib
from cycler import cycler
from IPython.display import display
from matplotlib.axes import Axes
from matplotlib.figure import Figure

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")  # Okabe and Ito's
DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 3)))
MARKERS = "osD^vP"
PALE_BLUE, PALE_ORANGE, PALE_GREY = "#cfe5f5", "#fbe3c9", "#eeeeee"  # behind text


def use_style() -> None:
    matplotlib.rcParams.update(
        {
            "axes.prop_cycle": cycler(color=COLOURS, linestyle=DASHES),
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.titlesize": 10,
            "figure.constrained_layout.use": True,
            "figure.dpi": 100,
            "font.size": 9.5,
            "image.cmap": "Blues",
            "legend.frameon": False,
            "legend.handlelength": 3,  # long enough to tell the dashes apart
            "text.parse_math": False,  # a token may be a dollar sign
        }
    )


def centred(axes: Axes, x: float, y: float, text: str, **style: Any) -> None:
    axes.text(x, y, text, ha="center", va="center", **style)


def bare_axes() -> tuple[Figure, Axes]:
    """For a drawing that fills its figure, and is sized once it is drawn."""
    figure = Figure()
    figure.set_layout_engine("none")
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    return figure, axes


def png(figure: Figure, *, dpi: int | None = None) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings():  # matplotlib's font lacks most scripts
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(buffer, format="png", dpi=dpi, metadata={"Software": None})
    return buffer.getvalue()


@dataclass(frozen=True)
class Picture:
    """JupyterLab gives a plain image no text alternative, so this is offered as HTML too."""

    png: bytes = field(repr=False)
    description: str

    def still(self) -> dict[str, str]:
        """What is shown where a widget or a script cannot run, as in a saved notebook."""
        return {"image/png": base64.b64encode(self.png).decode(), "text/plain": self.description}

    def html(self) -> str:
        source = f"data:image/png;base64,{self.still()['image/png']}"
        return f'<img alt="{html.escape(self.description)}" style="max-width: 100%" src="{source}">'

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return self.still() | {"text/html": self.html()}


def show(figure: Figure, description: str) -> None:
    """Display a figure, with `description` as its text alternative."""
    display(Picture(png(figure), description))


def shortened(text: str, most: int = 20) -> str:
    """A user's word as a label, which must leave room for the figure."""
    return text if len(text) <= most else f"{text[: most - 1]}…"
