"""Published fields. They are sized for an A1; `scale` fits them to another robot."""

from shappy_lab.scene import TerrainGeneratorCfg
from shappy_terrains.squares import (
    DiscreteBoxesCfg,
    GapCfg,
    PitCfg,
    RandomGridCfg,
    RandomUniformCfg,
    RoughCfg,
    SlopeCfg,
    SteppingStonesCfg,
)
from shappy_terrains.stairs import InvertedPyramidStairsCfg, PyramidStairsCfg, StairFlightCfg
from shappy_terrains.tracks import PUPPER_TRACK, GapTrackCfg, HighStepTrackCfg, HurdleTrackCfg, ParkourTrackCfg


def _pyramid(kind: type[PyramidStairsCfg], share: float, tread: float, steps: int, platform: float) -> PyramidStairsCfg:
    return kind(share, (0.05, 0.23), (tread, tread), (steps, steps), platform_width=platform, size=8.0)


def legged_gym_grid(scale: float = 1.0) -> TerrainGeneratorCfg:
    """Ten rows by twenty columns. Stones, gaps and pits are listed with the share of 0 that they have there."""
    return TerrainGeneratorCfg(
        sub_terrains={
            "slope_up": SlopeCfg(proportion=0.05, inverted=True),
            "slope_down": SlopeCfg(proportion=0.05),
            "rough_slope": SlopeCfg(proportion=0.1, noise_range=(0.05, 0.05), cell_size=0.2),
            "stairs_up": _pyramid(InvertedPyramidStairsCfg, 0.35, tread=0.31, steps=9, platform=2.42),
            "stairs_down": _pyramid(PyramidStairsCfg, 0.25, tread=0.31, steps=9, platform=2.42),
            "obstacles": DiscreteBoxesCfg(proportion=0.2),
            "stones": SteppingStonesCfg(proportion=0.0),
            "gap": GapCfg(proportion=0.0),
            "pit": PitCfg(proportion=0.0),
        },
        num_rows=10,
        num_cols=20,
        difficulty="floor",
        scale=scale,
        max_init_terrain_level=5,
    )


def isaac_lab_mix(scale: float = 1.0) -> TerrainGeneratorCfg:
    """Ten rows by twenty columns, with each tile's difficulty drawn within its row."""
    return TerrainGeneratorCfg(
        sub_terrains={
            "stairs_down": _pyramid(PyramidStairsCfg, 0.2, tread=0.3, steps=6, platform=3.0),
            "stairs_up": _pyramid(InvertedPyramidStairsCfg, 0.2, tread=0.3, steps=6, platform=3.0),
            "boxes": RandomGridCfg(proportion=0.2),
            "rough": RoughCfg(
                proportion=0.2, noise_range=(0.04, 0.04)
            ),  # heights from 0.02 to 0.10 at every difficulty
            "slope_down": SlopeCfg(proportion=0.1, platform_width=2.0),
            "slope_up": SlopeCfg(proportion=0.1, platform_width=2.0, inverted=True),
        },
        num_rows=10,
        num_cols=20,
        difficulty="jitter",
        scale=scale,
        max_init_terrain_level=5,
    )


def _with_isaac_lab_keys(mix: TerrainGeneratorCfg) -> TerrainGeneratorCfg:
    kinds = mix.sub_terrains
    return mix.replace(
        sub_terrains={
            "pyramid_stairs": kinds["stairs_down"],
            "pyramid_stairs_inv": kinds["stairs_up"],
            "boxes": kinds["boxes"],
            "random_rough": RandomUniformCfg(proportion=0.2),
            "hf_pyramid_slope": kinds["slope_down"],
            "hf_pyramid_slope_inv": kinds["slope_up"],
        }
    )


ROUGH_TERRAINS_CFG = _with_isaac_lab_keys(isaac_lab_mix())
"""The same field under Isaac Lab's own names, for a task that is ported from there."""


def parkour_tracks(scale: float = 1.0) -> TerrainGeneratorCfg:
    """Ten rows of lanes: gaps, hurdles, high steps, stairs, and a mix of the first three."""
    stairs = StairFlightCfg(
        proportion=1.0,
        step_height_range=(0.02, 0.2),
        step_width_range=(0.3, 0.3),
        num_steps_range=(6, 6),
        approach_range=(1.5, 1.5),
        landing_range=(1.0, 1.5),
        lane_width=4.0,
        run_out=0.5,
    )
    kinds = {
        "gaps": GapTrackCfg(),
        "hurdles": HurdleTrackCfg(),
        "steps": HighStepTrackCfg(),
        "mixed": ParkourTrackCfg(),
    }
    return TerrainGeneratorCfg(
        sub_terrains={**kinds, "stairs": stairs}, num_rows=10, num_cols=20, scale=scale, max_init_terrain_level=0
    )


def mixed_tracks(scale: float = 1.0) -> TerrainGeneratorCfg:
    """Ten rows of tracks with four obstacles each, drawn from gaps, steps and bars. This one is sized for a Pupper."""
    track = PUPPER_TRACK.replace(obstacles=["gap", "step", "bar"], num_obstacles=4, step_length_range=(0.45, 0.65))
    return TerrainGeneratorCfg(
        sub_terrains={"mixed": track}, num_rows=10, num_cols=40, scale=scale, max_init_terrain_level=0
    )
