"""The field on the device, and the one tile that each world holds."""

import math
from typing import Any

import torch
from torch import Tensor

from shappy_lab.errors import ConfigError
from shappy_lab.scene.box_index import FieldBoxes
from shappy_lab.scene.heights import box_slabs, surface_height
from shappy_lab.scene.model import FLOOR_GEOM
from shappy_lab.scene.tiles import TerrainGeneratorCfg, Tile
from shappy_lab.sim import Simulator
from shappy_lab.tensors import put


class Terrain:
    """Each environment keeps one kind for life. A curriculum sets `terrain_levels`, and a reset loads a tile from it.

    Every tile has its spawn point at x = y = 0 of its own world, so world and tile coordinates are the same.
    """

    def __init__(self, cfg: TerrainGeneratorCfg, tiles: list[Tile], boxes: FieldBoxes, sim: Simulator) -> None:
        self.cfg, self.tiles, self._sim = cfg, tiles, sim
        self.num_rows, self.num_cols, self.num_slots = cfg.num_rows, cfg.num_cols, boxes.num_slots
        self.kind_names = list(cfg.kinds())
        self.geoms = slice(FLOOR_GEOM, FLOOR_GEOM + 1 + self.num_slots)
        """The ground's geoms in the model."""
        self._load_tables(tiles, boxes)

        columns = torch.tensor(cfg.column_kinds(), device=sim.device)
        counts = columns.bincount()
        shares = torch.tensor([kind.proportion for kind in cfg.kinds().values()], device=sim.device)
        place = (torch.arange(sim.num_worlds, device=sim.device) + 0.5) / sim.num_worlds
        self.terrain_types = torch.bucketize(place, shares.cumsum(0) / shares.sum())
        """Each environment's kind, as an index into `kind_names`."""
        self._first_column = (counts.cumsum(0) - counts)[self.terrain_types]
        self.kind_columns = counts
        self._num_columns = counts[self.terrain_types]
        by_row = self._rise.view(self.num_rows, -1)
        self.level_rises = torch.stack([by_row[:, columns == kind].mean(dim=1) for kind in range(len(counts))])
        """The mean rise of each kind at each level, in m: (kinds, rows)."""
        self.kind_has_finish = [math.isfinite(tiles[first].finish) for first in (counts.cumsum(0) - counts).tolist()]

        top = self.num_rows - 1 if cfg.max_init_terrain_level is None else cfg.max_init_terrain_level
        self.terrain_levels = torch.randint(min(top, self.num_rows - 1) + 1, (sim.num_worlds,), device=sim.device)
        self.terrain_variants = sim.zeros(dtype=torch.long) - 1
        """Which column of its kind each environment loads next. The usual −1 draws one at random."""
        self.solid = ~sim.zeros(dtype=torch.bool)
        """Where obstacles collide. A curriculum may clear it for an episode; scans show them either way."""
        self._cell = sim.zeros(dtype=torch.long) - 1
        self.tile_ids = sim.zeros(dtype=torch.long)
        """The tile that each world holds, as an index into `tiles`."""
        self._own_slabs = self._slabs_of_tiles() if self._over.undivided else None
        """If tiles have few boxes, each world's own copy of them. Scans then need no look-up."""

    def _load_tables(self, tiles: list[Tile], boxes: FieldBoxes) -> None:
        def table(values: object) -> Tensor:
            return torch.tensor(values, dtype=torch.float32, device=self._sim.device)

        self._center, self._quat, self._half_size = map(table, (boxes.center, boxes.quat, boxes.half_size))
        self._is_ground, self._spare = table(boxes.ground) > 0, len(boxes.center) - 1
        self._slabs = box_slabs(self._center, self._quat, self._half_size)
        self._near, self._over = boxes.near.on(self._sim.device), boxes.over.on(self._sim.device)
        self._floor, self._finish = table([tile.floor for tile in tiles]), table([tile.finish for tile in tiles])
        self._rise, self._tread = table([tile.rise for tile in tiles]), table([tile.tread for tile in tiles])
        self._half_lane = table([tile.lane_width / 2 for tile in tiles])
        self._hole_below = table([tile.hole_below for tile in tiles])
        self.most_boxes = max(len(tile.boxes) for tile in tiles)
        self._box_count = torch.tensor([len(tile.boxes) for tile in tiles], device=self._sim.device)
        self._first_box = self._box_count.cumsum(0) - self._box_count
        everything = torch.arange(len(tiles), device=self._sim.device)
        self._lowest_ground = table([tile.lowest_ground for tile in tiles])
        self._has_storeys = any(tile.spawn_level is not None for tile in tiles)
        self._headroom = boxes.reach
        levels = table([[math.nan if tile.spawn_level is None else tile.spawn_level] for tile in tiles])
        self._open_sky = torch.where(levels[:, 0].isnan(), math.inf, 0.0)
        self._has_openings = any(tile.openings for tile in tiles)
        self._ceiling = table([0.0 if tile.openings else math.inf for tile in tiles])
        slots = 1 + max(len(tile.openings) for tile in tiles)
        self._openings = table([[*tile.openings, *[[math.inf] * 4] * (slots - len(tile.openings))] for tile in tiles])
        highest = self._heights(everything, table([[[0.0, 0.0]]] * len(tiles)))
        self._origin = torch.nn.functional.pad(torch.where(levels.isnan(), highest, levels), (2, 0))

    def _slabs_of_tiles(self) -> Tensor:
        return self._slabs[self._over.ids[self.tile_ids]][:, :, None]

    def _heights(self, tiles: Tensor, points: Tensor, overhead: Tensor | None = None) -> Tensor:
        candidates = self._over.ids[self._over.cells(tiles, points)].transpose(1, 2)
        return surface_height(self._slabs[candidates], self._floor[tiles], points, overhead)

    @property
    def env_origins(self) -> Tensor:
        """Spawn points, on the surface: (num_envs, 3)."""
        return self._origin[self.tile_ids]

    @property
    def tile_levels(self) -> Tensor:
        """The level of the tile that each world holds now."""
        return self.tile_ids // self.num_cols

    @property
    def rise(self) -> Tensor:
        """The height of one step or obstacle of its tile, in m."""
        return self._rise[self.tile_ids]

    @property
    def tread(self) -> Tensor:
        """The depth of one step, in m, or 0."""
        return self._tread[self.tile_ids]

    @property
    def floor(self) -> Tensor:
        """The height of the endless plane under its boxes."""
        return self._floor[self.tile_ids]

    @property
    def finish(self) -> Tensor:
        """How far from the spawn point every foot must get, or infinity."""
        return self._finish[self.tile_ids]

    @property
    def lane_width(self) -> Tensor:
        """In m, or infinity on a tile without a lane."""
        return 2 * self._half_lane[self.tile_ids]

    @property
    def has_lane(self) -> Tensor:
        """Whether its tile is crossed along x, inside a lane."""
        return self._half_lane[self.tile_ids] < math.inf

    @property
    def has_holes(self) -> Tensor:
        """Whether its tile has gaps to fall into."""
        return self._hole_below[self.tile_ids] > -math.inf

    @property
    def lowest_ground(self) -> Tensor:
        return self._lowest_ground[self.tile_ids]

    def height_at(self, points: Tensor, headroom: float | None = None) -> Tensor:
        """Ground height under `points` (num_envs, points, 2 or 3). Beyond the boxes it is the floor's.

        On a tile with storeys it leaves out what is over `headroom` above the torso: by default the robot's reach.
        """
        overhead = None
        if self._has_storeys:
            above = self._headroom if headroom is None else headroom
            overhead = self._sim.qpos[:, 2].float() + above + self._open_sky[self.tile_ids]
        if self._has_openings:
            ceiling = self._ceiling[self.tile_ids]
            overhead = ceiling if overhead is None else torch.minimum(overhead, ceiling)
        if self._own_slabs is None:
            return self._heights(self.tile_ids, points, overhead)
        return surface_height(self._own_slabs, self.floor, points, overhead)

    def next_opening(self, x: Tensor) -> Tensor:
        """The start, end, width and height of the first opening that ends beyond `x`, or infinities: (num_envs, 4)."""
        openings = self._openings[self.tile_ids]
        passed = (openings[..., 1] < x[:, None]).sum(dim=1)
        return openings.gather(1, passed[:, None, None].expand(-1, 1, 4))[:, 0]

    def nearest_boxes(self, points: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
        """Centre, quaternion and half-size of the `count` boxes of each world's tile that are nearest to its point."""
        numbers = torch.arange(self.most_boxes, device=points.device)
        present = numbers < self._box_count[self.tile_ids, None]
        ids = torch.where(present, self._first_box[self.tile_ids, None] + numbers, self._spare)
        if count < self.most_boxes:
            gap = (self._center[ids] - points[:, None]).norm(dim=2) - self._half_size[ids].norm(dim=2)
            ids = ids.gather(1, gap.topk(count, largest=False).indices)
        return self._center[ids], self._quat[ids], self._half_size[ids]

    def mean_ground(self, heights: Tensor, fallback: Tensor) -> Tensor:
        """The mean of `heights` (num_envs, points) without holes, or `fallback` where there is nothing else."""
        firm = heights > self._hole_below[self.tile_ids, None]
        return torch.where(firm.any(dim=1), (heights * firm).sum(dim=1) / firm.sum(dim=1), fallback)

    def outside_lane(self, feet: Tensor) -> Tensor:
        """Whether any of `feet` (num_envs, feet, 3) is off the side of the lane."""
        return feet[..., 1].abs().amax(dim=1) > self._half_lane[self.tile_ids]

    def crossed(self, feet: Tensor) -> Tensor:
        """Whether all `feet` are past the finish and inside the lane."""
        reach = torch.where(self.has_lane[:, None], feet[..., 0], feet[..., :2].abs().amax(dim=-1))
        return (reach.amin(dim=1) > self.finish) & ~self.outside_lane(feet)

    def reset(self, mask: Tensor) -> None:
        """Load a tile of their kind, at their level, into the chosen worlds."""
        drawn = (torch.rand(len(mask), device=mask.device) * self._num_columns).long()
        variant = torch.where(self.terrain_variants < 0, drawn, self.terrain_variants)
        column = self._first_column + torch.minimum(variant, self._num_columns - 1)
        put(self.tile_ids, mask, self.terrain_levels * self.num_cols + column)
        put(self._cell, mask, -1)
        if self._own_slabs is not None:
            put(self._own_slabs, mask, self._slabs_of_tiles())
        self._sim.place_plane(FLOOR_GEOM, mask, self.floor)

    def fill_slots(self) -> None:
        """Before a physics step, put the boxes within each robot's reach into its world's slots."""
        if self.num_slots:
            cell = self._near.cells(self.tile_ids, self._sim.qpos[:, None, :2].float())[:, 0]
            ids = self._near.ids[cell]
            ids = torch.where(self.solid[:, None] | self._is_ground[ids], ids, self._spare)
            slots = slice(self.geoms.start + 1, self.geoms.stop)
            self._sim.place_boxes(slots, cell != self._cell, self._center[ids], self._quat[ids], self._half_size[ids])
            self._cell.copy_(cell)

    def state_dict(self) -> dict[str, Any]:
        shape = [len(self.kind_names), self.num_rows]
        return {"shape": shape, "levels": self.terrain_levels.clone(), "types": self.terrain_types.clone()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the levels. With another number of environments, each kind keeps its distribution of levels."""
        if state["shape"] != [len(self.kind_names), self.num_rows]:
            raise ConfigError("the checkpoint's terrain has another number of kinds or rows")
        levels, types = state["levels"].to(self._sim.device), state["types"].to(self._sim.device)
        for kind in range(len(self.kind_names)):
            saved, mine = levels[types == kind], self.terrain_types == kind
            count = int(mine.sum())
            if len(saved) and count:
                quantiles = ((torch.arange(count, device=saved.device) + 0.5) * len(saved) / count).long()
                self.terrain_levels[mine] = saved if count == len(saved) else saved.sort().values[quantiles]
