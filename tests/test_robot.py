"""The Pupper model, its motors and its observation frame."""

import mujoco
import numpy as np
import pytest
import torch

from helpers import flight, make, place, plain_cfg, run, shared_file, shared_policy, wiggle
from shappy_lab import mdp
from shappy_lab.evaluation.protocol import PROTOCOLS
from shappy_lab.managers import EventTermCfg
from shappy_lab.scene import BatteryCfg
from shappy_lab.scene.model import build_spec, compile_spec
from shappy_lab.sim import SimulationCfg
from shappy_robots import PUPPER_V3_CFG
from shappy_robots.pupper.replica import PupperReplica
from shappy_robots.pupper.robot import DEFAULT_POSE


def test_the_model_follows_the_official_one_through_three_seconds_of_driven_motion():
    standard = PROTOCOLS["standard"]
    ours = compile_spec(
        build_spec(
            standard.robot(PUPPER_V3_CFG), standard.terrain(), standard.simulation(SimulationCfg(), 0.02), [], 0.0
        )
    )
    official = mujoco.MjModel.from_xml_path(str(shared_file("robots/pupper_v3_official.xml")))
    official.actuator_biasprm[:, 2], official.opt.iterations, official.opt.ls_iterations = -0.25, 100, 50
    np.testing.assert_allclose(ours.jnt_range, official.jnt_range)
    np.testing.assert_allclose(ours.body_mass, official.body_mass)
    assert [ours.joint(j).name for j in range(1, 13)] == [official.joint(j).name for j in range(1, 13)]
    paths = []
    for model in (ours, official):
        data = mujoco.MjData(model)
        data.qpos[2], data.qpos[7:] = 0.17, DEFAULT_POSE
        paths.append([])
        for step in range(750):
            data.ctrl[:] = DEFAULT_POSE + 0.15 * np.sin(0.05 * step + np.arange(12))
            mujoco.mj_step(model, data)
            paths[-1].append(data.qpos.copy())
    np.testing.assert_allclose(*paths, atol=1e-3)


def test_torso_and_shins_collide_with_a_step():
    cfg = plain_cfg(2, terrain=flight(0.2))
    cfg.terminations = None
    cfg.scene.terrain.sub_terrains["stairs"].num_steps_range = (1, 1)
    env = make(cfg)
    place(env, [(0.255, 0.0, 0.16), (0.84, 0.0, 0.305)])  # nose against the riser; front shins on the far edge
    run(env, 1)
    sensor = env.scene["contact_forces"]
    touching = [{sensor.body_names[link] for link in row.nonzero()} for row in sensor.data.in_contact]
    assert "base_link" in touching[0]
    assert sensor.data.net_forces_w[0, 0, 0] < -1
    place(env, (0.76, 0.0, 0.315))
    run(env, 1)
    assert sensor.data.in_contact[0, sensor.body_names.index("leg_front_r_3")]


def test_the_actor_sees_what_the_controller_would_build_from_the_same_robot():
    cfg = plain_cfg(1)
    cfg.observations.policy.history_length = 4
    env = make(cfg)
    env.command_manager.get_command("base_velocity")[:] = torch.tensor([0.3, -0.2, 0.9])
    observations, _ = env.reset()
    data, frames, action = env.scene.robot.data, [[0.0] * 5 + [-1.0] + [0.0] * 30] * 3, torch.zeros(1, 12)
    for step in range(6):
        axes = np.zeros(9)
        mujoco.mju_quat2Mat(axes, env.sim.qpos[0, 3:7].numpy().copy())
        angles = data.joint_pos[0].numpy() - DEFAULT_POSE
        frames.insert(0, [*env.sim.qvel[0, 3:6].tolist(), *-axes[6:], 0.3, -0.2, 0.9, 0, 0, 1, *angles, *action[0]])
        np.testing.assert_allclose(observations["policy"][0], np.ravel(frames[:4]), atol=1e-6)
        action = wiggle(env, step + 1)
        observations = env.step(action)[0]


def test_the_reference_policy_crosses_six_centimetres_inside_the_environment(backend):
    replica, standard = PupperReplica(shared_policy("probe-blind")), PROTOCOLS["standard"]
    cfg = plain_cfg(100, backend, flight(0.06, solref=standard.solref, solimp=standard.solimp))
    cfg.observations.policy.history_length, cfg.episode_length_s = 20, 15.0
    cfg.observations.critic = cfg.observations.estimates = cfg.rewards = None
    ranges = mdp.LaneVelocityCommandCfg.Ranges(lane_speed=(0.5, 0.5))
    cfg.commands = {"base_velocity": mdp.LaneVelocityCommandCfg(ranges=ranges)}
    start = {"pose_range": {"y": (-0.05, 0.05), "yaw": (-0.1, 0.1)}, "velocity_range": {}}
    cfg.events = {
        "friction": EventTermCfg(mdp.randomize_rigid_body_material, {"static_friction_range": (0.6, 1.4)}, "reset"),
        "start": EventTermCfg(mdp.reset_root_state_uniform, start, "reset"),
    }
    env = make(cfg)
    observations, ended, crossed = env.get_observations(), torch.zeros(100, dtype=torch.bool), 0
    replica.start(100)
    while not ended.all():
        observations, _, terminated, time_outs, _ = env.step(replica.infer(observations["policy"]))
        crossed += int((env.termination_manager.get_term("crossed") & ~ended).sum())
        ended |= terminated | time_outs
    print(f"{backend}: {crossed} of 100")
    assert crossed >= 90


def floating(cfg):
    cfg.sim.gravity, cfg.terminations = (0.0, 0.0, 0.0), None
    env = make(cfg)
    place(env, (0.0, 0.0, 2.0))
    return env


def test_torque_follows_the_torque_speed_line_at_every_physics_step(backend):
    env = floating(plain_cfg(4, backend))
    env.sim.qvel[:, 6] = speed = torch.tensor([-20.0, 0.0, 20.0, 28.0], dtype=env.sim.qvel.dtype)
    run(env, 1, torch.tensor([3.0] + [0.0] * 11))
    speeds = torch.cat([speed[:, None], env.sim.substep_qvel[:, :-1, 6]], dim=1)
    error = 2.41 - 0.26 - 0.004 * env.sim.substep_qvel[:, :, 6].cumsum(dim=1).sub(env.sim.substep_qvel[:, :, 6])
    expected = torch.minimum(5 * error - 0.25 * speeds, 4.5 * (1 - speeds / 30)).clamp(max=3)
    np.testing.assert_allclose(env.scene.robot.data.substep_torque[..., 0], expected, atol=1e-3)
    assert expected[:, 0].tolist() == pytest.approx([3, 3, 1.5, 0.3], abs=1e-3)


def test_backlash_lets_a_link_move_while_its_encoder_does_not(backend):
    moved = []
    for play in (0.0, 0.02):
        cfg = plain_cfg(1, backend)
        cfg.scene.robot.actuators["legs"].backlash = play
        env = floating(cfg)
        start = env.scene.robot.data.foot_pos_w.clone() - env.scene.robot.data.root_pos_w
        env.sim.xfrc_applied[:, 4, 4] = 0.05  # a twist on one shank, too small to overcome the motors' friction
        env.sim.xfrc_applied[:, 1, 4] = -0.05
        run(env, 15)
        data = env.scene.robot.data
        assert data.joint_pos.shape == (1, 12) and (data.joint_pos - data.default_joint_pos).abs().max() < 0.008
        moved.append((data.foot_pos_w - data.root_pos_w - start)[0, 0].norm().item())
    assert moved[0] < 0.0012 and 0.003 < moved[1] < 0.008


def test_a_battery_limit_caps_the_total_power(backend):
    draws = []
    for battery in (None, BatteryCfg(max_power=40.0, loss_per_torque_squared=4.0)):
        cfg = plain_cfg(1, backend)
        cfg.scene.robot.battery = battery
        env = floating(cfg)
        run(env, 1, 0.4)
        draws.append(4.0 * env.scene.robot.data.substep_torque[0, 0].square().sum().item())
    assert draws == pytest.approx([4.0 * 12 * 1.5**2, 40.0], rel=1e-3)
    share = battery.torque_share(torch.tensor([[2.0, -2.0], [0.1, 0.1]]), torch.tensor([[10.0, 10.0], [1.0, 1.0]]))
    assert (20 * share[0] + 32 * share[0] ** 2, share[1]) == pytest.approx((40.0, 1.0))
