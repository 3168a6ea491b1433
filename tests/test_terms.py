"""Rewards, commands, sensors and mirrors, against arithmetic and plain MuJoCo."""

import inspect
import math

import mujoco
import numpy as np
import pytest
import torch

from helpers import flight, make, place, plain_cfg, plain_mujoco, run, task_setup, wiggle
from shappy_lab import mdp
from shappy_lab.errors import ConfigError
from shappy_lab.managers import (
    ConstraintTermCfg,
    EventTermCfg,
    ObservationTermCfg,
    RewardTermCfg,
    SceneEntityCfg,
    TerminationTermCfg,
)
from shappy_lab.mdp.mirror import action_mirror, group_mirror

FEET = SceneEntityCfg("contact_forces", body_names="foot_.*")
SAMPLE_PARAMETERS = {
    "command_name": "base_velocity",
    "action_name": "joint_pos",
    "sensor_cfg": FEET,
    "asset_cfg": SceneEntityCfg("robot", body_names="foot_.*"),
    "pose_range": {"x": (0, 0.1)},
    "velocity_range": {"roll": (0, 0.1)},
    "com_range": {"x": (0, 0.01)},
    "count": 2,
    "scanner_cfg": SceneEntityCfg("foot_scanner"),
    "operation": "scale",
    "hard": (0.01, 0.9, 0.95, 0.001),
    "soft": (0.02, 0.5, 0.95, 0.01),
}


def yawed(angle):
    return (math.cos(angle / 2), 0.0, 0.0, math.sin(angle / 2))


def sample_parameters(term):
    items = inspect.signature(term.__call__ if inspect.isclass(term) else term).parameters.values()
    needed = [item for item in items if item.default is item.empty and item.name not in ("self", "env", "mask")]
    ranges = {item.name: (0.9, 1.1) for item in needed if str(item.annotation).endswith("Range")}
    params = {item.name: SAMPLE_PARAMETERS.get(item.name, 0.5) for item in needed} | ranges
    return params | ({"sensor_cfg": SceneEntityCfg("foot_scanner")} if "height_scan" in term.__name__ else {})


def test_every_shipped_term_runs_and_passes_the_capture_check():
    cfg = plain_cfg(3, terrain=flight(0.03))
    families = {
        "rewards": (vars(cfg.rewards), lambda term, params: RewardTermCfg(term, params, 1.0)),
        "terminations": (vars(cfg.terminations), TerminationTermCfg),
        "observations": (vars(cfg.observations.critic), ObservationTermCfg),
        "events": (cfg.events, lambda term, params: EventTermCfg(term, params, "reset")),
    }
    cfg.constraints = {}
    families["constraints"] = (cfg.constraints, ConstraintTermCfg)
    families["height_noise"] = families["observations"]
    families["footing"] = families["rewards"]
    families["randomization"] = families["events"]
    for name in mdp.__all__:
        term = getattr(mdp, name)
        family = getattr(term, "__module__", "").rpartition(".")[2]
        if family in families:
            families[family][0][f"all_{name}"] = families[family][1](term, sample_parameters(term))
    cfg.commands["heading"] = mdp.UniformVelocityCommandCfg(heading_command=True)
    env = make(cfg)
    run(env, 3, 0.1)
    assert len(env.reward_manager.terms) > 40 and len(env.event_manager.terms) >= 10
    assert env.capture_check.problems == {} and not any("non_finite" in key for key in env.pop_log())


def reward_of(term, params, prepare, terrain=None):
    cfg = plain_cfg(1, terrain=terrain)
    cfg.rewards = {"only": RewardTermCfg(term, params, 1.0)}
    env = make(cfg)
    prepare(env)
    return env.reward_manager.terms["only"]().item()


def moving(env):
    """Facing along y, going 0.3 forward, 0.1 left and 0.9 down, and told to go 0.5 forward and turn at 1."""
    env.sim.qvel[0, :6] = torch.tensor([-0.1, 0.3, -0.9, 0.2, -0.4, 0.5])
    env.sim.qvel[0, 6:], env.sim.qpos[0, 7] = 2.0, 2.5
    place(env, (0.0, 0.0, 0.2), yawed(math.pi / 2))
    env.command_manager.get_command("base_velocity")[0] = torch.tensor([0.5, 0.0, 1.0])
    env.action_manager.action[:], env.action_manager.prev_action[:] = 0.5, 0.2


@pytest.mark.parametrize(
    ("term", "params", "expected"),
    [
        (mdp.track_lin_vel_xy_exp, {"command_name": "base_velocity", "std": 0.5}, math.exp(-0.05 / 0.25)),
        (mdp.track_lin_vel_xy_yaw_frame_exp, {"command_name": "base_velocity", "std": 0.5}, math.exp(-0.05 / 0.25)),
        (mdp.track_ang_vel_z_exp, {"command_name": "base_velocity", "std": 0.5}, math.exp(-1)),
        (mdp.progress, {"command_name": "base_velocity"}, 0.6),
        (mdp.lin_vel_xy_error_l2, {"command_name": "base_velocity"}, 0.05),
        (mdp.lin_vel_z_l2, {}, 0.81),
        (mdp.descent_speed_l2, {"limit": 0.5}, 0.16),
        (mdp.ang_vel_xy_l2, {}, 0.2),
        (mdp.base_height_l2, {"target_height": 0.15}, 0.0025),
        (mdp.joint_vel_l2, {"asset_cfg": SceneEntityCfg("robot", joint_names=".*_3")}, 16.0),
        (mdp.joint_deviation_l1, {}, 2.24),
        (mdp.joint_pos_limits, {}, 2.5 - (0.645 + 0.9 * 1.865)),
        (mdp.stand_still_joint_deviation_l1, {"command_name": "base_velocity"}, 0.0),
        (mdp.action_l2, {}, 3.0),
        (mdp.action_rate_l2, {}, 12 * 0.09),
    ],
)
def test_reward_values(term, params, expected):
    assert reward_of(term, params, moving) == pytest.approx(expected, abs=1e-5)


def test_progress_on_a_lane_counts_only_speed_along_it():
    assert reward_of(mdp.progress, {"command_name": "base_velocity"}, moving, flight(0.02)) == pytest.approx(-0.2)


def test_overheating_forgives_a_short_peak_and_not_a_lasting_load():
    cfg = plain_cfg(1)
    cfg.rewards = {
        "heat": RewardTermCfg(mdp.motor_overheating, {"rated_torque": 1.0, "time_constant": 0.5, "onset": 1.0}, 1.0)
    }
    env = make(cfg)
    env.scene.robot.data.mean_square_torque[0, 2] = 4.0
    values = [env.reward_manager.terms["heat"]().item() for _ in range(300)]
    assert (
        values[:7] == [0] * 7
        and values[-1] == pytest.approx(2 * 3.0 - 1, abs=1e-3)
        and values[9] == pytest.approx((3 - 4 * 0.96**10) ** 2, abs=1e-5)
    )


def test_style_terms_are_scaled_near_steps_and_height_is_relative_to_the_ground():
    cfg = plain_cfg(3, terrain=flight(0.04))
    cfg.rewards = {"gated": RewardTermCfg(mdp.is_alive, {}, 50.0, uneven_scale=0.25)}
    cfg.scene.terrain.sub_terrains["stairs"].landing_range = (1.0, 1.0)
    env = make(cfg)
    place(env, [(0.0, 0.0, 0.165), (0.2, 0.0, 0.165), (1.2, 0.0, 0.365)])
    assert run(env, 1)[1].tolist() == pytest.approx([1.0, 0.25, 1.0])
    assert env.scene.ground.height.tolist() == pytest.approx([0, 0, 0.2])


def test_contact_forces_carry_the_weight_and_air_time_counts_the_flight(backend):
    env = make(plain_cfg(1, backend))
    sensor = env.scene["contact_forces"]
    place(env, (0.0, 0.0, 0.161 + 0.5 * 9.81 * 0.11**2))
    touchdowns = []
    for _ in range(60):
        run(env, 1)
        touchdowns.append(bool(sensor.data.first_contact[0, -1]))
        if len(touchdowns) == 6:
            assert sensor.data.last_air_time[0, -1] == pytest.approx(0.1) and sensor.compute_first_contact(0.02)[0, -1]
    assert touchdowns.index(True) == 5 and sensor.data.current_contact_time[0, -1] > 0.5
    assert sensor.data.net_forces_w[0].sum(dim=0).tolist() == pytest.approx([0, 0, 3.17 * 9.81], abs=0.2)
    assert [
        name for name, down in zip(sensor.body_names, sensor.data.in_contact[0], strict=True) if down
    ] == sensor.body_names[-4:]


def test_link_velocities_equal_mujocos(backend):
    env = make(plain_cfg(1, backend))
    for step in range(6):
        env.step(2 * wiggle(env, step))
    model, data = plain_mujoco(env, 0)
    data.qvel[:] = env.sim.qvel[0].numpy()
    mujoco.mj_forward(model, data)
    twist = np.zeros(6)
    mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_GEOM, model.geom("foot_back_l").id, twist, 0)
    robot = env.scene.robot.data
    np.testing.assert_allclose([*robot.body_ang_vel_w[0, -1], *robot.body_lin_vel_w[0, -1]], twist, atol=1e-4)


def command_env(command, num_envs=1, terrain=None):
    cfg = plain_cfg(num_envs, terrain=terrain)
    cfg.commands = {"base_velocity": command}
    env = make(cfg)
    return env, env.command_manager.get_term("base_velocity")


def test_uniform_commands_fill_their_ranges_and_are_redrawn_on_time():
    ranges = mdp.UniformVelocityCommandCfg.Ranges(lin_vel_x=(0.2, 0.4), lin_vel_y=(-2, -1), ang_vel_z=(3, 4))
    cfg = mdp.UniformVelocityCommandCfg(ranges=ranges, rel_standing_envs=0.25, resampling_time_range=(0.1, 0.1))
    env, term = command_env(cfg, 400)
    first = term.command.clone()
    walking = first[first.any(dim=1)]
    assert len(walking) == pytest.approx(300, abs=30)
    np.testing.assert_allclose([walking.amin(dim=0), walking.amax(dim=0)], [[0.2, -2, 3], [0.4, -1, 4]], atol=0.03)
    run(env, 4)
    assert torch.equal(term.command, first)
    run(env, 1)
    assert not torch.equal(term.command, first)


def test_a_heading_command_turns_the_short_way():
    ranges = mdp.UniformVelocityCommandCfg.Ranges(heading=(3.0, 3.0))
    env, term = command_env(
        mdp.UniformVelocityCommandCfg(ranges=ranges, heading_command=True, heading_control_stiffness=0.5)
    )
    place(env, (0.0, 0.0, 0.165), yawed(-3.0))
    term.update()
    assert term.command[0, 2] == pytest.approx(-0.14159, abs=1e-4)


def test_a_lane_command_steers_back_to_the_centre_line():
    env, term = command_env(mdp.LaneVelocityCommandCfg(lane_gain=0.5), terrain=flight(0.02))
    place(env, (0.0, 0.1, 0.165))
    term.update()
    assert 0.5 <= term.command[0, 0] <= 1 and term.command[0, 1:].tolist() == pytest.approx([0, -0.0987], abs=1e-4)


def test_a_mirrored_robot_gives_the_mirrored_observations_of_every_group():
    cfg = plain_cfg(2, terrain=flight(0.03))
    cfg.sim.iterations = cfg.sim.ls_iterations = 50  # an unconverged solver depends on the order of its contacts
    env = make(cfg)
    index, sign = action_mirror(env)
    assert index.tolist() == [3, 4, 5, 0, 1, 2, 9, 10, 11, 6, 7, 8] and sign.tolist() == [-1] * 12
    place(env, [(0.3, 0.05, 0.2), (0.3, -0.05, 0.2)], [yawed(0.3), yawed(-0.3)])
    env.command_manager.get_command("base_velocity")[:] = torch.tensor([[0.3, 0.2, 0.5], [0.3, -0.2, -0.5]])
    for _ in range(10):
        action = 0.3 * torch.randn(12)
        observations = env.step(torch.stack([action, action[index] * sign]))[0]
    for name, (own, twin) in observations.items():
        index, sign = group_mirror(env, name)
        assert torch.equal((own[index] * sign)[index] * sign, own) and (own - twin).abs().max() > 0.01
        np.testing.assert_allclose(own[index] * sign, twin, atol=2e-3, err_msg=name)


def test_a_term_without_a_mirror_is_named():
    cfg = task_setup().env
    cfg.observations.policy.mine = ObservationTermCfg(lambda env: env.scene.robot.data.root_pos_w)
    with pytest.raises(ConfigError, match=r"env\.observations\.policy\.mine: symmetry cannot reflect"):
        group_mirror(make(cfg), "policy")


def test_lane_offset_and_foot_placement_values():
    def aside(env):
        place(env, (0.0, -0.25, 0.165), yawed(1.0))
        env.scene["contact_forces"].data.in_contact[0, -4:] = torch.tensor([True, False, False, True])

    assert reward_of(mdp.lane_offset_l2, {"free": 0.05}, aside, flight(0.02)) == pytest.approx(0.04)
    assert reward_of(mdp.lane_offset_l2, {"free": 0.05}, aside) == 0
    placement = reward_of(mdp.foot_placement_l2, {"sensor_cfg": FEET, "front": 0.0, "back": -0.05}, aside)
    assert placement == pytest.approx(0.0657**2 + 0.0343**2, abs=2e-5)


@pytest.mark.parametrize(
    ("down", "air", "expected"), [((1, 2), 0.1, 0.5), ((1,), 0.1, 0.125), ((), 0.1, 0), ((1, 2), 0.6, 0)]
)
def test_a_trot_pays_for_one_diagonal_lifted_while_the_other_stands(down, air, expected):
    def stepping(env):
        env.command_manager.get_command("base_velocity")[0, 0] = 0.5
        env.scene.robot.data.foot_pos_w[0, [0, 3], 2] += 0.01
        times = [0.0 if foot in down else air for foot in range(4)]
        env.scene["contact_forces"].data.current_air_time[0, -4:] = torch.tensor(times)

    params = {"command_name": "base_velocity", "sensor_cfg": FEET, "height": 0.02, "max_time": 0.5}
    assert reward_of(mdp.trot, params, stepping) == pytest.approx(expected, abs=1e-4)
