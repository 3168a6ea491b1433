import gc
import math
import resource

import mujoco
import numpy as np
import pytest
import torch

from helpers import ball_cfg, flight, make, place, plain_cfg, ray_heights, run, task_setup
from shappy_lab.config import configclass
from shappy_lab.envs import list_tasks
from shappy_lab.scene import Box, SubTerrainCfg, TerrainGeneratorCfg, Tile
from shappy_lab.sensors import GridPatternCfg, RayCasterCfg, RingPatternCfg
from shappy_terrains import FlatTerrainCfg, InvertedPyramidStairsCfg, PyramidStairsCfg, StairFlightCfg

STAIRS = {"flight": StairFlightCfg, "pyramid": PyramidStairsCfg, "pit": InvertedPyramidStairsCfg}


@configclass
class RubbleCfg(SubTerrainCfg):
    """Tilted boxes, a wall taller than the robot, and a sunken floor."""

    def build(self, difficulty, rng):
        turns = rng.normal(size=(6, 4))
        turns /= np.linalg.norm(turns, axis=1, keepdims=True)
        boxes = [Box(tuple(rng.uniform(-0.3, 0.3, 3)), tuple(rng.uniform(0.03, 0.15, 3)), tuple(q)) for q in turns]
        return Tile([*boxes, Box.spanning((0.25, 0.33), (-1, 1), (-1, 2))], floor=-0.1)


def mixed_field(**settings):
    kinds = {name: kind(step_height_range=(0.02, 0.08)) for name, kind in STAIRS.items()} | {"flat": FlatTerrainCfg()}
    return TerrainGeneratorCfg(sub_terrains=kinds, num_rows=3, num_cols=4, **settings)


def test_a_foot_sized_ball_rests_at_the_queried_height_on_every_kind_of_a_mixed_field(backend, tmp_path):
    env = make(ball_cfg(tmp_path, 24, backend, mixed_field()))
    for _ in range(2):  # the second round runs on slots that have been rewritten
        env.scene.terrain.terrain_levels.random_(3)
        env.reset()
        spots = torch.zeros(24, 3)
        spots[:, 0] = 0.36 + 0.08 * (torch.arange(24) % 6)
        heights = env.scene.terrain.height_at(spots[:, None])[:, 0]
        spots[:, 2] = heights + 0.03
        place(env, spots)
        run(env, 25)
        np.testing.assert_allclose(env.sim.qpos[:, 2] - 0.02, heights, atol=3e-3)
        np.testing.assert_allclose([ray_heights(env, i, spots[i : i + 1])[0] for i in range(24)], heights, atol=1e-4)
    assert env.scene.terrain.terrain_types.unique().tolist() == [0, 1, 2, 3] and heights.max() > 0.15


@pytest.mark.parametrize("kind", STAIRS.values())
@pytest.mark.parametrize("tread", [0.08, 0.25])
def test_measured_rise_and_tread_match_the_config_at_each_difficulty(kind, tread):
    stairs = kind(step_height_range=(0.02, 0.10), step_width_range=(tread, tread))
    env = make(plain_cfg(3, terrain=TerrainGeneratorCfg(sub_terrains={"stairs": stairs}, num_rows=3)))
    env.scene.terrain.terrain_levels.copy_(torch.arange(3))
    env.reset()
    x = torch.arange(0.0001, 0.4 + 4.5 * tread, 0.0002)
    profiles = env.scene.terrain.height_at(torch.stack([x, 0 * x], dim=1).expand(3, -1, -1))
    for profile, rise in zip(profiles, (0.02, 0.06, 0.10), strict=True):
        risers = profile.diff().abs() > 1e-4
        np.testing.assert_allclose(profile.diff()[risers].abs(), [rise] * 5, atol=1e-3)
        np.testing.assert_allclose(x[1:][risers].diff(), [tread] * 4, atol=1e-3)
    np.testing.assert_allclose(env.scene.env_origins[:, 2], profiles[:, 0], atol=1e-6)
    np.testing.assert_allclose(env.scene.robot.data.foot_pos_w[..., 2] - profiles[:, :1], 0.0236, atol=1e-3)


def test_scans_equal_mj_ray_for_pitched_robots_among_tilted_boxes_and_a_tall_wall():
    cfg = plain_cfg(6, terrain=TerrainGeneratorCfg(sub_terrains={"rubble": RubbleCfg()}, num_cols=6))
    cfg.scene.grid = RayCasterCfg(GridPatternCfg(resolution=0.05, size=(0.9, 0.6)))
    cfg.scene.rings = RayCasterCfg(RingPatternCfg(radii=[0.03, 0.1]), body_names="foot_.*")
    env = make(cfg)
    yaw, pitch = 0.7, 0.6
    quat = np.zeros(4)
    mujoco.mju_euler2Quat(quat, np.array([yaw, pitch, 0.2]), "zyx")
    place(env, (0.01, 0.02, 0.3), quat)
    for name in ("grid", "rings"):
        hits = env.scene[name].data.ray_hits_w
        for index in range(6):
            np.testing.assert_allclose(hits[index, :, 2], ray_heights(env, index, hits[index]), atol=2e-4)
    grid, rings = env.scene["grid"].data.ray_hits_w, env.scene["rings"].data.ray_hits_w
    assert grid[..., 2].max() == pytest.approx(2.0)
    np.testing.assert_allclose(grid[0, 1, :2] - grid[0, 0, :2], [0.05 * math.cos(yaw), 0.05 * math.sin(yaw)], atol=1e-6)
    np.testing.assert_allclose(rings[:, ::17, :2], env.scene.robot.data.foot_pos_w[..., :2], atol=1e-6)

    env.sim.qpos[:, 7:] += 0.5
    place(env, (0.01, 0.02, 0.3), quat)
    assert torch.equal(env.scene["grid"].data.ray_hits_w, grid), "the legs must not show in a scan"
    place(env, (500.0, -500.0, 0.3))
    np.testing.assert_allclose(env.scene["grid"].data.ray_hits_w[..., 2], -0.1)


def test_a_pass_needs_every_foot_past_the_finish_and_inside_the_lane():
    env = make(plain_cfg(4, terrain=flight(0.04)))
    finish = 0.4 + 8 * 0.08 + 0.4 + 0.15
    place(env, [(finish + 0.1, 0, 0.165), (finish + 0.05, 0, 0.165), (finish + 0.1, 0.32, 0.165), (0.1, -0.32, 0.165)])
    _, _, terminated, time_outs, _ = run(env, 1)
    assert time_outs.tolist() == [True, False, False, False] and terminated.tolist() == [False, False, True, True]


def test_environments_are_shared_out_by_proportion_and_meet_only_their_own_kind():
    field = mixed_field()
    field.num_cols, field.sub_terrains["flat"].proportion = 12, 3.0
    terrain = make(plain_cfg(60, terrain=field)).scene.terrain
    assert terrain.terrain_types.bincount().tolist() == [10, 10, 10, 30]
    assert [field.column_kinds()[tile % 12] for tile in terrain.tile_ids] == terrain.terrain_types.tolist()


@pytest.mark.parametrize("task", [task.id for task in list_tasks()])
def test_a_world_holds_few_geoms_however_large_the_field(task):
    cfg = task_setup(task).env
    small = make(cfg).sim.model.ngeom
    cfg.scene.terrain.num_cols *= 2
    large = make(cfg).sim.model.ngeom
    assert large <= 80 and abs(large - small) <= 2, "only the densest spot of any tile may matter"


def test_memory_is_flat_over_a_thousand_steps():
    def tensors():
        gc.collect()
        return sum(type(item) is torch.Tensor for item in gc.get_objects())

    env = make(task_setup(num_envs=8).env)
    run(env, 20)
    count, peak = tensors(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    run(env, 1000)
    assert tensors() <= count and resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < 1.02 * peak
