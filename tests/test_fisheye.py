"""The colour camera, the labels that footprints give, and teaching from a recording."""

import math

import numpy as np
import pytest
import torch

from helpers import BLIND, cli, collect, flight, make, place, plain_cfg, ray_heights, task_setup, trainer_of
from shappy_lab import mdp
from shappy_lab.errors import ConfigError, ShappyError
from shappy_lab.managers import ImageGroupCfg
from shappy_lab.rl.methods.footprints import Legs, Senses, ground_ahead
from shappy_lab.rl.methods.look_ahead import LookAheadCfg, to_bytes
from shappy_lab.rl.networks.models import Policy
from shappy_lab.rl.signature import require_fit, signature
from shappy_lab.rotations import quat_apply, quat_from_euler_xyz
from shappy_lab.runs import TrainedPolicy
from shappy_lab.sensors import FisheyeCameraCfg
from shappy_lab.training.recordings import fit_camera, labelled_images
from shappy_tasks.shappy.fisheye import NOSE_FISHEYE

FISHEYE = "Shappy-Stairs-Fisheye-v0"
DISTANCES = [0.1, 0.15, 0.2, 0.25, 0.3]
SPEEDS = torch.linspace(0.4, 0.5, 16)


def with_camera(camera, num_envs, terrain=None):
    cfg = plain_cfg(num_envs, terrain=terrain)
    cfg.scene.camera, cfg.observations.colour = camera, ImageGroupCfg()
    return cfg


def test_the_horizon_lies_where_an_equidistant_lens_puts_it_and_each_episode_has_its_colours():
    camera = FisheyeCameraCfg(pos=(0.2, 0, 0), pitch=0.6, width=24, height=24, latency_range=(0, 0)).nominal()
    env = make(with_camera(camera, 3))
    place(env, (0, 0, 0.3))
    env.scene.tick(restart=True)
    images = env.scene["camera"].images()
    is_sky = (images[..., 12] == images[:, :, :1, 12]).all(dim=1)
    assert is_sky.sum(dim=1).tolist() == [round(12 - 24 * math.degrees(0.6) / 160)] * 3
    assert torch.pdist(images[:, :, 12, 12]).min() > 0.02


@pytest.fixture(scope="module")
def walk():
    """The shipped policy on a flight of 4 cm, at several speeds: what its senses gave, its poses and its images."""
    policy = TrainedPolicy.load(f"pretrained:{BLIND}")
    cfg = with_camera(NOSE_FISHEYE.nominal(), len(SPEEDS), flight(0.04))
    cfg.observations.policy, cfg.actions = policy.setup.env.observations.policy, policy.setup.env.actions
    cfg.terminations = None
    env, act, rows = make(cfg), Policy(policy.actor), []
    robot, ahead = env.scene.robot, torch.tensor(DISTANCES)[:, None] * torch.eye(3)[0]
    for _ in range(260):
        env.command_manager.drive(torch.stack([SPEEDS, 0 * SPEEDS, -2 * robot.data.heading_w], dim=1))
        env.step(act(env.get_observations()))
        senses = [mdp.joint_pos(env), mdp.joint_effort(env), mdp.projected_gravity(env), mdp.base_ang_vel(env)]
        rows.append([*map(torch.clone, senses), env.sim.qpos[:, :7].float(), to_bytes(env.scene["camera"].images())])
    *senses, poses, images = map(torch.stack, zip(*rows, strict=True))
    return env, Senses(*senses), poses, images[:, 0], ahead


def test_the_legs_kinematics_are_mujocos(walk):
    env, senses = walk[:2]
    feet, _ = Legs(env.scene.robot.layout, env.sim.model)(senses.joint_pos[-1], senses.joint_effort[-1])
    pose = env.sim.qpos[0, :7].float()
    env.sim.refresh()
    env.scene.update()
    torch.testing.assert_close(
        pose[:3] + quat_apply(pose[3:].expand(4, 4), feet[0]), env.scene.robot.data.foot_pos_w[0], atol=1e-4, rtol=0
    )


@pytest.mark.parametrize("level", [False, True])
def test_footprints_find_the_stairs_without_the_simulators_heights(walk, level):
    env, senses, poses, _, ahead = walk
    layout, steps = env.scene.robot.layout, torch.arange(20, 220, 4)
    legs = Legs(layout, env.sim.model)
    heights, known = ground_ahead(legs, senses, torch.zeros(260, len(SPEEDS)), env.step_dt, steps, DISTANCES, 40, level)
    found = ahead + (heights - layout.standing_height)[..., None] * torch.eye(3)[2]
    poses = poses[steps, :, None].expand(-1, -1, len(DISTANCES), -1)
    forward = quat_apply(poses[..., 3:], torch.eye(3)[0].expand_as(found))
    yaw = torch.atan2(forward[..., 1], forward[..., 0])
    frames = quat_from_euler_xyz(0 * yaw, 0 * yaw, yaw) if level else poses[..., 3:]
    found = (poses[..., :3] + quat_apply(frames, found))[known]
    truth = torch.tensor(ray_heights(env, 0, found))
    errors = (found[:, 2] - truth).abs()
    assert known.float().mean() > 0.4 and truth.max() > 0.11
    assert errors.median() < 0.015 and errors.mean() < 0.02, (errors.median(), errors.mean())  # the rise is 0.04


@pytest.fixture(scope="module")
def trainer():
    return trainer_of(task_setup(FISHEYE, 10))


@pytest.mark.parametrize(
    ("progress", "robots", "films"), [(0.0, 10, False), (0.25, 10, True), (0.4, 5, True), (0.5, 0, True)]
)
def test_the_camera_starts_and_then_the_estimates_take_over_robot_by_robot(trainer, progress, robots, films):
    env, part = trainer.env, trainer.algorithm.encoder_part
    part.start_rollout(progress)
    env.scene.tick(restart=True)
    seen = {**env.get_observations(), "colour": env.scene["camera"].images()}
    fed = part.substitute({"look_ahead": torch.full((10, 6), 99.0)}, seen | part.annotate(seen))["look_ahead"]
    assert (fed != 99).all(dim=1).sum() == robots and (fed == 99).all(dim=1).sum() == 10 - robots
    assert bool((seen["colour"] < 0.5).any()) == films


def test_the_truth_stands_in_at_the_places_and_in_the_units_of_the_labels():
    setup = task_setup(FISHEYE, 6)
    setup.env.scene.terrain, setup.env.curriculum = flight(0.04), None
    trainer = trainer_of(setup)
    env, part, cfg = trainer.env, trainer.algorithm.encoder_part, setup.agent.actor.encoder
    part.start_rollout(0.0)
    ahead = torch.tensor(cfg.distances())[:, None] * torch.eye(3)[0]
    line = torch.arange(0.003, 2, 0.01)[:, None] * torch.eye(3)[0]
    before_riser = line[np.argmax(np.array(ray_heights(env, 0, line)) > 0.02)] - 0.17 * torch.eye(3)[0]
    place(env, (before_riser[0], 0, env.scene.robot.layout.standing_height))
    seen = {"ahead": mdp.height_scan(env, **env.observation_manager.terms["ahead/heights"].params)}
    fed = part.substitute({"look_ahead": torch.zeros(6, 6)}, {**seen, **part.annotate(seen)})["look_ahead"]
    expected = torch.tensor(ray_heights(env, 0, before_riser + ahead)).float()
    assert expected[0] < 0.01 and expected[-1] > 0.07
    torch.testing.assert_close(cfg.height_unit * fed[0], expected, atol=1e-3, rtol=0)


def test_the_true_heights_never_teach_the_convnet(trainer):
    ppo = collect(trainer)
    before = [parameter.clone() for parameter in ppo.actor.encoder.parameters()]
    ppo.update()
    torch.testing.assert_close(list(ppo.actor.encoder.parameters()), before, atol=0, rtol=0)


@pytest.mark.parametrize(
    ("settings", "words"),
    [({"labels_from": 0.5}, "before labels_from"), ({"weaning": (0.2, 0.4)}, "level=True")],
)
def test_a_schedule_that_leaves_the_policy_without_its_heights_is_refused(settings, words):
    with pytest.raises(ConfigError, match=words):
        LookAheadCfg(**settings).check()


def test_a_checkpoint_from_before_a_setting_existed_fits_its_default_and_no_other_value(trainer):
    def checkpoint():
        saved = signature(trainer.env, agent)
        del saved["policy"]["agent"]["actor"]["encoder"]["reads_edges"]
        return {"infos": {"signature": saved}}

    agent = task_setup(FISHEYE).agent
    with pytest.raises(ConfigError, match="reads_edges was False and is now True"):
        require_fit(checkpoint(), trainer.env, agent, "policy", "training")
    agent.actor.encoder.reads_edges = False
    require_fit(checkpoint(), trainer.env, agent, "policy", "training")


@pytest.fixture(scope="module")
def sighted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fisheye") / "run"
    options = ["--num_envs", 6, "--max_iterations", 11, "agent.evaluation=None"]
    assert cli("train", "--task", FISHEYE, "--log_dir", folder, "--device", "cpu", *options) == 0
    assert cli("train", "--resume", folder, "--max_iterations", 1) == 0
    return TrainedPolicy.load(folder)


def recording(walk, path, **changes):
    """At twice the camera's resolution, and with the joints in reverse."""
    env, senses, _, images, _ = walk
    data = {name: values[:, 0].numpy() for name, values in senses._asdict().items()}
    data |= {name: data[name][:, ::-1] for name in ("joint_pos", "joint_effort")}
    data["images"] = images[::3].permute(0, 2, 3, 1).numpy().repeat(2, axis=1).repeat(2, axis=2)
    data |= {"image_steps": np.arange(0, 260, 3), "period": 0.02, "joint_names": env.scene.robot.joint_names[::-1]}
    np.savez(path, **data | changes)
    return path


def test_a_recording_teaches_the_look_ahead_network_and_nothing_else(walk, sighted, tmp_path):
    path = recording(walk, tmp_path / "walk.npz")
    samples = labelled_images(path, sighted)
    before = sighted.actor.encoder.loss(*samples).item()
    fit_camera(TrainedPolicy.load(sighted.path), [path], tmp_path / "out", steps=80)
    taught = TrainedPolicy.load(tmp_path / "out").actor
    assert taught.encoder.loss(*samples).item() < 0.6 * before
    torch.testing.assert_close(taught.mlp.state_dict(), sighted.actor.mlp.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"period": 20}, "seconds between steps"),
        ({"joint_names": ["a"]}, "joint_names"),
        ({"joint_pos": np.full((260, 12), 45.0)}, "radians"),
        ({"projected_gravity": np.tile([0, 0, 9.8], (260, 1))}, "point down"),
        ({"images": np.zeros((87, 24, 48, 3), np.uint8)}, "proportions"),
        ({"joint_effort": np.zeros((260, 12))}, "must walk"),
    ],
)
def test_a_recording_that_would_teach_nonsense_is_refused(walk, sighted, tmp_path, changes, words):
    with pytest.raises(ShappyError, match=words):
        labelled_images(recording(walk, tmp_path / "walk.npz", **changes), sighted)
