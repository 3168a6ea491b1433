"""The depth camera and the noisy height map."""

import itertools
import math

import mujoco
import numpy as np
import pytest
import torch

from helpers import flight, group, make, place, plain_cfg, plain_mujoco, run, wiggle
from shappy_lab import mdp
from shappy_lab.errors import ConfigError
from shappy_lab.managers import ImageGroupCfg, ObservationTermCfg, SceneEntityCfg
from shappy_lab.mdp.height_noise import corruption
from shappy_lab.rotations import quat_from_euler_xyz
from shappy_lab.scene import TerrainGeneratorCfg
from shappy_lab.sensors import DepthCameraCfg, RayCasterCfg, RingPatternCfg
from shappy_terrains import GapTrackCfg, RandomGridCfg, StairFlightCfg

QUIET = DepthCameraCfg(pos=(0.155, 0, 0.05), pitch=0.7, width=16, height=12, latency_range=(0, 0)).nominal()


def with_camera(num_envs=2, backend="mujoco", terrain=None, **settings):
    cfg = plain_cfg(num_envs, backend, terrain or flight(0.06))
    cfg.scene.camera, cfg.observations.depth = QUIET.replace(**settings), ImageGroupCfg()
    return make(cfg)


def rays(env, index):
    """Axial depth by plain MuJoCo's rays, from the camera's pose as the config describes it."""
    (model, data), camera = plain_mujoco(env, index), env.scene["camera"]
    torso, pitch, cfg = data.xmat[1].reshape(3, 3), float(camera.pitch[index]), camera.cfg
    ahead, left = torso @ [math.cos(pitch), 0, -math.sin(pitch)], torso[:, 1]
    eye, up = data.xpos[1] + torso @ camera.pos[index].numpy(), np.cross(ahead, left)
    pixel = 2 * math.tan(math.radians(camera.horizontal_fov[index]) / 2) / cfg.width
    depth = np.zeros((cfg.height, cfg.width))
    for row, column in np.ndindex(depth.shape):
        ray = ahead + pixel * (((cfg.width - 1) / 2 - column) * left + ((cfg.height - 1) / 2 - row) * up)
        depth[row, column] = mujoco.mj_ray(model, data, eye, ray, None, 1, 1, None)
    return np.where(depth < 0, cfg.clipping_range[1], depth).clip(*cfg.clipping_range)


def test_depth_matches_plain_rays_with_each_robots_own_tile_pose_and_lens(backend):
    kinds = {"stairs": StairFlightCfg(step_height_range=(0.06, 0.06)), "gaps": GapTrackCfg(approach=0.4)}
    field = TerrainGeneratorCfg(kinds, num_cols=2)
    env = with_camera(4, backend, field, pos_error=0.02, pitch_error=0.3, horizontal_fov_range=(60, 100))
    for _ in range(4):  # the third render is recorded, and the fourth replays it
        place(env, torch.rand(4, 3) * 0.1 + torch.tensor([0, 0, 0.17]), quat_from_euler_xyz(*0.4 * torch.rand(3, 4)))
        env.scene.tick(restart=True)
        for index, image in enumerate(env.scene["camera"].depth):
            assert (np.abs(image.numpy() - rays(env, index)) < 1e-3).mean() > 0.99
    assert len(set(env.scene["camera"].horizontal_fov.tolist())) == 4 and image.max() - image.min() > 0.3


def test_of_a_dense_tile_the_nearest_boxes_are_seen():
    field = TerrainGeneratorCfg({"boxes": RandomGridCfg()}, scale=0.3)
    env = with_camera(1, terrain=field, max_boxes=150, clipping_range=(0, 0.5))
    place(env, (0.4, 0.1, 0.25))
    env.scene.tick(restart=True)
    assert env.scene.terrain.most_boxes > 150
    assert (np.abs(env.scene["camera"].depth[0].numpy() - rays(env, 0)) < 1e-3).mean() > 0.99


def test_the_camera_sees_the_legs_and_a_miss_is_the_far_clip():
    down, sky = with_camera(pos=(0, 0, 0), pitch=1.57, horizontal_fov_range=(120, 120)), with_camera(pitch=-1.2)
    assert (np.abs(down.scene["camera"].depth[0].numpy() - rays(down, 0)) < 1e-3).mean() > 0.97
    assert down.scene["camera"].depth.min() < 0.1 and sky.scene["camera"].depth.min() == 2.0
    wall = with_camera(terrain=TerrainGeneratorCfg(), pos=(0, 0, 0.5 - 0.165), pitch=math.pi / 2)
    assert wall.get_observations()["depth"][0, 0, 0, 0] == pytest.approx(-0.25, abs=1e-3)


def test_frames_arrive_at_the_cameras_own_rate_late_and_stacked():
    late, prompt = with_camera(latency_range=(0.06, 0.06), num_frames=2), with_camera(update_period=0.02)
    start, seen = late.scene["camera"].captures, []
    for step in range(15):
        seen.append([env.step(wiggle(env, step))[0]["depth"] for env in (late, prompt)])
    assert late.scene["camera"].captures - start == 3
    assert [not torch.equal(a[0], b[0]) for a, b in itertools.pairwise(seen)].count(True) == 3
    torch.testing.assert_close(seen[14][0], torch.cat([seen[11][1], seen[6][1]], dim=1))
    assert not torch.equal(seen[11][1], seen[14][1])


def test_a_new_episode_sees_nothing_of_the_last_one():
    env = with_camera(latency_range=(0.1, 0.1), num_frames=2)
    run(env, 12)
    images = env.reset(torch.tensor([True, False]))[0]["depth"]
    assert (images[0] == 0.5).all() and (images[1] < 0.5).any()
    images = run(env, 3)[0]["depth"]
    assert (images[0, 0] < 0.5).any() and (images[0, 1] == 0.5).all()


def test_noise_and_dropped_pixels_have_their_configured_sizes():
    settings = {"terrain": TerrainGeneratorCfg(), "pitch": 1.3, "width": 64, "height": 64}
    clean = with_camera(**settings).scene["camera"].depth
    noisy = with_camera(**settings, noise_std=0.01, dropout_probability=0.1).scene["camera"].depth
    assert (noisy == 2).float().mean() == pytest.approx(0.1, abs=0.015)
    assert (noisy - clean)[noisy < 2].std() == pytest.approx(0.01, rel=0.06)


@pytest.mark.parametrize(
    "settings",
    [
        {"update_period": 0.03},
        {"pitch": 45.0},
        {"latency_range": (100, 100)},
        {"body_name": "leg_.*"},
        {"width": 10**5},
    ],
    ids=str,
)
def test_a_nonsense_camera_is_refused_by_its_field(settings):
    with pytest.raises(ConfigError, match=rf"env\.scene\.camera.*{next(iter(settings))}"):
        with_camera(**settings)


def test_each_part_of_the_height_noise_has_its_own_scope():
    torch.manual_seed(0)
    episode = torch.randn(2000, 4, 3)

    def errors(*chosen):
        return corruption(0.1 * torch.eye(7)[list(chosen)].sum(dim=0).expand(2000, 7), episode, 5)

    assert not errors().any() and not errors(4).any()
    assert errors(0).std(dim=2).mean(dim=(0, 1)).tolist() == pytest.approx([0.094, 0.094, 0], abs=0.003)
    assert errors(1).std(dim=(0, 1, 2)).tolist() == pytest.approx([0, 0, 0.1], abs=0.003)
    for shared, axis in ((2, 0), (3, 2), (6, 1)):
        assert errors(shared).std(dim=2).max() < 1e-6 and errors(shared)[..., axis].std(dim=1).mean() > 0.08
    assert torch.equal(errors(6), errors(6)) and not torch.equal(errors(2), errors(2))
    assert (errors(4, 5)[..., 2] != 0).float().mean() == pytest.approx(0.1, abs=0.01)


def test_the_noisy_scan_is_scaled_to_the_robot_and_changes_regime_halfway():
    cfg, scan = plain_cfg(400), {"sensor_cfg": SceneEntityCfg("rings"), "offset": 0.0}
    cfg.scene.rings = RayCasterCfg(RingPatternCfg([0.05]), "foot_.*")
    terms = {
        "clean": ObservationTermCfg(mdp.height_scan, scan),
        "none": ObservationTermCfg(mdp.noisy_height_scan, scan | {"scale": 0.0}),
        "noisy": ObservationTermCfg(mdp.noisy_height_scan, scan | {"ramp_steps": 1}),
    }
    cfg.observations = {name: group(scan=term) for name, term in terms.items()}
    env = make(cfg)
    seen, regimes = run(env, 1)[0], env.observation_manager.terms["noisy/scan"].func.regimes
    assert torch.equal(seen["none"], seen["clean"])
    assert (regimes.flatten().bincount() / 800).tolist() == pytest.approx([0.6, 0.3, 0.1], abs=0.05)
    for half in range(2):
        error = seen["noisy"] - seen["clean"]
        nominal, noisy = (error[regimes[:, half] == regime].std() for regime in (0, 2))
        assert nominal == pytest.approx(0.0573 * 0.41 / 1.6, rel=0.12) and noisy > 5 * nominal
        env.episode_length_buf += env.max_episode_length // 2
        seen = run(env, 1)[0]
