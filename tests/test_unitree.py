"""The Go2, its export for Unitree's controller, and the replica of that controller."""

import json

import mujoco
import numpy as np
import pytest
import torch

from helpers import BLIND, cli, make, shared_file, task_setup
from shappy_lab.config.storage import parse_yaml, yaml_text
from shappy_lab.deploy.controllers import ExportRefused, Sensed
from shappy_lab.deploy.export import controller_files
from shappy_lab.envs.side import no_terms, side_cfg
from shappy_lab.errors import ShappyError
from shappy_lab.runs import TrainedPolicy
from shappy_robots import GO2_CFG
from shappy_robots.go2.replica import SETTINGS_FILE, UnitreeReplica

GO2 = "Go2-Stairs-Blind-v0"
MENAGERIE = "robots/makers/unitree_go2/scene.xml"
STAIRS = ["--rise", 0.17, "--tread", 0.28, "--protocol", "strict", "--trials", 10]


@pytest.fixture(scope="module")
def unusual():
    """Fresh weights, with gains that differ by joint, scales, clips and histories of several lengths."""
    setup = task_setup(GO2)
    setup.env.scene.robot.actuators["legs"].stiffness = {".*": 25.0, "FR_calf.*": 31.0}
    group = setup.env.observations["policy"]
    group.history_length = None
    group.base_ang_vel = group.base_ang_vel.replace(scale=0.2, clip=(-0.3, 0.3), history_length=3)
    group.last_action.history_length = 2
    setup.env.action_limit = 0.3
    setup.agent.actor.output_gain = 5.0
    policy = TrainedPolicy(setup)
    return policy, controller_files(policy)


def test_the_model_has_the_makers_masses_and_joints():
    ours = GO2_CFG.load_spec().compile()
    theirs = mujoco.MjModel.from_xml_path(str(shared_file(MENAGERIE)))
    np.testing.assert_allclose(ours.body_pos[2:], theirs.body_pos[2:])
    for name in ("body_mass", "body_ipos", "jnt_range", "jnt_axis"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-3)


def test_gains_are_in_the_sdks_order_and_the_rest_in_the_policys(unusual):
    settings = parse_yaml(unusual[1][SETTINGS_FILE], "")
    assert settings["joint_ids_map"] == [3, 4, 5, 0, 1, 2, 9, 10, 11, 6, 7, 8]
    assert settings["stiffness"] == [25, 25, 31] + [25] * 9 and settings["default_joint_pos"][:4] == [
        0.1,
        0.8,
        -1.5,
        -0.1,
    ]
    assert UnitreeReplica(unusual[1]).stiffness.tolist() == [25] * 5 + [31] + [25] * 6


def test_the_replica_gives_the_targets_that_training_does(unusual):
    policy, files = unusual
    cfg = side_cfg(policy.setup.env, 2, events=no_terms)
    cfg.observations["policy"].enable_corruption = False
    env, actor, replica = make(cfg), policy.as_function(), UnitreeReplica(files)
    replica.start(2)
    data = env.scene.robot.data
    for _ in range(12):
        command = env.command_manager.get_command("base_velocity")
        values = (data.root_ang_vel_b, data.projected_gravity_b, command, data.joint_pos, data.joint_vel)
        targets = replica.tick(np.arange(2), Sensed(*(value.double().numpy() for value in values)), 1.0)
        with torch.no_grad():
            env.step(actor(env.get_observations()))
        np.testing.assert_allclose(targets, env.action_manager.get_term("joint_pos").processed_actions, atol=1e-4)
    assert env.action_manager.action.abs().max() == pytest.approx(0.3), "the clip has come into play"


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda setup: setattr(setup.env.observations["policy"], "history_layout", "by_frame"), "oldest first"),
        (
            lambda setup: setattr(setup.env.observations["policy"].last_action, "history_fill", 0.0),
            "copies of the first",
        ),
        (lambda setup: setup.agent.obs_groups["actor"].append("estimates"), "estimates.base_lin_vel"),
    ],
)
def test_a_policy_that_the_controller_would_misread_is_refused(change, reason):
    change(setup := task_setup(GO2))
    with pytest.raises(ExportRefused, match=reason):
        controller_files(TrainedPolicy(setup))


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"stiffness": [25.0]}, "cannot read 'stiffness'"),
        ({"joint_ids_map": [0] * 12}, "each number"),
        ({"observations": {"height_scan": {}}}, "no observation 'height_scan'"),
        ({"observations": {"last_action": {}}}, r"must map obs \(1, 12\)"),
    ],
)
def test_files_that_the_controller_would_fail_on_are_refused(unusual, change, reason):
    files = unusual[1]
    with pytest.raises(ShappyError, match=reason):
        UnitreeReplica(files | {SETTINGS_FILE: yaml_text(parse_yaml(files[SETTINGS_FILE], "") | change).encode()})


def crossed(folder, *arguments):
    assert cli("evaluate", "--json", folder / "rows.json", *STAIRS, *arguments) == 0
    [row] = json.loads((folder / "rows.json").read_text())["results"]
    assert "plain MuJoCo" in row["simulator"]
    return row["crossed"]


def test_the_shipped_policy_climbs_a_houses_stairs_from_its_exported_folder(tmp_path, error):
    assert cli("export", "--checkpoint", f"pretrained:{GO2}", "--format", "unitree", "--out", tmp_path / "go2") == 0
    assert crossed(tmp_path, "--policy", tmp_path / "go2") >= 9
    assert "a Go2's joints" in error(
        "export", "--checkpoint", f"pretrained:{BLIND}", "--format", "unitree", "--out", tmp_path
    )


def test_it_also_climbs_as_menageries_model_with_that_files_damping(tmp_path):
    own = [f"env.scene.robot.mjcf={shared_file(MENAGERIE)}", "env.scene.robot.actuators.legs.passive_damping=None"]
    assert crossed(tmp_path, "--checkpoint", f"pretrained:{GO2}", *own) >= 9
