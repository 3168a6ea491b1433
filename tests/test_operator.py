"""A person's stick: the command that trains for it, the courses that judge it, and what the shipped policies do."""

import math

import numpy as np
import pytest
import torch

from helpers import BLIND, QUICK, cli, flight, make, place, plain_cfg, run
from shappy_lab import mdp
from shappy_lab.errors import ConfigError
from shappy_lab.evaluation.course import Selection
from shappy_lab.evaluation.drivers import BackOff, Driver, Release, Steered, TurnRound
from shappy_lab.evaluation.evaluate import backend_for_policy, course_for, evaluate
from shappy_lab.evaluation.protocol import PROTOCOLS
from shappy_lab.managers import EventTermCfg, RewardTermCfg, TerminationTermCfg
from shappy_lab.managers.clock import TrainingClock
from shappy_lab.runs import TrainedPolicy
from shappy_lab.scene.heights import tile_heights
from shappy_lab.training import TrainOptions, train
from shappy_lab.training.course_monitor import headline
from shappy_tasks.shappy.observations import COMMAND
from shappy_terrains import InvertedPyramidStairsCfg, PyramidStairsCfg, StairFlightCfg


def operated(num_envs=200, lane_width=0.8, **settings):
    cfg = plain_cfg(num_envs, terrain=flight(0.03))
    cfg.scene.terrain.sub_terrains["stairs"].lane_width = lane_width
    cfg.commands = {"base_velocity": mdp.OperatorVelocityCommandCfg(**settings)}
    env = make(cfg)
    return env, env.command_manager.get_term("base_velocity")


def redraw(env, term, x, yaw=0.0):
    place(env, (x, 0.0, 0.3), (math.cos(yaw / 2), 0.0, 0.0, math.sin(yaw / 2)))
    term.resample(torch.ones(env.num_envs, dtype=torch.bool))
    term.update()
    return term.command.clone()


def test_manoeuvres_come_on_the_steps_and_the_robot_is_then_turned_back_and_sent_on():
    env, term = operated(manoeuvres={"release": 0.3, "back_off": 0.3, "turn": 0.4}, rel_slanted_envs=0.0)
    assert (redraw(env, term, -0.5)[:, 0] > 0).all()
    forward, _, yaw_rate = redraw(env, term, 0.5).unbind(1)
    shares = [kind.float().mean() for kind in ((forward == 0) & (yaw_rate == 0), forward < 0, yaw_rate != 0)]
    assert shares == pytest.approx([0.3, 0.3, 0.4], abs=0.1) and not term.sent_along_lane().any()
    assert (redraw(env, term, 0.5, yaw=3.0)[yaw_rate != 0] == torch.tensor([0, 0, -1.0])).all()
    place(env, (0.5, 0.0, 0.3))
    term.update()
    assert term.sent_along_lane().all() and (term.command[:, 0] > 0).all()


def test_turning_away_earns_a_robot_no_easier_command():
    env, term = operated(manoeuvres={})
    assert (redraw(env, term, 0.5, yaw=3.0)[:, 0] > 0).all() and term.sent_along_lane().all()


def test_slants_need_room_and_everything_waits_for_its_phase():
    assert operated(rel_slanted_envs=0.5)[1].lane_heading().abs().max() < 0.1
    assert operated(lane_width=4.0, rel_slanted_envs=0.5)[1].lane_heading().abs().max() > 0.5
    env, term = operated(lane_width=4.0, manoeuvres={"release": 1.0}, phase_in=("50%", "60%"))
    assert not term.lane_heading().any() and (redraw(env, term, 0.5, yaw=0.2)[:, 2] < 0).all()
    with pytest.raises(ConfigError, match="add up to more than 1"):
        operated(manoeuvres={"release": 0.6, "turn": 0.6})


def test_a_hand_holds_the_robot_up_while_the_stick_is_released():
    params = {"command_name": "base_velocity", "share": 1.0, "height": 0.1}
    env = make(plain_cfg().replace(events={"up": EventTermCfg(mdp.pick_up_at_rest, params, "interval", (1e-3, 1e-3))}))
    env.command_manager.get_command("base_velocity")[1, 0] = 0.5
    place(env, (0, 0, 0.165), (math.cos(0.1), math.sin(0.1), 0, 0))
    run(env, 100)
    data = env.scene.robot.data
    assert data.root_pos_w[:, 2].tolist() == pytest.approx([0.265, 0.155], abs=0.01)
    assert data.projected_gravity_b[0, 2] < -0.95 and data.root_ang_vel_b[0].norm() < 0.1


def test_durations_are_shares_of_the_budget_or_steps_and_the_two_mix():
    clock = TrainingClock(torch.device("cpu"), steps_per_tick=10, budget_ticks=100)
    assert clock.ramp("20%", after=300) == clock.ramp(200, after="30%") == 0
    for _ in range(40):
        clock.tick()
    ramps = [clock.ramp("20%", "30%"), clock.ramp(200, 300), clock.ramp("20%", 300), clock.ramp(200, "30%")]
    assert [*ramps, clock.between("30%", "50%"), clock.between(300, "50%")] == pytest.approx([0.5] * 6, abs=1e-4)


def drive(driver, gain):
    """Robots that move at `gain` times their command. Returns their commands over 20 s."""
    driver.start(len(gain), 0.02)
    pose, commands = np.zeros((len(gain), 3)), []
    for _ in range(1000):
        commands.append(driver.command(np.arange(len(gain)), pose.copy(), (pose[:, 2] + np.pi) % math.tau - np.pi))
        forward, _, yaw_rate = commands[-1].T
        pose += 0.02 * np.stack(
            [gain(forward) * np.cos(pose[:, 2]), gain(forward) * np.sin(pose[:, 2]), gain(yaw_rate)], 1
        )
    return np.array(commands), pose


class Obedience:
    """The first robot does as it is told. The second does so only going forward, and else drifts on at 5 cm/s."""

    def __len__(self):
        return 2

    def __call__(self, told):
        return np.array([told[0], told[1] if told[1] == 0.5 else 0.05])


@pytest.mark.parametrize(
    ("driver", "held", "seconds"),
    [
        (Release(Driver((0.5, 0, 0)), 1.0, 3.0, within=0.12), (0, 0, 0), 3.0),
        (BackOff(Driver((0.5, 0, 0)), 1.0, 2.0, 0.3), (-0.3, 0, 0), 2.0),
        (TurnRound(Driver((0.5, 0, 0)), 1.0, 1.0), (0, 0, 1), math.tau),
    ],
)
def test_a_driver_holds_its_manoeuvre_once_and_knows_who_obeyed(driver, held, seconds):
    commands, _ = drive(driver, Obedience())
    assert 0.02 * (commands[:, 0] == held).all(axis=1).sum() == pytest.approx(seconds, abs=0.05)
    assert [driver.obeyed(robot, {}) for robot in (0, 1)] == [True, False]


def test_a_slanted_driver_crosses_at_its_bearing():
    x, y, _ = drive(Steered(0.5, 0.5, math.radians(30)), Obedience())[1][0]
    assert math.degrees(math.atan2(y, x)) == pytest.approx(30, abs=0.1)


@pytest.mark.parametrize(
    ("kind", "edge", "outward"),
    [(StairFlightCfg, 0.4, -1), (PyramidStairsCfg, 0.4, 1), (InvertedPyramidStairsCfg, 0.4, -1)],
)
def test_nosing_overhangs_the_riser_and_leaves_room_under_it(kind, edge, outward):
    stairs = kind(step_height_range=(0.17, 0.17), step_width_range=(0.28, 0.28), nosing_range=(0.025, 0.025))
    tile = stairs.build(1.0, np.random.default_rng(0))
    on, off = tile_heights(tile, torch.tensor([[edge + outward * 0.024, 0], [edge + outward * 0.026, 0]])).tolist()
    under = np.array([edge + outward * 0.01, 0, on - 0.03])
    assert on - off == pytest.approx(0.17, abs=1e-4)
    assert not any((np.abs(under - box.center) < box.half_size).all() for box in tile.boxes)


def rows_of(task, course, trials, protocol="strict", only=None):
    policy = TrainedPolicy.load("pretrained", task)
    fitted = course_for(policy, course)
    cases = [case for case in fitted.cases(Selection()) if only is None or case.label in only]
    rows = evaluate(backend_for_policy(policy, PROTOCOLS[protocol]), fitted, cases, trials, 0)
    return {row["label"]: row for row in rows}


def test_the_operator_course_finds_out_a_policy_that_never_stops():
    rows = rows_of("Shappy-Stairs-Gentle-v0", "operator", 4, only=("release_up 4 cm", "idle", "straight 4 cm"))
    assert [row["disobeyed"] + row["fell"] for row in rows.values()] == [4, 0, 4]
    assert rows["release_up 4 cm"]["stopping_distance"] > 0.12 and headline(list(rows.values())) == "climbs 4 cm"


def test_the_shipped_policy_stops_on_the_way_up_and_stands():
    rows = rows_of(BLIND, "operator", 10, only=("release_up 8 cm", "idle", "held_up"))
    assert len(rows) == 3 and all(row["fell"] <= 1 and row["crossed"] >= 7 for row in rows.values())


def test_the_shipped_policy_crosses_unsteered_and_at_a_slant():
    rows = rows_of(BLIND, "operator", 10, only=("unsteered 8 cm", "slanted 8 cm"))
    assert len(rows) == 2 and all(row["crossed"] >= 7 for row in rows.values())


@pytest.mark.xfail(reason="the shipped policy misses some of these rows: see docs/results.md")
def test_the_shipped_policy_stops_going_down_turns_round_and_creeps():
    rows = rows_of(BLIND, "operator", 10, only=("release_down 8 cm", "turn_round 4 cm", "creep 6 cm"))
    assert len(rows) == 3 and all(row["fell"] <= 1 and row["crossed"] >= 7 for row in rows.values())


def test_the_shipped_house_policy_climbs_a_storey():
    assert rows_of("Shappy-Stairs-House-v0", "house", 8, only=["straight 17 cm"])["straight 17 cm"]["crossed"] >= 6


def test_the_noise_is_annealed_away_and_comes_back_when_a_run_is_given_more_time(tmp_path):
    def noise():
        return TrainedPolicy.load(tmp_path).actor.distribution.log_std_param.exp().max().item()

    annealing = "agent.algorithm.annealing.steps=[25%, 60%]"
    assert cli("train", "--task", BLIND, "--max_iterations", 4, "--log_dir", tmp_path, *QUICK, annealing) == 0
    assert noise() == pytest.approx(0.06)
    seen = []
    watch = [lambda trainer, last: seen.append(trainer.algorithm.actor.distribution.log_std_param.exp().max().item())]
    train(None, TrainOptions(resume=tmp_path, max_iterations=20, monitors=watch))
    assert seen[0] == pytest.approx(0.2) and seen[-1] == pytest.approx(0.06)


def test_standing_still_against_the_stick_is_a_failure_and_moving_on_after_its_release_is_penalised():
    cfg = plain_cfg(3)
    cfg.terminations = {"disobeyed": TerminationTermCfg(mdp.ignores_command, {**COMMAND, "patience": 0.3})}
    cfg.rewards = {"overrun": RewardTermCfg(mdp.overrun, {**COMMAND, "allowed": 0.05}, 1.0)}
    env = make(cfg)
    env.command_manager.drive(torch.tensor([[-0.3, 0, 0], [0, 0, 1.0], [0, 0, 0]]))
    ended = torch.stack([run(env, 1)[2] for _ in range(20)])
    assert ended.any(dim=0).tolist() == [True, True, False] and not ended[:13].any()
    penalties = []
    for shift in (0.03, 0.04):
        env.sim.qpos[:, 0] += shift
        env.sim.qvel[:, 0] = 0.5
        penalties.append(run(env, 1)[1][2])
    assert penalties[0] == 0 < penalties[1]
