"""One self-contained HTML page of results."""

import base64
import io
from pathlib import Path

import jinja2
import matplotlib
from matplotlib.figure import Figure

from shappy_lab.evaluation.plots import figures
from shappy_lab.evaluation.table import Row, cells, series
from shappy_lab.files import write_text


def _data_url(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()


def write_report(path: Path, rows: list[Row]) -> None:
    with matplotlib.rc_context({"text.parse_math": False}):  # a $ in a run's name is a $
        images = [(label, caption, _data_url(figure)) for label, caption, figure in figures(rows)]
    templates = jinja2.Environment(loader=jinja2.PackageLoader("shappy_lab.evaluation", "."), autoescape=True)
    sections = [(label, own[0]["simulator"], *cells(own)) for label, own in series(rows).items()]
    write_text(path, templates.get_template("report.html").render(first=rows[0], sections=sections, images=images))
