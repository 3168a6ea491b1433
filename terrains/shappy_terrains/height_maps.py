"""Height maps as people save them: `.npy`, CSV and PNG. In all of them rows run along x, and columns along y."""

import csv
import re
from pathlib import Path

import numpy as np
from scipy import sparse

from shappy_lab.errors import ConfigError
from shappy_terrains.shapes import Heights

SUFFIXES = (".npy", ".csv", ".tsv", ".txt", ".png", ".tif", ".tiff")
MAX_CELLS = 250_000
_PICTURES = (".png", ".tif", ".tiff")
_MOST_BYTES = 40 * MAX_CELLS
_HIGHEST_LIKELY_STEP = 1.0
_DEEPEST_LIKELY_DROP = 3.0


def _is_number(text: str) -> bool:
    return re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|[-+]?inf", text.lower()) is not None


def _counts_up(texts: list[str]) -> bool:
    return texts == [str(number) for number in range(len(texts))]


def _read_table(path: Path) -> Heights:
    """With commas, semicolons, tabs or spaces, and without a row of headings or a column of row numbers."""
    contents = path.read_bytes()
    text = contents.decode("utf-16" if contents[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    lines = [line for line in text.splitlines() if line.strip() and not line.lstrip().startswith("#")]
    separator = next((mark for mark in ";\t," if lines and mark in lines[-1]), " ")
    rows = [
        [cell.strip().replace(",", ".") for cell in row]
        for row in csv.reader(
            map(str.strip if separator == " " else str, lines), delimiter=separator, skipinitialspace=True
        )
    ]
    if rows and not any(row[-1] for row in rows):
        rows = [row[:-1] for row in rows]
    if len(rows) > 1 and (not all(map(_is_number, rows[0])) or (_counts_up(rows[0]) and not _counts_up(rows[1]))):
        has_index = not rows[0][0] or _counts_up([row[0] for row in rows[1:]])
        rows = [row[has_index:] for row in rows[1:]]
    if len({len(row) for row in rows}) > 1:
        raise ValueError("its rows differ in length")
    return np.array(rows, dtype=float)


def _read_picture(path: Path) -> Heights:
    from PIL import Image

    with Image.open(path) as picture:
        if picture.width * picture.height > MAX_CELLS:
            raise ValueError(f"it has {picture.width} × {picture.height} pixels, over {MAX_CELLS:,}")
        if picture.mode in ("L", "I", "F") or picture.mode.startswith("I;"):
            return np.asarray(picture, dtype=float)
        colours = np.asarray(picture.convert("RGB"), dtype=float)
    if np.ptp(colours, axis=2).max() > 1:
        raise ValueError("it is in colour, and only grey levels can be read as heights")
    return colours[..., 0]


def read_heights(path: Path, unit: float | None) -> Heights:
    """In the file's own unit. `unit` is only checked."""
    suffix = path.suffix.lower()
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise ValueError(f"it is too large for a grid of at most {MAX_CELLS:,} cells")
        read = _read_picture if suffix in _PICTURES else np.load if suffix == ".npy" else _read_table
        heights = np.asarray(read(path), dtype=float)
    except (OSError, ValueError, EOFError) as error:
        raise ConfigError(f"cannot read heights from {path}: {error}") from None
    if suffix in _PICTURES and unit is None:
        raise ConfigError(
            f"{path} has grey levels from {heights.min():g} to {heights.max():g}; set unit to the metres in one level"
        )
    return heights


def require_grid(heights: Heights) -> None:
    if heights.ndim != 2 or min(heights.shape) < 2 or heights.size > MAX_CELLS or not np.isfinite(heights).all():
        raise ConfigError(f"heights must be a finite grid of 2 × 2 to {MAX_CELLS} cells, not of shape {heights.shape}")


def require_metres(heights: Heights) -> None:
    """Refuse steps that nobody would climb or, in a trench, fall down."""
    above_most = np.maximum(heights, np.median(heights))
    for values, limit in ((above_most, _HIGHEST_LIKELY_STEP), (heights, _DEEPEST_LIKELY_DROP)):
        if (step := max(np.abs(np.diff(values, axis=axis)).max() for axis in (0, 1))) >= limit:
            raise ConfigError(
                f"read as metres, the heights have a step of {step:g} m. Set unit: 0.01 for centimetres, 0.001 for "
                "millimetres, or 1 if that is meant"
            )


def lowest_firm_ground(heights: Heights, starts: list[tuple[int, int]], hole_depth: float) -> float:
    """The lowest cell that can be reached from one of `starts` by steps under `hole_depth`."""
    cells = np.arange(heights.size).reshape(heights.shape)
    neighbours = ((cells[1:], cells[:-1]), (cells[:, 1:], cells[:, :-1]))
    pairs = np.concatenate([np.reshape(pair, (2, -1)) for pair in neighbours], axis=1)
    pairs = pairs[:, np.abs(np.diff(heights.ravel()[pairs], axis=0))[0] < hole_depth]
    graph = sparse.coo_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=(heights.size,) * 2)
    regions = sparse.csgraph.connected_components(graph, directed=False)[1].reshape(heights.shape)
    return float(heights[np.isin(regions, [regions[start] for start in starts])].min())
