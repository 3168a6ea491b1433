"""Building blocks of tiles: height grids and frames, as boxes."""

import itertools
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, Field
from scipy.spatial.transform import Rotation

from shappy_lab.scene import Box

Heights = NDArray[np.float64]

DEPTH = 0.2
"""How far boxes reach below the lowest ground. A foot that sank into a thin one could be pushed out underneath."""


def _in_metres(most: float) -> AfterValidator:
    def check(value: float | tuple[float, float]) -> float | tuple[float, float]:
        if np.max(value) > most:
            raise ValueError(f"it goes over {most:g}, and lengths are in metres")
        return value

    return AfterValidator(check)


Length = Annotated[float, Field(gt=0), _in_metres(50)]
Feature = Annotated[float, Field(gt=0), _in_metres(5)]
HeightSpan = Annotated[tuple[Annotated[float, Field(ge=0)], Annotated[float, Field(ge=0)]], _in_metres(1.5)]
"""A height at the lowest and at the highest difficulty."""
WidthSpan = Annotated[tuple[Annotated[float, Field(ge=0)], Annotated[float, Field(ge=0)]], _in_metres(5)]


def at(difficulty: float, span: tuple[float, float]) -> float:
    return span[0] + difficulty * (span[1] - span[0])


def frame(inner: float, outer: float, z: tuple[float, float], ground: bool = False) -> list[Box]:
    """Four boxes that cover the square of half-width `outer`, but for that of `inner`."""
    across, sides = (-outer, outer), ((inner, outer), (-outer, -inner))
    return [Box.spanning(*bounds, z, ground) for side in sides for bounds in ((side, across), (across, side))]


def rectangles(labels: Heights) -> list[tuple[int, int, int, int]]:
    """Cover a grid with rectangles of equal labels, as (row, end row, column, end column). NaN is skipped."""
    done: list[tuple[int, int, int, int]] = []
    growing: dict[tuple[int, int, float], int] = {}
    for row, values in enumerate([*labels, np.full(labels.shape[1], np.nan)]):
        cuts = [0, *(np.flatnonzero(np.diff(values) != 0) + 1).tolist(), len(values)]
        runs = {(a, b, values[a]): row for a, b in itertools.pairwise(cuts) if not np.isnan(values[a])}
        done += [(start, row, *run[:2]) for run, start in growing.items() if run not in runs]
        growing = {run: growing.get(run, row) for run in runs}
    return done


def grid_boxes(heights: Heights, cell: float, slope: Heights | None = None, ground: bool = True) -> list[Box]:
    """A centred grid of cells, indexed [x, y], each a box whose top passes through the cell's height.

    Level cells of one height merge, and the faces between different heights are vertical. Cells with a `slope`
    (x, y, 2) get a tilted top.
    """
    slope = np.zeros((*heights.shape, 2)) if slope is None else slope
    tilted, bottom = np.abs(slope).max(axis=-1) > 1e-6, heights.min() - DEPTH
    x, y = ((np.arange(count + 1) - count / 2) * cell for count in heights.shape)
    boxes = [
        Box.spanning((x[a], x[b]), (y[c], y[d]), (bottom, heights[a, c]), ground)
        for a, b, c, d in rectangles(np.where(tilted, np.nan, heights.round(9)))
    ]
    rows, columns = np.nonzero(tilted)
    # A box is as deep as the drop to its lowest neighbour.
    padded = np.pad(heights, 1, mode="edge")
    lowest = np.min([padded[1 + rows + dx, 1 + columns + dy] for dx, dy in ((1, 0), (-1, 0), (0, 1), (0, -1))], axis=0)
    depth = np.maximum(heights[tilted] - lowest, 0) + cell / 2
    top = np.stack([x[rows] + cell / 2, y[columns] + cell / 2, heights[tilted]], axis=1)
    return boxes + tilted_boxes(
        top, slope[tilted], np.stack([0 * depth + cell, 0 * depth + cell, depth], axis=1), ground
    )


def tilted_boxes(top: Heights, slope: Heights, size: Heights, ground: bool) -> list[Box]:
    """Boxes whose tops have these centres and slopes. `size` is the length and width in plan, and the thickness."""
    along, across = slope.T
    # Pitch about y, after a roll about x, turns a box's top to this slope and keeps its x axis over the grid's.
    pitch, roll = -np.arctan(along), np.arctan(across / np.hypot(1, along))
    normal = np.stack([-along, -across, np.ones_like(along)], axis=1) / np.sqrt(1 + along**2 + across**2)[:, None]
    skew = 1 + np.abs(along * across)  # which would leave gaps between rows
    half = size / 2 * np.stack([skew / np.cos(pitch), 1 / np.cos(roll), np.ones_like(skew)], axis=1)
    (cp, cr), (sp, sr) = np.cos([pitch / 2, roll / 2]), np.sin([pitch / 2, roll / 2])
    parts = (top - normal * half[:, 2:], half, np.stack([cp * cr, cp * sr, sp * cr, -sp * sr], axis=1))
    return [Box(tuple(c), tuple(h), tuple(q), ground) for c, h, q in zip(*(p.tolist() for p in parts), strict=True)]


def moved(boxes: list[Box], shift: tuple[float, float], yaw: float = 0.0) -> list[Box]:
    """The boxes shifted along x and y, and then turned about z."""
    if not boxes:
        return []
    turn = Rotation.from_euler("z", yaw)
    centres = turn.apply(np.array([box.center for box in boxes]) + np.array([*shift, 0])).tolist()
    turned = turn * Rotation.from_quat(np.roll([box.quat for box in boxes], -1, axis=1))
    quats = np.roll(turned.as_quat(), 1, axis=1).tolist()
    return [box._replace(center=tuple(c), quat=tuple(q)) for box, c, q in zip(boxes, centres, quats, strict=True)]


def smooth_boxes(corners: Heights, cell: float) -> list[Box]:
    """The surface through heights at the cells' corners. Each cell is the plane that fits its four corners best."""
    a, b, c, d = corners[:-1, :-1], corners[1:, :-1], corners[:-1, 1:], corners[1:, 1:]
    return grid_boxes((a + b + c + d) / 4, cell, np.stack([b + d - a - c, c + d - a - b], axis=-1) / (2 * cell))


def limited_slope(heights: Heights, cell: float, steepest: float) -> Heights:
    """Each cell's slope: the gentler of those to its two neighbours, and none at a crest or where it is too steep.

    So a ramp comes out as a ramp, and the cells on both sides of a riser stay level.
    """
    slopes = []
    for axis in (0, 1):
        steps = (
            np.diff(np.pad(heights, [(1, 1) if a == axis else (0, 0) for a in (0, 1)], mode="edge"), axis=axis) / cell
        )
        before, after = np.delete(steps, -1, axis), np.delete(steps, 0, axis)
        gentler = np.where(np.abs(before) < np.abs(after), before, after)
        slopes.append(np.where((before * after > 0) & (np.abs(gentler) <= steepest), gentler, 0.0))
    return np.stack(slopes, axis=-1)
