"""What a chapter shows: a figure with its description, one that moves, or a failed claim."""

import os
import sys
from base64 import b64encode
from collections.abc import Callable, Iterable
from html import escape
from io import BytesIO
from pathlib import Path
from string import Template
from typing import Any, TypeVar

import matplotlib.pyplot as plt
from IPython.display import display
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.transforms import Bbox
from PIL import Image

from eaml.plots.narrow import stack

Value = TypeVar("Value")
Narrow = Callable[[Figure], Figure | None]

SCREEN_DPI = 100
STILL_DPI = 160
FRAME_DPI = 120
PHONE_DPI = 200


def show(figure: Figure, alt: str, *, narrow: Narrow = stack) -> None:
    """Display a figure and close it.

    Parameters
    ----------
    figure : Figure
    alt : str
        Describes the figure to readers who cannot see it.
    narrow : callable, default=stack
        Rearranges the figure for a phone, or returns another. Only the site uses the result, so it
        is called only if the environment variable ``EAML_NARROW_FIGURES`` is set.
    """
    image = _render(figure, STILL_DPI)
    _display(image, alt, _for_phones(figure, narrow))


def slider(
    draw: Callable[[Value], Figure],
    values: Iterable[Value],
    label: str | Callable[[Value], str],
    alt: str,
    *,
    name: str = "Frame",
    start: int = 0,
    still: int = -1,
    seconds_per_frame: float = 0.2,
    narrow: Narrow = stack,
) -> None:
    """Display one figure for each value, with a slider and a play button.

    The frames are drawn now, so the result works in the built book as well as in JupyterLab.
    Fix the axes' limits in ``draw``, or the picture will jump between frames.

    Parameters
    ----------
    draw : callable
        Returns a new figure for one value.
    values : iterable
        Up to about 30; a frame takes 10 to 40 kB.
    label : str or callable
        The caption of a frame: a template such as ``"τ = {:.2f}"``, or a function of the value.
    alt : str
        Describes the figure, and how it changes, to readers who cannot see it.
    name : str, default="Frame"
        What the slider sets, for screen readers. They read the caption as its value.
    start : int, default=0
        The frame shown first. Play begins at frame 0 all the same.
    still : int, default=-1
        The frame shown where nothing can move, as in print.
    seconds_per_frame : float, default=0.2
    narrow : callable, default=stack
        As in :func:`show`.
    """
    values = list(values)
    if not values:
        raise ValueError("values is empty: a slider needs at least one frame.")
    caption = label.format if isinstance(label, str) else label
    start, still = range(len(values))[start], range(len(values))[still]
    frames, variants = [], []
    for i, value in enumerate(values):
        figure = draw(value)
        image = _render(figure, FRAME_DPI)
        variants += _for_phones(figure, narrow)
        if i == still:
            still_image = image
        frames.append(
            f'<img alt="{escape(alt)}" data-label="{escape(caption(value))}" '
            f'style="width:100%;display:{"block" if i == start else "none"}" '
            f'src="data:image/webp;base64,{_encode(image, "webp", quality=70)}">'
        )
    html = Template(Path(__file__).with_name("slider.html").read_text("utf-8")).substitute(
        frames="\n".join(frames),
        width=still_image.info["screen_width"],
        name=escape(name),
        last=len(values) - 1,
        start=start,
        label=escape(caption(values[start])),
        delay=round(1000 * seconds_per_frame),
    )
    _display(still_image, alt, variants, html)


def claim(holds: Any, statement: str) -> None:
    """Check something that a chapter's text says about its results, and say so if it fails.

    A reader who changes a setting may well get another outcome, so the chapter runs on. If the
    environment variable ``EAML_STRICT_CLAIMS`` is set, as in the book's tests, a failed claim
    raises ``AssertionError``.
    """
    if not holds:
        message = f"This run differs from the book's. It is not true here that {statement}."
        if os.environ.get("EAML_STRICT_CLAIMS"):
            raise AssertionError(message)
        print(message, file=sys.stderr)


def _render(figure: Figure, dpi: int, **options: Any) -> Image.Image:
    """Draw a figure, noting its width on a screen, and its smallest lettering as a share of it."""
    file = BytesIO()
    figure.savefig(file, format="png", dpi=dpi, pil_kwargs={"compress_level": 0}, **options)
    plt.close(figure)
    image = Image.open(file).convert("RGB")
    texts = [text for text in figure.findobj(Text) if text.get_visible() and text.get_text()]
    points = min((float(text.get_fontsize()) for text in texts), default=72)
    image.info["lettering"] = round(points / 72 * dpi / image.width, 4)
    image.info["screen_width"] = round(image.width * SCREEN_DPI / dpi)
    return image


def _for_phones(figure: Figure, narrow: Narrow) -> list[dict[str, Any]]:
    if not os.environ.get("EAML_NARROW_FIGURES"):
        return []
    figure = narrow(figure) or figure
    figure.draw_without_rendering()
    whole = Bbox.union([figure.bbox_inches, figure.get_tightbbox()])  # so that nothing is cut off
    image = _render(figure, PHONE_DPI, bbox_inches=whole)
    webp = _encode(image, "webp", quality=70)
    return [{"webp": webp, "size": image.size, "lettering": image.info["lettering"]}]


def _encode(image: Image.Image, kind: str, **options: Any) -> str:
    file = BytesIO()
    image.save(file, kind, **options)
    return b64encode(file.getvalue()).decode()


def _display(image: Image.Image, alt: str, variants: list[dict[str, Any]], html: str = "") -> None:
    # 256 colours look the same in a plot, and take a third of the space.
    palette = image.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1, dither=Image.Dither.NONE)
    data = {"image/png": _encode(palette, "png", optimize=True), "text/plain": f"<Figure: {alt}>"}
    if html:
        data["text/html"] = html
    metadata = {
        "image/png": {"width": image.info["screen_width"], "alt": alt},
        "eaml": {"lettering": image.info["lettering"], "narrow": variants},
    }
    display(data, metadata=metadata, raw=True)
