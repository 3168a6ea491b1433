"""A field as a picture: shaded relief of some of its tiles, each over a profile along its x axis."""

import math

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.colors import LightSource, Normalize
from matplotlib.figure import Figure

from shappy_lab.scene import TerrainGeneratorCfg, Tile
from shappy_lab.scene.heights import tile_heights

_MOST_LEVELS, _PIXELS = 5, 140


def _draw_tile(plan: Axes, profile: Axes, tile: Tile) -> None:
    reach = 1.1 * tile.finish if math.isfinite(tile.finish) else 1.0
    in_lane = math.isfinite(tile.lane_width)
    x = np.linspace(-0.15 * reach if in_lane else -reach, reach, (3 if in_lane else 1) * _PIXELS)
    y = np.linspace(-1, 1, _PIXELS // (3 if in_lane else 1)) * (0.6 * tile.lane_width if in_lane else reach)
    heights = tile_heights(tile, torch.tensor(np.stack(np.meshgrid(x, y), axis=-1))).numpy()
    firm = np.ma.masked_less_equal(heights, tile.hole_below)
    top = max(float(np.abs(firm).max()), 0.01 * reach) if firm.count() else 1.0
    colours = plan.imshow(firm, cmap="BrBG_r", norm=Normalize(-1.3 * top, 1.3 * top)).to_rgba(firm)
    shaded = LightSource(altdeg=55).shade_rgb(
        colours[..., :3], firm.filled(0), blend_mode="soft", dx=x[1] - x[0], dy=y[1] - y[0]
    )
    plan.clear()
    plan.imshow(
        np.where(np.ma.getmaskarray(firm)[..., None], 0.1, shaded),
        origin="lower",
        extent=(x[0], x[-1], y[0], y[-1]),
        aspect="auto",
    )
    plan.plot(0, 0, "o", color="crimson", markersize=3)
    if tile.waypoints:
        plan.plot(*np.transpose(tile.waypoints), ".", color="navy", markersize=3)
    plan.set(xticks=[], yticks=[], xlim=(x[0], x[-1]))
    fine = np.linspace(x[0], x[-1], 8 * _PIXELS)
    line = np.ma.masked_less_equal(
        tile_heights(tile, torch.tensor(np.stack([fine, 0 * fine], axis=-1))).numpy(), tile.hole_below
    )
    profile.fill_between(fine, line, line.min() - 0.15 * top, color="slategray", linewidth=0)
    profile.set_xlim(x[0], x[-1])
    profile.tick_params(labelsize=6, length=2, pad=1)
    profile.spines[["top", "right"]].set_visible(False)


def draw_field(field: TerrainGeneratorCfg, seed: int = 0, title: str = "") -> Figure:
    """One tile of each kind at up to five levels. Lengths are in m; the dot is the spawn point, and holes are black."""
    kinds, rng = field.kinds(), np.random.default_rng(seed)
    levels = np.unique(np.linspace(0, field.num_rows - 1, _MOST_LEVELS).round().astype(int)).tolist()
    figure = Figure((1 + 2.2 * len(levels), 0.5 + 2.6 * len(kinds)), layout="constrained")
    grid = figure.subplots(2 * len(kinds), len(levels), squeeze=False, height_ratios=[3, 1] * len(kinds))
    for row, (name, kind) in enumerate(kinds.items()):
        for column, level in enumerate(levels):
            tile, plan = field.build_tile(kind, level, rng), grid[2 * row, column]
            _draw_tile(plan, grid[2 * row + 1, column], tile)
            plan.set_title(f"level {level}" + f", {100 * tile.rise:.1f} cm" * bool(tile.rise), fontsize=8)
        grid[2 * row, 0].set_ylabel(name, parse_math=False)
    figure.suptitle(title, parse_math=False)
    return figure
