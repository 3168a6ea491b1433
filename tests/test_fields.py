"""Every kind of terrain, the published fields, and users' own tiles."""

import imageio.v2 as imageio
import numpy as np
import pytest
import torch
import trimesh

import shappy_terrains as terrains
from helpers import ball_cfg, cli, make, place, plain_cfg, ray_heights, run
from shappy_lab.config import validate
from shappy_lab.errors import ConfigError
from shappy_lab.scene import TerrainGeneratorCfg
from shappy_lab.scene.heights import tile_heights

KINDS = {
    "slope": terrains.SlopeCfg(),
    "hollow": terrains.SlopeCfg(inverted=True, noise_range=(0.02, 0.02)),
    "rough": terrains.RoughCfg(),
    "obstacles": terrains.DiscreteBoxesCfg(),
    "grid": terrains.RandomGridCfg(),
    "stones": terrains.SteppingStonesCfg(),
    "gap": terrains.GapCfg(),
    "pit": terrains.PitCfg(),
    "parkour": terrains.ParkourTrackCfg(),
    "stairs": terrains.legged_gym_grid().sub_terrains["stairs_up"].replace(proportion=1.0),
}


def tile_of(kind, difficulty=1.0):
    validate(kind, "kind")
    return kind.build(difficulty, np.random.default_rng(0))


def profile(tile, end, y=0.001):
    x = torch.arange(0.00025, end, 0.0005)
    return x.numpy(), tile_heights(tile, torch.stack([x, 0 * x + y], dim=1)).numpy()


def jumps(tile, end):
    """The places and sizes of the vertical faces along the x axis."""
    x, z = profile(tile, end)
    faces = np.abs(np.diff(z)) > 0.002
    return x[1:][faces], np.diff(z)[faces]


def test_the_indexed_query_equals_brute_force_and_mujoco_on_every_kind():
    field = TerrainGeneratorCfg(KINDS, num_rows=2, num_cols=len(KINDS), max_init_terrain_level=None, scale=0.41)
    env = make(plain_cfg(3 * len(KINDS), terrain=field))
    terrain, points = env.scene.terrain, (torch.rand(env.num_envs, 2000, 2) - 0.5) * torch.tensor([12.0, 4.0])
    points[:, :1000] /= torch.tensor([3.0, 1.0])
    heights = terrain.height_at(points)
    for index, tile in enumerate(terrain.tile_ids):
        np.testing.assert_allclose(heights[index], tile_heights(terrain.tiles[tile], points[index]), atol=1e-5)
        if index % 3 == 0:
            np.testing.assert_allclose(heights[index, :40], ray_heights(env, index, points[index, :40]), atol=1e-3)


def test_a_ball_meets_the_queried_surface_of_every_kind_as_its_slots_are_refilled(backend, tmp_path):
    field = TerrainGeneratorCfg(KINDS, num_rows=2, num_cols=len(KINDS))
    cfg = ball_cfg(tmp_path, 2 * len(KINDS), backend, field)
    env = make(cfg)
    env.scene.terrain.terrain_levels.fill_(1)
    env.reset()
    assert env.scene.terrain.num_slots < 30 < 1000 < max(len(tile.boxes) for tile in env.scene.terrain.tiles)
    ring, checked = torch.tensor([[0.0, 0], [0.03, 0], [-0.03, 0], [0, 0.03], [0, -0.03]]), torch.zeros(env.num_envs)
    for _ in range(8):
        spots = (torch.rand(env.num_envs, 3) - 0.5) * 7
        around = env.scene.terrain.height_at(spots[:, None, :2] + ring)
        smooth = (around - around[:, :1]).abs().amax(dim=1) < 0.011
        spots[:, 2] = around[:, 0] + 0.022
        env.sim.qvel.zero_()
        place(env, spots)
        run(env, 4)  # long enough to fall 3 cm through a missing box, and too short to roll away
        position = env.sim.qpos[:, :3].float()
        gaps = position[:, 2] - 0.02 - env.scene.terrain.height_at(position[:, None])[:, 0]
        resting_on_a_neighbour = around.amax(dim=1) - around[:, 0]
        assert gaps[smooth].min() > -0.003 and (gaps - resting_on_a_neighbour)[smooth].max() < 0.003
        checked += smooth
    assert checked.min() > 0


def test_legged_gyms_grid_has_its_columns_risers_and_slopes():
    field = terrains.legged_gym_grid()
    counts = np.bincount(field.column_kinds()).tolist()
    assert [counts[0] + counts[1], *counts[2:]] == [2, 2, 7, 5, 4]
    rng = np.random.default_rng(0)
    places, sizes = jumps(field.build_tile(field.sub_terrains["stairs_up"], 5, rng), 4.0)
    np.testing.assert_allclose(sizes, [0.14] * 9, atol=1e-3)
    np.testing.assert_allclose(np.diff(places), [0.31] * 8, atol=1e-3)
    for name, sign in (("slope_down", 1), ("slope_up", -1)):
        x, z = profile(field.build_tile(field.sub_terrains[name], 5, rng), 4.5, y=0.2)
        assert z[0] == pytest.approx(sign * 0.3125, abs=1e-4) and z[-1] == 0
        assert np.interp(3.0, x, z) == pytest.approx(sign * 0.8 * (1 - 3 / 4) * (1 - 0.2 / 4), abs=1e-3)


def test_isaac_labs_mix_draws_each_difficulty_within_its_row_and_scales():
    field = terrains.isaac_lab_mix()
    field.sub_terrains = {"stairs": field.sub_terrains["stairs_up"]}
    rises = [tile.rise for tile in field.generate(0)[60:80]]
    assert 0.104 <= min(rises) < 0.11 < 0.116 < max(rises) < 0.122
    large, small = field.generate(0)[60], field.replace(scale=0.5).generate(0)[60]
    np.testing.assert_allclose(jumps(small, 2.0), np.divide(jumps(large, 4.0), 2), atol=1e-3)
    assert (small.finish, small.tread) == (2.0, 0.15)


def test_gaps_pits_stones_and_boxes_have_their_configured_sizes():
    places, sizes = jumps(tile_of(terrains.GapCfg(), 0.4), 4.0)
    np.testing.assert_allclose([places, sizes], [[1.5, 1.9], [-5, 5]], atol=1e-3)
    np.testing.assert_allclose(jumps(tile_of(terrains.PitCfg(), 0.3), 4.0), [[2.0], [0.3]], atol=1e-3)
    stone = tile_of(terrains.SteppingStonesCfg()).boxes[1]
    assert stone.half_size[:2] == pytest.approx((0.1125, 0.1125))
    tops = {round(box.center[2] + box.half_size[2], 6) for box in tile_of(terrains.DiscreteBoxesCfg(), 0.5).boxes}
    assert tops == {-0.15, -0.075, 0, 0.075, 0.15}
    for difficulty, amplitude in ((0.0, 0.01), (1.0, 0.05)):
        assert (
            0.5 * amplitude < np.abs(profile(tile_of(terrains.RoughCfg(), difficulty), 4.0)[1]).max() < 1.5 * amplitude
        )


def test_the_hardest_parkour_row_has_its_gaps_hurdles_and_steps():
    gaps, hurdles, steps = (
        tile_of(kind()) for kind in (terrains.GapTrackCfg, terrains.HurdleTrackCfg, terrains.HighStepTrackCfg)
    )
    np.testing.assert_allclose(np.diff(jumps(gaps, gaps.finish)[0])[::2], [0.8] * 6, atol=1e-3)
    np.testing.assert_allclose(jumps(steps, steps.finish)[1], [0.45] * 3 + [-0.45] * 3, atol=1e-3)
    places, sizes = jumps(hurdles, hurdles.finish)
    np.testing.assert_allclose(np.diff(places)[::2], [0.4] * 6, atol=1e-3)
    assert ((sizes[::2] >= 0.2) & (sizes[::2] <= 0.4)).all()
    for tile in (gaps, hurdles, steps, tile_of(terrains.ParkourTrackCfg())):
        assert len(tile.waypoints) == 7 and (tile_heights(tile, torch.tensor(tile.waypoints)) >= 0).all()


@pytest.mark.parametrize("name", ["hollow", "rough", "grid"])
def test_no_ray_slips_through_the_seam_between_two_cells(name):
    tile = tile_of(KINDS[name])
    assert profile(tile, 4.5, y=0.0)[1].min() > tile.floor


def test_holes_are_left_out_of_the_ground_height():
    env = make(plain_cfg(1, terrain=TerrainGeneratorCfg({"gap": terrains.GapCfg(gap_width_range=(0.1, 0.1))})))
    place(env, (1.52, 0.0, 0.165))
    assert env.scene.ground.height == 0 and env.scene.ground.uneven


def ramp_and_step(x, y, difficulty, rng):
    return difficulty * (0.3 * np.clip(-x - 0.2, 0, None) + 0.1 * (x > 0.5) + 0.2 * np.clip(y - 0.5, 0, None))


def test_a_function_an_array_and_a_mesh_give_vertical_risers_and_smooth_ramps(tmp_path):
    x, y = np.meshgrid(*[np.arange(-0.95, 1, 0.1)] * 2, indexing="ij")
    np.save(tmp_path / "heights.npy", ramp_and_step(x, y, 1, None))
    ground, step = (trimesh.creation.box(bounds=b) for b in ([[-1, -1, -0.1], [1, 1, 0]], [[0.5, -1, 0], [1, 1, 0.1]]))
    (ground + step).apply_scale(1000).export(tmp_path / "step.stl")
    kinds = [
        terrains.FunctionTerrainCfg(func=ramp_and_step, size=(2.0, 2.0)),
        terrains.HeightArrayCfg(heights=str(tmp_path / "heights.npy")),
        terrains.HeightArrayCfg(heights=ramp_and_step(x, y, 1, None)),
        terrains.MeshTerrainCfg(file=tmp_path / "step.stl", unit=0.001),
    ]
    for kind in kinds:
        np.testing.assert_allclose(jumps(tile_of(kind), 0.99), [[0.5], [0.1]], atol=1e-3)
    points = (torch.rand(200, 2) * torch.tensor([-0.55, 0.25]) + torch.tensor([-0.32, 0.62])).double()
    np.testing.assert_allclose(
        tile_heights(tile_of(kinds[0]), points), ramp_and_step(*points.numpy().T, 1, None), atol=1e-4
    )
    assert len(tile_of(kinds[3]).boxes) == 2, "level cells must merge"
    env = make(plain_cfg(4, terrain=TerrainGeneratorCfg(dict(zip("abcd", kinds, strict=True)), num_cols=4, num_rows=2)))
    assert not run(env, 10)[2].any()
    with pytest.raises(ConfigError, match="set unit"):
        tile_of(kinds[3].replace(unit=None))


@pytest.mark.parametrize(
    ("kind", "field"),
    [
        (terrains.PyramidStairsCfg(step_width_range=(-0.3, 0.3)), "step_width_range"),
        (terrains.PyramidStairsCfg(step_width_range=(0.5, 0.5), size=3.0), "num_steps_range .* does not fit"),
        (terrains.PyramidStairsCfg(step_width_range=(30, 30)), "step_width_range .* metres"),
        (terrains.GapCfg(gap_width_range=(0, 30)), "gap_width_range .* metres"),
        (terrains.GapCfg(gap_width_range=(0, 3)), "gap_width_range .* do not fit"),
        (terrains.RoughCfg(noise_range=(1, 5)), "noise_range .* metres"),
        (terrains.RoughCfg(size=800), "size .* metres"),
        (terrains.RoughCfg(cell_size=0.001), "cell_size"),
        (terrains.RoughCfg(cell_size=0.03), "make its cell_size larger"),
        (terrains.SlopeCfg(slope_range=(0, 20)), "slope_range"),
        (terrains.PitCfg(platform_width=9), "platform_width"),
        (terrains.HurdleTrackCfg(hurdle_highest_range=(15, 40)), "hurdle_highest_range .* metres"),
        (terrains.HeightArrayCfg(heights=[[0, 1], [float("nan"), 0]]), "heights must be a finite grid"),
        (terrains.HeightArrayCfg(heights="missing.npy"), "cannot read heights"),
        (terrains.MeshTerrainCfg(file="missing.stl"), "does not exist"),
    ],
)
def test_nonsense_geometry_is_refused_by_its_field(kind, field):
    with pytest.raises(ConfigError, match=field):
        make(plain_cfg(terrain=TerrainGeneratorCfg({"odd": kind})))


def test_draw_terrain_writes_a_picture(tmp_path):
    assert cli("draw_terrain", "--task", "Shappy-Stairs-Goal-v0", "--out", tmp_path / "field.png") == 0
    picture = imageio.imread(tmp_path / "field.png")
    assert picture.shape[1] > 1000 and len(np.unique(picture.reshape(-1, 4), axis=0)) > 50
