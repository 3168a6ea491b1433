"""The field on the device, and the one tile that each world holds."""

import math
from typing import Any

import torch
from torch import Tensor

from shappy_lab.errors import ConfigError
from shappy_lab.scene.heights import box_slabs, surface_height
from shappy_lab.scene.model import FLOOR_GEOM, spare_box
from shappy_lab.scene.tiles import TerrainGeneratorCfg, Tile
from shappy_lab.sim import Simulator
from shappy_lab.tensors import put

MAX_SLOTS = 128


def count_slots(tiles: list[Tile]) -> int:
    """How many box geoms a world needs."""
    slots = max(len(tile.boxes) for tile in tiles)
    if slots > MAX_SLOTS:
        raise ConfigError(f"a tile has {slots} boxes, and a world holds at most {MAX_SLOTS}")
    return slots


class Terrain:
    """Each environment keeps one kind for life. A curriculum sets `terrain_levels`, and a reset loads a tile from it.

    Every tile has its spawn point at x = y = 0 of its own world, so world and tile coordinates are the same.
    """

    def __init__(self, cfg: TerrainGeneratorCfg, tiles: list[Tile], sim: Simulator) -> None:
        self.cfg, self.tiles, self._sim = cfg, tiles, sim
        self.num_rows, self.num_cols, self.num_slots = cfg.num_rows, cfg.num_cols, count_slots(tiles)
        self.kind_names = list(cfg.kinds())
        self.geoms = slice(FLOOR_GEOM, FLOOR_GEOM + 1 + self.num_slots)
        """The ground's geoms in the model."""
        self._load_tables(tiles)

        columns = torch.tensor(cfg.column_kinds(), device=sim.device)
        counts = columns.bincount()
        shares = torch.tensor([kind.proportion for kind in cfg.kinds().values()], device=sim.device)
        place = (torch.arange(sim.num_worlds, device=sim.device) + 0.5) / sim.num_worlds
        self.terrain_types = torch.bucketize(place, shares.cumsum(0) / shares.sum())
        """Each environment's kind, as an index into `kind_names`."""
        self._first_column = (counts.cumsum(0) - counts)[self.terrain_types]
        self._num_columns = counts[self.terrain_types]
        by_row = self._rise.view(self.num_rows, -1)
        self.level_rises = torch.stack([by_row[:, columns == kind].mean(dim=1) for kind in range(len(counts))])
        """The mean rise of each kind at each level, in m: (kinds, rows)."""
        self.kind_has_finish = [math.isfinite(tiles[first].finish) for first in (counts.cumsum(0) - counts).tolist()]

        top = self.num_rows - 1 if cfg.max_init_terrain_level is None else cfg.max_init_terrain_level
        self.terrain_levels = torch.randint(min(top, self.num_rows - 1) + 1, (sim.num_worlds,), device=sim.device)
        self.tile_ids = sim.zeros(dtype=torch.long)
        """The tile that each world holds, as an index into `tiles`."""

    def _load_tables(self, tiles: list[Tile]) -> None:
        def table(values: object) -> Tensor:
            return torch.tensor(values, dtype=torch.float32, device=self._sim.device)

        spare = [spare_box(slot) for slot in range(max(self.num_slots, 1))]
        boxes = [[*tile.boxes, *spare[len(tile.boxes) :]] for tile in tiles]
        self._center = table([[box.center for box in row] for row in boxes])
        self._quat = table([[box.quat for box in row] for row in boxes])
        self._half_size = table([[box.half_size for box in row] for row in boxes])
        if not (self._half_size > 0).all() or not (self._center.isfinite() & self._half_size.isfinite()).all():
            raise ConfigError("a tile has a box whose size is not positive or whose numbers are not finite")
        self._slabs = box_slabs(self._center, self._quat, self._half_size)
        self._floor, self._finish = table([tile.floor for tile in tiles]), table([tile.finish for tile in tiles])
        self._rise, self._tread = table([tile.rise for tile in tiles]), table([tile.tread for tile in tiles])
        self._half_lane = table([tile.lane_width / 2 for tile in tiles])
        height = surface_height(self._slabs[:, :, None], self._floor, table([[[0.0, 0.0]]]))
        self._origin = torch.nn.functional.pad(height, (2, 0))

    @property
    def env_origins(self) -> Tensor:
        """Spawn points, on the surface: (num_envs, 3)."""
        return self._origin[self.tile_ids]

    @property
    def rise(self) -> Tensor:
        return self._rise[self.tile_ids]

    @property
    def tread(self) -> Tensor:
        return self._tread[self.tile_ids]

    @property
    def finish(self) -> Tensor:
        return self._finish[self.tile_ids]

    @property
    def has_lane(self) -> Tensor:
        return self._half_lane[self.tile_ids] < math.inf

    def height_at(self, points: Tensor) -> Tensor:
        """Ground height under `points` (num_envs, points, 2 or 3). Beyond the boxes it is the floor's."""
        return surface_height(self._slabs[self.tile_ids][:, :, None], self._floor[self.tile_ids], points)

    def outside_lane(self, feet: Tensor) -> Tensor:
        """Whether any of `feet` (num_envs, feet, 3) is off the side of the lane."""
        return feet[..., 1].abs().amax(dim=1) > self._half_lane[self.tile_ids]

    def crossed(self, feet: Tensor) -> Tensor:
        """Whether all `feet` are past the finish and inside the lane."""
        reach = torch.where(self.has_lane[:, None], feet[..., 0], feet[..., :2].abs().amax(dim=-1))
        return (reach.amin(dim=1) > self.finish) & ~self.outside_lane(feet)

    def reset(self, mask: Tensor) -> None:
        """Load a random variant of their kind, at their level, into the chosen worlds."""
        variant = (torch.rand(len(mask), device=mask.device) * self._num_columns).long()
        column = self._first_column + torch.minimum(variant, self._num_columns - 1)
        put(self.tile_ids, mask, self.terrain_levels * self.num_cols + column)
        tile = self.tile_ids
        self._sim.place_plane(FLOOR_GEOM, mask, self._floor[tile])
        if self.num_slots:
            boxes = slice(self.geoms.start + 1, self.geoms.stop)
            self._sim.place_boxes(boxes, mask, self._center[tile], self._quat[tile], self._half_size[tile])

    def state_dict(self) -> dict[str, Any]:
        shape = [len(self.kind_names), self.num_rows]
        return {"shape": shape, "levels": self.terrain_levels.clone(), "types": self.terrain_types.clone()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the levels. With another number of environments, each kind keeps its distribution of levels."""
        levels, types = state["levels"].to(self._sim.device), state["types"].to(self._sim.device)
        for kind in range(len(self.kind_names)):
            saved, mine = levels[types == kind], self.terrain_types == kind
            count = int(mine.sum())
            if len(saved) and count:
                quantiles = ((torch.arange(count, device=saved.device) + 0.5) * len(saved) / count).long()
                self.terrain_levels[mine] = saved if count == len(saved) else saved.sort().values[quantiles]
