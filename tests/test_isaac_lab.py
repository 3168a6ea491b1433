"""What a task that is ported from Isaac Lab relies on."""

import pytest
import torch
from scipy.spatial.transform import Rotation

from dogs import bare, dog
from helpers import make, plain_cfg, run
from shappy_lab import mdp
from shappy_lab.errors import ConfigError
from shappy_lab.managers import CurriculumTermCfg, RewardTermCfg, TerminationTermCfg
from shappy_lab.sensors import ContactSensorCfg
from shappy_lab.utils import math as math_utils


def test_an_action_has_an_offset_and_a_clip(tmp_path):
    env = bare(dog(tmp_path), use_default_offset=False, offset={".*_knee": -1.0}, clip={".*_pitch": (-0.1, 0.2)})
    run(env, 1, 0.5)
    assert env.action_manager.get_term("joints").processed_actions[0, :3].tolist() == pytest.approx([0.5, 0.2, -0.5])
    with pytest.raises(ConfigError, match="use_default_offset=False"):
        bare(dog(tmp_path), offset=0.1)


def test_the_robots_data_and_observations_under_isaac_labs_names(tmp_path):
    env = bare(dog(tmp_path).replace(soft_joint_pos_limit_factor=0.5))
    data = env.scene["robot"].data
    assert torch.allclose(data.default_root_state, data.root_state_w)
    assert data.soft_joint_pos_limits[0, 2].tolist() == pytest.approx([-2.025, -0.875])
    run(env, 3, 0.2)
    assert torch.equal(mdp.joint_vel(env), data.joint_vel) and data.joint_vel.any()
    assert mdp.root_pos_w(env)[0, 2] == mdp.base_pos_z(env)[0, 0] == data.root_pos_w[0, 2]


def test_the_force_history_holds_physics_steps_newest_first():
    cfg = plain_cfg()
    cfg.scene.contact_forces = ContactSensorCfg(history_length=7, track_air_time=True)
    env = make(cfg)
    sensor, steps = env.scene["contact_forces"], []
    for _ in range(4):
        run(env, 1)
        steps.append(sensor.substep_forces_w.clone())
    assert steps[-1].any() and torch.equal(sensor.data.net_forces_w_history, torch.cat(steps, dim=1).flip(1)[:, :7])


def test_the_termination_torque_and_weight_terms():
    cfg, first = plain_cfg(2), torch.tensor([True, False])
    cfg.terminations = {
        "first": TerminationTermCfg(func=lambda env: first),
        "second": TerminationTermCfg(func=lambda env: ~first),
    }
    cfg.rewards = {
        "failed": RewardTermCfg(func=mdp.is_terminated_term, params={"term_keys": "fir.*"}, weight=1.0),
        "clipped": RewardTermCfg(func=mdp.applied_torque_limits, weight=1.0),
    }
    later = {"term_name": "failed", "weight": -3.0, "num_steps": 1}
    cfg.curriculum = {"later": CurriculumTermCfg(func=mdp.modify_reward_weight, params=later)}
    env = make(cfg)
    seen = []
    for action in (0.0, 0.0, 3.0):
        run(env, 1, action)
        seen.append(env.reward_manager.step_rewards / env.step_dt)
    assert [step[:, 0].tolist() for step in seen] == [[1, 0], [1, 0], [-3, 0]]
    assert seen[0][0, 1] == 0 and seen[2][0, 1] > 1 and not env.capture_check.problems


def test_the_math_functions_agree_with_scipy():
    first, second = Rotation.random(20, 0), Rotation.random(20, 1)
    a, b = (torch.from_numpy(turn.as_quat()).roll(1, 1) for turn in (first, second))
    vectors = torch.randn(20, 3, dtype=torch.double)
    yaws = Rotation.from_euler("xyz", first.as_euler("xyz") * [0, 0, 1])
    pairs = [
        (
            math_utils.matrix_from_quat(math_utils.quat_mul(a, math_utils.quat_inv(b))),
            (first * second.inv()).as_matrix(),
        ),
        (math_utils.quat_apply_inverse(a, vectors), first.inv().apply(vectors.numpy())),
        (torch.stack(math_utils.euler_xyz_from_quat(a), dim=1), first.as_euler("xyz")),
        (math_utils.quat_apply_yaw(a, vectors), yaws.apply(vectors.numpy())),
        (math_utils.quat_error_magnitude(a, b), (first * second.inv()).magnitude()),
        (
            math_utils.matrix_from_quat(math_utils.quat_from_angle_axis(vectors.norm(dim=1), vectors)),
            Rotation.from_rotvec(vectors.numpy()).as_matrix(),
        ),
    ]
    for ours, theirs in pairs:
        assert ours.numpy() == pytest.approx(theirs)
