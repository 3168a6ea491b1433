"""Motors: their settings and randomisation, fitting them to recordings, and the hardware protocol."""

import json
import runpy

import numpy as np
import pytest
import torch

from helpers import BLIND, cli, make, plain_cfg, run, shared_file, task_setup
from shappy_lab import mdp
from shappy_lab.errors import ShappyError
from shappy_lab.evaluation.course import Case, get_course
from shappy_lab.evaluation.env_backend import EnvBackend
from shappy_lab.evaluation.evaluate import backend_for_policy, evaluate
from shappy_lab.evaluation.protocol import PROTOCOLS
from shappy_lab.identification.fit import fit_motor
from shappy_lab.identification.recordings import Recording, read_recording
from shappy_lab.identification.replay import MotorStand
from shappy_lab.managers import EventTermCfg
from shappy_lab.runs import TrainedPolicy
from shappy_lab.scene.layout import RobotLayout
from shappy_lab.scene.motor_model import MotorModel
from shappy_robots import A1_CFG, PUPPER_V3_CFG

HEADER = "time_since_fade_in (s),freq (Hz),command (rad),motor_position (rad)"


def test_low_damping_under_a_speed_limit_stays_what_was_configured(backend):
    robot = A1_CFG.copy()
    robot.actuators["legs"].velocity_limit = 21.0
    assert RobotLayout.of(robot).damping.tolist() == pytest.approx([0.5] * 12)

    cfg = plain_cfg(backend=backend)
    cfg.sim.gravity, cfg.sim.dt, cfg.decimation = (0, 0, 0), 1e-4, 1
    weak = {"damping_distribution_params": (0.2, 0.2)}
    cfg.events = {"gains": EventTermCfg(mdp.randomize_actuator_gains, weak, "startup")}
    env = make(cfg)
    env.sim.qvel[:, 6:] = 2.0
    run(env, 1)
    assert env.scene.robot.data.applied_torque.flatten().tolist() == pytest.approx([-0.05 * 2] * 24, abs=1e-3)


def test_armature_friction_and_torque_limit_are_set_and_drawn(backend):
    cfg = plain_cfg(40, backend)
    cfg.scene.robot.actuators["legs"].armature, cfg.scene.robot.actuators["legs"].friction = {".*_3": 0.003}, 0.05
    ranges = {"friction_distribution_params": (1, 2), "armature_distribution_params": (1, 3), "operation": "scale"}
    cfg.events = {
        "joints": EventTermCfg(mdp.randomize_joint_parameters, ranges, "startup"),
        "limit": EventTermCfg(mdp.randomize_effort_limit, {"scale_range": (0.5, 0.5)}, "startup"),
    }
    env = make(cfg)
    armature, friction = (env.sim.field(name)[:, 6:9] for name in ("dof_armature", "dof_frictionloss"))
    assert armature.amin(dim=0).tolist() == pytest.approx([0.0016, 0.0016, 0.003], rel=0.3)
    assert armature[:, 2].max() > 0.008 and 0.05 <= friction.min() < 0.09 < friction.max() <= 0.1
    run(env, 1, action=3.0)
    assert env.scene.robot.data.substep_torque.abs().max() == pytest.approx(1.5)


def test_the_servo_and_the_policy_both_go_by_the_encoder():
    cfg = plain_cfg()
    cfg.sim.gravity, cfg.scene.robot.init_state.pos = (0, 0, 0), (0, 0, 1.0)
    cfg.scene.robot.actuators["legs"].encoder_offset, cfg.scene.robot.actuators["legs"].friction = 0.05, 0.0
    cfg.events = {"offset": EventTermCfg(mdp.randomize_encoder_offset, {"offset_range": (0.02, 0.02)}, "reset")}
    env = make(cfg)
    run(env, 50)
    data = env.scene.robot.data
    assert (data.joint_pos - data.default_joint_pos).flatten().tolist() == pytest.approx([-0.07] * 24, abs=1e-3)
    assert mdp.joint_pos_rel(env).abs().max() < 1e-3


def sweep(stand, motor, joints, stiffness=None, amplitude=0.5):
    times = np.arange(0, 2.5, 0.004)
    default = stand.layout.default_joint_pos[joints]
    targets = default + amplitude * np.sin(2 * np.pi * (times + 2 * times**2))[:, None]
    angles = stand.replay(Recording("", times, joints, targets, default + 0 * targets, stiffness), [motor])[0]
    return times, targets, angles


def test_a_fit_recovers_a_known_motor_and_says_what_the_data_cannot_tell(tmp_path, capsys):
    stand, truth = MotorStand(PUPPER_V3_CFG), MotorModel(0.015, 0.8, 0.9, 0.001, 0.08, 3.0)
    for joint, kp in ((0, 2.5), (2, 5.0), (1, 5.0)):
        times, targets, angles = sweep(stand, truth, [joint], kp, amplitude=0.2)
        default = stand.layout.default_joint_pos[joint]
        noisy = angles + np.random.default_rng(joint).normal(0, 0.001, angles.shape)
        rows = np.column_stack([times, 1 + 0 * times, targets - default, noisy - default])
        np.savetxt(
            tmp_path / f"sweep_motor_{joint}_kp_{kp}_kd_0.25.csv", rows, delimiter=",", header=HEADER, comments=""
        )
    assert cli("fit_motors", "--task", BLIND, "--logs", *sorted(tmp_path.glob("*.csv")), "--out", tmp_path / "fit") == 0
    result = json.loads((tmp_path / "fit" / "motor.json").read_text())
    assert list(result["motor"].values())[:3] == pytest.approx([0.015, 0.8, 0.9], rel=0.05)
    assert result["held_out_error"] < 0.002 < 0.02 < result["configured_error"]
    assert "effort_limit" in result["not_pinned_down"] and "delay" not in result["not_pinned_down"]
    assert [file["fitted_error"] is None for file in result["files"]] == [False, True, False]
    assert "cannot pin down" in capsys.readouterr().out and (tmp_path / "fit" / "fit.png").stat().st_size > 1e4
    cfg = task_setup().env
    runpy.run_path(tmp_path / "fit" / "events.py")["use_fitted_motors"](cfg)
    assert make(cfg).scene.robot.stiffness.mean() == pytest.approx(4, rel=0.05)


@pytest.mark.parametrize("seed", range(3))
def test_a_fit_tells_delay_from_inertia_whatever_the_noise_happens_to_be(seed):
    stand, truth = MotorStand(PUPPER_V3_CFG), MotorModel(0.015, 0.8, 0.9, 0.001, 0.08, 3.0)
    times, targets, angles = sweep(stand, truth, [2], 5.0, amplitude=0.2)
    noisy = angles + np.random.default_rng(seed).normal(0, 0.0005, angles.shape)
    motor = fit_motor(stand, [Recording("", times, [2], targets, noisy, 5.0)] * 2).motor
    assert [motor.delay, motor.armature] == pytest.approx([truth.delay, truth.armature], rel=0.15)


def test_a_pace_file_is_read_leg_by_leg_left_before_right(tmp_path):
    layout = RobotLayout.of(PUPPER_V3_CFG)
    times = torch.arange(400) / 200
    angles = 0.1 * times[:, None].sin().expand(-1, 12)
    torch.save({"time": times, "dof_pos": angles, "des_dof_pos": angles}, tmp_path / "traj.pt")
    legs = [layout.joint_names[motor] for motor in read_recording(tmp_path / "traj.pt", layout).motors[::3]]
    assert legs == ["leg_front_l_1", "leg_front_r_1", "leg_back_l_1", "leg_back_r_1"]


def test_a_sweep_reads_the_same_however_it_was_saved_and_a_bad_one_is_named(tmp_path):
    layout, path = RobotLayout.of(PUPPER_V3_CFG), tmp_path / "motor_1_kp_5_kd_0.25.csv"
    clean = "\n".join([HEADER, *(f"{n / 100},2,{n / 1000},{n / 2000}" for n in range(150)), "1.6,0,0,0"])
    european = "\ufeffMy sweep\r\n" + clean.replace(",", ";").replace(".", ",").replace("\n", "\r\n") + "\r\n;;;\r\n"
    for text in (clean, european):
        path.write_text(text, encoding="utf-8", newline="")
        recording = read_recording(path, layout)
        assert (len(recording.times), recording.stiffness, recording.angles[-1, 0]) == (150, 5, 0.0745)
    for text, words in (
        (clean.replace("0.05,2", "0.05,x"), "line 7"),
        (clean.replace("motor_position", "angle"), "no column 'motor_position"),
        (clean.replace("1.49,", "1490,"), "must last from 1 to 600 s"),
    ):
        path.write_text(text)
        with pytest.raises(ShappyError, match=words):
            read_recording(path, layout)


def test_the_hardware_protocols_motor_reproduces_a_real_recording():
    path = shared_file("logs/pupper/freq_sweep_motor_1_min_1Hz_max_20Hz_amp_0.2rad_kp_5_kd_0.25.csv")
    stand = MotorStand(PUPPER_V3_CFG)
    recording = read_recording(path, stand.layout)
    motor = PROTOCOLS["hardware"].for_robot(PUPPER_V3_CFG).hardware.motor
    assert np.sqrt(np.square(stand.replay(recording, [motor]) - recording.angles).mean()) < 0.018


def test_both_simulators_agree_under_the_hardware_protocol_which_differs_from_strict():
    policy = TrainedPolicy.load("pretrained", BLIND)
    backends = [backend_for_policy(policy, PROTOCOLS[name]) for name in ("strict", "hardware")]
    backends.append(EnvBackend(policy, PROTOCOLS["hardware"]))
    course, case = get_course("stairs")(backends[0].layout), Case(0.02, 0.08, 0.5)
    strict, plain, own = (next(evaluate(backend, course, [case], 10, 0)) for backend in backends)
    for key in ("hottest_joint_rms_torque", "mean_joint_speed", "seconds"):
        assert own[key] == pytest.approx(plain[key], rel=0.06)
    assert plain["time_at_torque_limit"] != strict["time_at_torque_limit"] and plain["crossed"] >= 9
    assert backends[1].layout.effort_limits.max() < 3 and backends[1]._model.njnt == 25
    with pytest.raises(ShappyError, match="needs a robot whose controller has measured hardware"):
        PROTOCOLS["hardware"].for_robot(A1_CFG)
