import json

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

from helpers import cli, group, plain_cfg, task_setup, wiggle
from shappy_lab import mdp
from shappy_lab.config import apply_override
from shappy_lab.deploy import export
from shappy_lab.deploy.controllers import ExportRefused
from shappy_lab.errors import ShappyError
from shappy_lab.managers import ObservationTermCfg, SceneEntityCfg
from shappy_lab.rl.networks.layers import update_normalizer
from shappy_lab.rl.networks.models import Policy
from shappy_lab.runs.policy import TrainedPolicy
from shappy_lab.scene import ActuatorCfg


def policy_with(*overrides, task="Shappy-Stairs-Blind-v0", env=None):
    """Random weights of full size, behind a normaliser that is far from the identity."""
    setup = task_setup(task)
    setup.env = env or setup.env
    setup.agent.actor.hidden_dims, setup.agent.actor.output_gain, setup.agent.actor.rnn_hidden_dim = [32, 16], 1.0, 8
    for override in overrides:
        apply_override({"env": setup.env, "agent": setup.agent}, override)
    if setup.agent.actor.rnn_type:
        setup.agent.algorithm.symmetry = None
    policy = TrainedPolicy(setup)
    width = policy.actor.obs_dim
    torch.manual_seed(0)
    update_normalizer(
        policy.actor.train().obs_normalizer, torch.randn(200, width) * (0.2 + torch.rand(width)) + torch.randn(width)
    )
    policy.actor.eval()
    return policy


def run_json(document, observations):
    """The controller's layers from their description, independent of the product's replica."""
    sigmoid = lambda x: 1 / (1 + np.exp(-x))  # noqa: E731
    activations = {"": lambda x: x, "elu": lambda x: np.where(x > 0, x, np.expm1(x)), "tanh": np.tanh}
    hidden = cell = np.zeros(document["layers"][0]["shape"][1])
    for values in observations:
        for layer in document["layers"]:
            weights = [np.array(weight) for weight in layer["weights"]]
            if layer["type"] == "dense":
                values = activations[layer["activation"]](values @ weights[0] + weights[1])
            elif layer["type"] == "gru":
                new, old = (
                    np.split(values @ weights[0] + weights[2][0], 3),
                    np.split(hidden @ weights[1] + weights[2][1], 3),
                )
                update, reset = sigmoid(new[0] + old[0]), sigmoid(new[1] + old[1])
                values = hidden = update * hidden + (1 - update) * np.tanh(new[2] + reset * old[2])
            else:
                write, forget, content, read = np.split(values @ weights[0] + hidden @ weights[1] + weights[2], 4)
                cell = sigmoid(forget) * cell + sigmoid(write) * np.tanh(content)
                values = hidden = sigmoid(read) * np.tanh(cell)
        yield values


@pytest.mark.parametrize("rnn_type", [None, "gru", "lstm"])
def test_every_format_matches_the_live_policy_on_raw_observations(rnn_type, tmp_path):
    frames = f"env.observations.policy.history_length={1 if rnn_type else 4}"
    policy = policy_with(f"agent.actor.rnn_type={rnn_type}", frames)
    export.export_policy(policy, tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["policy.json", "policy.onnx", "policy.pt2"]
    observations, live = torch.randn(12, 1, policy.actor.obs_dim), Policy(policy.actor)
    expected = np.array([live({"policy": row})[0] for row in observations])
    assert np.abs(expected).mean() > 0.05

    program = torch.export.load(tmp_path / "policy.pt2").module()
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    names, from_onnx = [item.name for item in session.get_inputs()], []
    state = [np.zeros(item.shape, np.float32) for item in session.get_inputs()[1:]]
    memory, from_program = [torch.from_numpy(part) for part in state], []
    for row in observations:
        actions, *memory = program(row, *memory)
        from_program.append(actions[0].detach())
        actions, *state = session.run(None, dict(zip(names, [row.numpy(), *state], strict=True)))
        from_onnx.append(actions[0])
    from_json = list(run_json(json.loads((tmp_path / "policy.json").read_text()), observations[:, 0].numpy()))
    for found in (from_onnx, from_json, from_program):
        np.testing.assert_allclose(np.array(found), expected, atol=1e-5)
    assert not any(b"site-packages" in path.read_bytes() for path in tmp_path.iterdir())


def test_the_controller_file_carries_the_robots_settings(run_folder, tmp_path):
    assert cli("export", "--checkpoint", run_folder, "--out", tmp_path, "--format", "pupper") == 0
    document = json.loads((tmp_path / "policy.json").read_text())
    assert (document["kp"], document["kd"], document["use_imu"]) == (5.0, 0.25, True)
    assert document["default_joint_pos"] == [0.26, 0, -0.52, -0.26, 0, 0.52] * 2
    assert document["joint_lower_limits"][:3] == pytest.approx([-1.12, -0.32, -2.69])
    assert [layer["activation"] for layer in document["layers"]] == ["elu", "elu", ""]
    assert np.abs(document["layers"][0]["weights"][0][9:12]).max() < 1e-8, "constant inputs must be muted"


def test_the_metadata_alone_rebuilds_observations_targets_and_gains_of_a_shuffled_robot(tmp_path):
    cfg = plain_cfg()
    cfg.scene.robot.actuators = {
        "knees": ActuatorCfg([".*_3"], {".*front.*": 7.0, ".*back.*": 6.0}, 0.3, 3.0, velocity_limit=25.0),
        "rest": ActuatorCfg([".*_1", "leg_front_._2", "leg_back_l_2"], 4.0, 0.2, 2.0, target_margin=0.2),
    }  # leg_back_r_2 is passive
    order = [".*back.*", ".*_3", ".*front.*"]
    cfg.actions = {
        "legs": mdp.JointPositionActionCfg(joint_names=order, preserve_order=True, scale={".*": 0.3, ".*_3": 0.6})
    }
    chosen = SceneEntityCfg("robot", joint_names=[".*_2", ".*_1"], preserve_order=True)
    angles = ObservationTermCfg(mdp.joint_pos_rel, {"asset_cfg": chosen}, scale=2.0, clip=(-0.05, 0.05))
    cfg.observations = {"policy": group(2, angles=angles, actions=ObservationTermCfg(mdp.last_action))}
    policy = policy_with(env=cfg)
    report = export.export_policy(policy, tmp_path)
    assert report[0].startswith("No pupper export") and not (tmp_path / "policy.json").exists()
    contract = json.loads(onnx.load(tmp_path / "policy.onnx").metadata_props[-1].value)
    extra = {"shappy_lab.json": ""}
    torch.export.load(tmp_path / "policy.pt2", extra_files=extra)
    assert json.loads(extra["shappy_lab.json"]) == contract

    env, [action], [seen] = policy.env, contract["actions"], contract["observations"]
    model, frames = env.sim.model, []
    env.reset()
    for step in range(5):
        output = 3 * wiggle(env, step)[:, :11]
        observation = env.step(output)[0]["policy"][0]
        term = seen["terms"][0]
        relative = [
            env.sim.qpos[0, model.joint(name).qposadr[0]] - contract["default_joint_pos"][name]
            for name in term["joint_names"]
        ]
        frames.append((np.clip(relative, *term["clip"]) * term["scale"], output[0].numpy()))
    assert seen["history_layout"] == "by_term" and term["frames"] == 2 and "leg_back_r_2" not in action["joint_names"]
    np.testing.assert_allclose(
        observation, np.concatenate([frame[part] for part in (0, 1) for frame in frames[-2:]]), atol=1e-6
    )
    targets = np.clip(
        np.array(action["offset"]) + output[0].numpy() * action["scale"], *np.transpose(action["target_limits"])
    )
    for name, target, kp, kd in zip(
        action["joint_names"], targets, action["stiffness"], action["damping"], strict=True
    ):
        acting = model.actuator_trnid[:, 0] == model.joint(name).id
        assert env.sim.ctrl[0, -1, model.actuator(name).id] == pytest.approx(target, abs=1e-6)
        assert (kp, kd) == pytest.approx(-model.actuator_biasprm[acting, 1:3].sum(axis=0), rel=1e-5)
    assert set(action["stiffness"]) == {4, 6, 7}


@pytest.mark.parametrize(
    ("override", "reason"),
    [
        ("agent.obs_groups.actor=[policy, estimates]", "groups policy, estimates"),
        ("env.observations.policy.up_axis=None", "the actor's frame is"),
        ("env.observations.policy.history_layout=by_term", "newest first"),
        ("env.observations.policy.actions.history_fill=None", "start-up frames"),
        ("env.observations.policy.base_ang_vel.scale=0.25", "base_ang_vel is scaled"),
        ("env.observations.policy.joint_pos.clip=[-1, 1]", "joint_pos is clipped"),
        ("env.scene.robot.actuators.legs.stiffness={'.*': 5, '.*_3': 7}", "differ in stiffness"),
        ("env.scene.robot.actuators.legs.stiffness=12", "clips it to 10"),
        ("env.actions.joint_pos.use_default_offset=false", "adds the default pose"),
        ("env.decimation=2", "100 Hz"),
        ("agent.actor.activation=selu", "has no SELU"),
    ],
)
def test_a_policy_that_the_controller_would_misread_is_refused(override, reason, tmp_path):
    with pytest.raises(ExportRefused, match=reason):
        export.export_policy(policy_with(override), tmp_path, ["pupper", "pt2"])
    assert not list(tmp_path.iterdir())


def test_an_export_that_differs_from_the_live_policy_is_not_written(tmp_path, monkeypatch):
    policy = policy_with()
    forgetful = policy.actor.as_onnx()
    forgetful.obs_normalizer = torch.nn.Identity()
    monkeypatch.setattr(policy.actor, "as_onnx", lambda: forgetful)
    with pytest.raises(ShappyError, match="pt2 export differs from the live policy"):
        export.export_policy(policy, tmp_path, ["pupper", "pt2"])
    assert not list(tmp_path.iterdir())
