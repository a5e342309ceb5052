"""Pieces of a report as HTML in which a user's text stays text, and the page that holds them."""

from base64 import b64encode
from dataclasses import dataclass
from html import escape
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import Self

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.figure import Figure

from eaml.plots import narrow

BAR = (  # in fixed units, as columns differ in width
    '<div style="min-width:3.5em;background:linear-gradient(270deg,#56B4E980 {:.2f}em,#0000 0)">'
)
FRAME = (
    '<div class="mathjax_ignore tex2jax_ignore" '
    'style="border-left:3px solid #56B4E9;padding:1px 0 1px 12px;font-size:0.92em">'
)
GENERATOR = '<meta name="generator" content="eaml.report">'
HEAD = f"""<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
{GENERATOR}
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
body {{ font: 16px/1.5 system-ui, sans-serif; color: #222; max-width: 780px; margin: 2em auto;
  padding: 0 1em; overflow-wrap: break-word }}
h1 {{ font-size: 1.6em }} ul {{ padding-left: 1.2em }} img {{ max-width: 100%; margin-top: 1em }}
table {{ border-collapse: collapse; font-size: 0.85em }} tr > :first-child {{ text-align: left }}
th, td {{ padding: 3px min(1vw, 12px); border-bottom: 1px solid #ddd; text-align: right }}
h1 + section {{ background: #eef5fa; border-left: 5px solid #0072B2; padding: 1px 0.8em 0.3em }}
</style>"""


def literal(text: object) -> str:
    """Escape HTML, and set apart what MathJax would take for the edge of a formula."""
    return escape(str(text)).replace("$", "<span>$</span>").replace("\\", "<span>\\</span>")


@dataclass(frozen=True, repr=False)
class Block:
    """A piece of the report. It shows itself in a notebook, and ``print`` gives its text."""

    html: str = ""
    text: str = ""
    table_name: str = "Report"

    def save(self, path: str | PathLike[str]) -> Path:
        """Write one HTML file that needs no network. Only an earlier report is ever overwritten."""
        file, name = check_page(path), self.table_name
        title = f"<title>{escape(name)}</title>\n<h1>{literal(name)}</h1>"
        file.write_text(f"{HEAD}\n{title}\n{self.html}\n</html>\n", "utf-8")
        return file

    def __add__(self, other: Self) -> "Block":
        return Block(self.html + other.html, f"{self.text}\n{other.text}".strip("\n"))

    def __repr__(self) -> str:
        return self.text

    def _repr_mimebundle_(self, **_: object) -> tuple[dict[str, str], dict[str, str]]:
        return {"text/html": f"{FRAME}{self.html}</div>"}, {"table_name": self.table_name}


def check_page(path: str | PathLike[str]) -> Path:
    """Return the path, unless a page cannot be written there without loss."""
    file = Path(path).expanduser()
    if file.exists() and GENERATOR.encode() not in file.read_bytes()[:200]:
        raise FileExistsError(f"{file} exists and is not a report. Give the page another name.")
    if not file.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {file.parent} for the page.")
    return file


def section(title: str, block: Block) -> str:
    heading = f'<h2 style="font-size:1.25em;margin:1em 0 0.4em">{title}</h2>'
    return f"<section>{heading}{block.html}</section>\n"


def paragraph(text: str, strong: bool = False) -> Block:
    html = f"<strong>{literal(text)}</strong>" if strong else literal(text)
    return Block(f'<p style="margin:0.5em 0">{html}</p>', text)


def bullets(items: list[str]) -> Block:
    html = "".join(f"<li>{literal(item)}</li>" for item in items)
    return Block(f"<ul>{html}</ul>" if items else "", "\n".join(f"- {item}" for item in items))


def grid(frame: pd.DataFrame, shares: pd.DataFrame | None = None) -> Block:
    """Return a table of text. ``shares``, from 0 to 1, draws a bar behind each of its cells."""
    lengths = 3.5 * pd.DataFrame(shares).reindex_like(frame).fillna(0)
    cells = lengths.map(BAR.format) + frame.map(literal) + "</div>"
    cells = cells.rename(index=literal, columns=literal)
    table = cells.rename_axis(index=None, columns=frame.index.name).to_html(escape=False, border=0)
    return Block(f'<div style="overflow-x:auto;margin:0.6em 0">{table}</div>', frame.to_string())


def picture(figure: Figure, caption: str) -> Block:
    """Return a figure with its caption, drawn once for a desk and once for a phone."""
    sources = []
    for inches in (figure.get_figwidth(), narrow.WIDTH):
        figure.set_figwidth(inches)
        file = BytesIO()
        figure.savefig(file, format="png", dpi=160, metadata={"Software": None})
        lettering = 9 / 72 / inches  # the ticks' share of the width, which the book's checks read
        data = b64encode(file.getvalue()).decode()
        sources.append(f'"data:image/png;base64,{data}" data-lettering="{lettering:.4f}"')
    plt.close(figure)
    phone = f'<source media="(max-width: 720px)" srcset={sources[1]}>'
    image = f'<picture>{phone}<img alt="{escape(caption)}" src={sources[0]}></picture>'
    return Block(image) + paragraph(caption)
