"""Self-contained HTML pages of results."""

import base64
import io
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure

from shappy_lab.evaluation import comparison_text
from shappy_lab.evaluation.plots import Captioned, figures, seed_scores
from shappy_lab.evaluation.rows import Row
from shappy_lab.evaluation.table import brief_cells, cells, series, shown_measures
from shappy_lab.evaluation.verdicts import PASSING_SHARE, sentences
from shappy_lab.files import write_text


def _data_url(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()


def _write_page(path: Path, template: str, drawn: Iterable[Captioned], **values: Any) -> None:
    with matplotlib.rc_context({"text.parse_math": False}):  # a $ in a run's name is a $
        images = [(label, caption, _data_url(figure)) for label, caption, figure in drawn]
    templates = jinja2.Environment(loader=jinja2.PackageLoader("shappy_lab.evaluation", "."), autoescape=True)
    write_text(path, templates.get_template(template).render(images=images, **values))


def write_report(path: Path, rows: list[Row]) -> None:
    sections = [
        {
            "label": label,
            "simulator": own[0]["simulator"],
            "sentences": sentences(own),
            "brief": brief_cells(own),
            "full": cells(own),
        }
        for label, own in series(rows).items()
    ]
    values = {"first": rows[0], "sections": sections, "measures": shown_measures(rows), "passing": PASSING_SHARE}
    _write_page(path, "report.html", figures(rows), **values)


def write_comparison(path: Path, summary: dict[str, Any]) -> None:
    values = {
        "sentences": comparison_text.sentences(summary),
        "notes": summary["notes"],
        "ranking": comparison_text.ranking(summary),
        "budgets": comparison_text.budgets(summary),
        "by_case": comparison_text.by_case(summary),
        "first": summary["results"][0],
    }
    _write_page(path, "comparison.html", seed_scores(summary), **values)
