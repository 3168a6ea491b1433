"""Finding the few boxes of a tile that matter at a place, so that cost does not grow with the tile or the field.

Each tile gets two grids. A cell of `near` lists the boxes that a robot in it can touch, and a cell of `over` lists
those that can be the surface in it. A tile with few boxes has grids of one cell.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from shappy_lab.errors import ConfigError
from shappy_lab.rotations import quat_to_matrix
from shappy_lab.scene.heights import SEAM
from shappy_lab.scene.model import spare_box
from shappy_lab.scene.tiles import Tile

Floats = NDArray[np.float64]

MAX_SLOTS = 128
_FEW_TO_COLLIDE, _FEW_TO_SCAN = 12, 6
_MAX_GRID = 256
_CELLS_PER_REACH = 4


@dataclass(frozen=True)
class CellIndex:
    """The grids of all tiles, end to end."""

    ids: Tensor
    """Each cell's boxes, padded with the spare one: (cells, width)."""
    first: Tensor
    side: Tensor
    origin: Tensor
    cells_per_metre: Tensor

    def on(self, device: torch.device) -> "CellIndex":
        return CellIndex(*(tensor.to(device) for tensor in vars(self).values()))

    @property
    def undivided(self) -> bool:
        """Whether every grid has one cell."""
        return len(self.ids) == len(self.first)

    def cells(self, tiles: Tensor, points: Tensor) -> Tensor:
        """The cell of each of `points` (rows, points, 2 or more). It has one column if every grid has one cell."""
        if self.undivided:
            return tiles[:, None]
        side = self.side[tiles, None]
        place = ((points[..., :2] - self.origin[tiles, None]) * self.cells_per_metre[tiles, None]).nan_to_num()
        x, y = torch.minimum(place.clamp(min=0), side[..., None] - 1).long().unbind(-1)
        return self.first[tiles, None] + x * side + y


class _Grid:
    """A square grid over one tile's boxes, which are given as their upright bounds, (boxes, 3) each."""

    def __init__(self, low: Floats, high: Floats, side: int) -> None:
        self.low, self.high, self.side = low, high, side
        # Border cells reach outward without end, so the grid need only span the boxes' inner edges.
        self.origin = high[:, :2].min(axis=0) if len(low) else np.zeros(2)
        self.cell = (low[:, :2].max(axis=0) - self.origin).clip(min=1e-3) / side if len(low) else np.ones(2)
        self.cells, self.boxes = np.zeros(len(low), dtype=np.int64), np.arange(len(low))

    def _pair_up(self, margin: float) -> Floats:
        """Pair each box with each cell within `margin` of it on both axes. Returns the cells' lower corners."""
        first, last = (
            ((bound[:, :2] + shift - self.origin) // self.cell).clip(0, self.side - 1).astype(np.int64)
            for bound, shift in ((self.low, -margin), (self.high, margin))
        )
        spans = last - first + 1
        counts = spans.prod(axis=1)
        self.boxes = np.repeat(np.arange(len(counts)), counts)
        within = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
        place = first[self.boxes] + np.stack(np.divmod(within, spans[self.boxes, 1]), axis=1)
        self.cells = place[:, 0] * self.side + place[:, 1]
        return self.origin + place * self.cell

    def _keep(self, mask: NDArray[np.bool_]) -> "_Grid":
        self.cells, self.boxes = self.cells[mask], self.boxes[mask]
        return self

    def within(self, reach: float) -> "_Grid":
        corner = self._pair_up(reach)
        gap = np.maximum(self.low[self.boxes, :2] - corner - self.cell, corner - self.high[self.boxes, :2]).clip(min=0)
        return self._keep(np.square(gap).sum(axis=1) <= reach**2)

    def visible(self, upright: NDArray[np.bool_]) -> "_Grid":
        """Leave out what lies under an upright box that covers the whole cell."""
        corner = self._pair_up(3 * SEAM)
        low, high = self.low[self.boxes], self.high[self.boxes]
        around = (low[:, :2] < corner - SEAM) & (high[:, :2] > corner + self.cell + SEAM)
        place = np.stack(np.divmod(self.cells, self.side), axis=1)
        for end, outermost in (
            (0, low[:, :2] <= self.low[:, :2].min(axis=0)),
            (self.side - 1, high[:, :2] >= self.high[:, :2].max(axis=0)),
        ):
            around &= (place != end) | outermost
        covers = upright[self.boxes] & around.all(axis=1)
        roof = np.full(self.side**2, -np.inf)
        np.maximum.at(roof, self.cells[covers], high[covers, 2])
        return self._keep(high[:, 2] >= roof[self.cells])

    @property
    def width(self) -> int:
        return int(np.bincount(self.cells, minlength=1).max())

    def table(self, offset: int, spare: int) -> NDArray[np.int32]:
        order = np.argsort(self.cells, kind="stable")
        cells, table = self.cells[order], np.full((self.side**2, self.width), spare, dtype=np.int32)
        table[cells, np.arange(len(cells)) - np.searchsorted(cells, cells)] = offset + self.boxes[order]
        return table


def _near_grid(low: Floats, high: Floats, reach: float) -> _Grid:
    whole = _Grid(low, high, 1)
    if len(low) <= _FEW_TO_COLLIDE:
        return whole
    return _Grid(low, high, min(math.ceil(_CELLS_PER_REACH * whole.cell.max() / reach), _MAX_GRID)).within(reach)


def _over_grid(low: Floats, high: Floats, upright: NDArray[np.bool_]) -> _Grid:
    grid, side = _Grid(low, high, 1), 8 * math.ceil(math.sqrt(len(low)) / 5)
    while grid.width > _FEW_TO_SCAN and grid.side < _MAX_GRID:
        finer, side = _Grid(low, high, min(side, _MAX_GRID)).visible(upright), 2 * side
        if finer.width >= grid.width > 0 and grid.side > 1:
            break
        grid = finer
    return grid


class _IndexBuilder:
    def __init__(self, spare: int) -> None:
        self._spare = spare
        self._tables: list[NDArray[np.int32]] = []
        self._frames: list[list[float]] = []

    def add(self, grid: _Grid, offset: int) -> None:
        self._tables.append(grid.table(offset, self._spare))
        self._frames.append([grid.side, *grid.origin, *1 / grid.cell])

    def finish(self, least_width: int) -> CellIndex:
        sizes, frames = torch.tensor([len(table) for table in self._tables]), torch.tensor(self._frames).float()
        first, width = sizes.cumsum(0) - sizes, max(least_width, *(table.shape[1] for table in self._tables))
        ids = np.full((int(sizes.sum()), width), self._spare, dtype=np.int32)
        for start, table in zip(first.tolist(), self._tables, strict=True):
            ids[start : start + len(table), : table.shape[1]] = table
        return CellIndex(torch.from_numpy(ids), first, frames[:, 0].long(), frames[:, 1:3], frames[:, 3:5])


class FieldBoxes:
    """Every box of a field, then one spare, with both grids."""

    def __init__(self, tiles: list[Tile], reach: float) -> None:
        self.reach = reach
        boxes = [*(box for tile in tiles for box in tile.boxes), spare_box(0)]
        self.center, self.half_size, self.quat, self.ground = (
            np.array(part, dtype=float) for part in zip(*boxes, strict=True)
        )
        if not (self.half_size > 0).all() or not np.isfinite(np.hstack([self.center, self.half_size, self.quat])).all():
            raise ConfigError("a tile has a box whose size is not positive or whose numbers are not finite")
        self.quat /= np.linalg.norm(self.quat, axis=1, keepdims=True)
        extent = (quat_to_matrix(torch.from_numpy(self.quat)).abs().numpy() * self.half_size[:, None]).sum(axis=2)
        low, high, upright = self.center - extent, self.center + extent, np.abs(self.quat[:, 0]) == 1
        near, over, offset = _IndexBuilder(len(boxes) - 1), _IndexBuilder(len(boxes) - 1), 0
        for tile in tiles:
            own = slice(offset, offset + len(tile.boxes))
            grid = _near_grid(low[own], high[own], reach)
            if grid.width > MAX_SLOTS:
                raise ConfigError(
                    f"a tile has {grid.width} boxes within the robot's reach of {reach:.2f} m, and a world holds at "
                    f"most {MAX_SLOTS}: make its cell_size larger"
                )
            near.add(grid, offset)
            # Between storeys, a box that does not reach the floor hides nothing under it.
            hides = upright[own] & ((tile.spawn_level is None and not tile.openings) or low[own, 2] <= tile.floor)
            over.add(_over_grid(low[own], high[own], hides), offset)
            offset = own.stop
        self.near, self.over = near.finish(least_width=0), over.finish(least_width=1)
        self.num_slots = self.near.ids.shape[1]
