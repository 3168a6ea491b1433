"""On ground with surfaces above each other: which of them a robot stands on, and which it walks on from there."""

import numpy as np
import torch

from shappy_lab.scene import Tile
from shappy_lab.scene.heights import box_spans, slabs_of
from shappy_terrains.shapes import Heights

Spans = list[tuple[float, float]]
_POINTS_AT_ONCE = 64


def spans_at(tile: Tile, points: Heights) -> list[Spans]:
    """For each of `points` (n, 2), the bottom and top of all that is solid over it, the floor included."""
    slabs = slabs_of(tile.boxes)
    found = []
    for chunk in torch.from_numpy(points).float()[None].split(_POINTS_AT_ONCE, dim=1):
        for bottom, top in zip(*(part[0].T.numpy() for part in box_spans(slabs, chunk)), strict=True):
            hit = top >= bottom
            found.append([(-np.inf, tile.floor), *zip(bottom[hit].tolist(), top[hit].tolist(), strict=True)])
    return found


def standing_levels(tile: Tile, spans: Spans, headroom: float) -> list[float]:
    """The surfaces that are no holes and have `headroom` above them, from the lowest up."""
    tops = {round(top, 5) for _, top in spans if top > tile.hole_below}
    return sorted(top for top in tops if not any(b < top + headroom and t > top + 1e-4 for b, t in spans))


def next_level(spans: Spans, level: float, headroom: float) -> float:
    """What a robot at `level` steps onto, or down to. It passes under what leaves it `headroom`."""
    return max(top for bottom, top in spans if bottom < level + headroom)


def walk(tile: Tile, spans: list[Spans], level: float, headroom: float) -> Heights:
    """The height of the ground at each of a row of points, from `level` at the first. Holes are bridged."""
    levels = []
    for own in spans:
        if (found := next_level(own, level, headroom)) > tile.hole_below:
            level = found
        levels.append(level)
    return np.array(levels)
