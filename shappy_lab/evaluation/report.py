"""Self-contained HTML pages of results."""

import base64
import io
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure

from shappy_lab.evaluation.plots import figures, seed_scores
from shappy_lab.evaluation.table import Row, cells, series
from shappy_lab.files import write_text


def _data_url(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()


def _write_page(path: Path, template: str, drawn: Iterable[tuple[str | None, str, Figure]], **values: Any) -> None:
    with matplotlib.rc_context({"text.parse_math": False}):  # a $ in a run's name is a $
        images = [(label, caption, _data_url(figure)) for label, caption, figure in drawn]
    templates = jinja2.Environment(loader=jinja2.PackageLoader("shappy_lab.evaluation", "."), autoescape=True)
    write_text(path, templates.get_template(template).render(images=images, **values))


def write_report(path: Path, rows: list[Row]) -> None:
    sections = [(label, own[0]["simulator"], *cells(own)) for label, own in series(rows).items()]
    _write_page(path, "report.html", figures(rows), first=rows[0], sections=sections)


def write_comparison(path: Path, summary: dict[str, Any], headings: list[str], rows: list[list[str]]) -> None:
    _write_page(path, "comparison.html", seed_scores(summary), notes=summary["notes"], headings=headings, rows=rows)
