"""Waypoints, goals, the gait clock, footing rewards, the zero floor and Constraints as Terminations."""

import math

import pytest
import torch

from helpers import flight, group, make, place, plain_cfg, run, task_setup
from shappy_lab import mdp
from shappy_lab.deploy.controllers import ExportRefused
from shappy_lab.deploy.export import controller_files
from shappy_lab.managers import ConstraintTermCfg, ObservationTermCfg, RewardTermCfg, SceneEntityCfg
from shappy_lab.mdp.mirror import group_mirror
from shappy_lab.rl import RslRlVecEnvWrapper
from shappy_lab.rl.networks.models import Policy
from shappy_lab.runs.policy import TrainedPolicy
from shappy_lab.scene import TerrainGeneratorCfg
from shappy_lab.sensors import RayCasterCfg, RingPatternCfg
from shappy_lab.training.trainer import Trainer
from shappy_terrains import HurdleTrackCfg, StairFlightCfg
from test_learning import collect, small_agent, toy_trainer, train

FEET = SceneEntityCfg("contact_forces", body_names="foot_.*")
IT = {"command_name": "it"}


def commanded(command, rewards, terrain=None, **settings):
    """One robot without physics, under a command named `it`."""
    cfg = plain_cfg(1, terrain=terrain).replace(commands={"it": command}, rewards=rewards, **settings)
    cfg.observations = {"policy": group(command=ObservationTermCfg(mdp.generated_commands, IT))}
    cfg.terminations.crossed = None
    env = make(cfg)
    env.sim.step = env.sim.refresh
    assert env.capture_check.problems == {}
    return env, env.command_manager.get_term("it")


def test_waypoints_reward_progress_toward_them_and_advance_after_a_dwell():
    rewards = {
        "speed": RewardTermCfg(mdp.track_waypoint_velocity, IT, 1.5),
        "facing": RewardTermCfg(mdp.track_waypoint_heading, IT, 0.5),
    }
    env, term = commanded(
        mdp.WaypointCommandCfg(speed_range=(0.6, 0.6)), rewards, TerrainGeneratorCfg({"track": HurdleTrackCfg()})
    )
    route = env.scene.terrain.tiles[0].waypoints
    env.sim.qvel[0, :2] = torch.tensor([0.3, 0.4])
    assert run(env, 1)[1] / 0.02 == pytest.approx(1.25)
    place(env, (route[0][0], -0.1, 1.0), (math.cos(-1.5), 0, 0, math.sin(-1.5)))
    bearings = run(env, 4)[0]["policy"][0, 1:]
    assert term.index == 0 and bearings[0] == pytest.approx(math.pi / 2 + 3 - 2 * math.pi, abs=1e-4)
    run(env, 1)
    assert term.index == 1 and term.target[0].tolist() == pytest.approx(route[1])
    term.command[:, 0] = 0
    assert env.reward_manager.terms["speed"]() == 0


def test_a_robot_at_a_tracks_last_waypoint_has_crossed_it():
    track = task_setup("Shappy-Parkour-Blind-v0").env.scene.terrain.sub_terrains["step"]
    env, _ = commanded(mdp.WaypointCommandCfg(), {}, TerrainGeneratorCfg({"track": track}))
    place(env, (env.scene.terrain.tiles[0].waypoints[-1][0] - mdp.WaypointCommandCfg().radius, 0.0, 0.16))
    assert env.scene.terrain.crossed(env.scene.robot.data.foot_pos_w)


def test_a_goal_pays_only_for_the_final_position_and_its_time_out_is_not_bootstrapped():
    rewards = {"final": RewardTermCfg(mdp.final_position, IT, 1.0)}
    env, term = commanded(
        mdp.GoalCommandCfg(distance_range=(1, 1)), rewards, episode_length_s=3.0, is_finite_horizon=True
    )
    assert term.command[0, :2].norm() == pytest.approx(1) and term.command[0, 2] == 3
    wrapper = RslRlVecEnvWrapper(env)
    steps = [run(wrapper, 1) for _ in range(150)]
    assert sum(step[1] for step in steps[:100]) == 0 and sum(step[1] for step in steps) == pytest.approx(0.5, abs=1e-5)
    assert (
        steps[-1][2] == 1
        and not steps[-1][3]["time_outs"]
        and steps[-2][0]["policy"][0, 2] == pytest.approx(0.02, abs=1e-5)
    )


def test_the_direction_reward_guides_until_goals_are_reached_and_stalling_is_penalised():
    rewards = {
        "way": RewardTermCfg(mdp.goal_direction, {**IT, "memory": 2.0}, 1.0),
        "stall": RewardTermCfg(mdp.stalling, IT, -1.0),
    }
    env, term = commanded(mdp.GoalCommandCfg(), rewards, flight(0.02), episode_length_s=0.1)
    assert term.target[0, 0] > env.scene.terrain.finish and run(env, 1)[1] / 0.02 == pytest.approx(-1)
    env.sim.qvel[0, :2] = torch.tensor([0.3, 0.4])
    assert run(env, 1)[1] / 0.02 == pytest.approx(0.6)
    for _ in range(13):
        env.sim.qpos[:, :2] = term.target
        run(env, 1)
    env.sim.qvel[0, :2] = torch.tensor([0.3, 0.4])
    assert run(env, 1)[1] == 0


def test_a_goal_policy_is_not_exported_as_if_it_took_velocities():
    with pytest.raises(ExportRefused, match="follows a GoalCommand"):
        controller_files(TrainedPolicy(task_setup("Shappy-Stairs-Goal-v0")))


def test_the_gait_clock_trots_and_swing_height_is_measured_from_the_terrain():
    rewards = {
        "height": RewardTermCfg(mdp.swing_height_l2, IT, -30.0),
        "force": RewardTermCfg(mdp.swing_force, {**IT, "sensor_cfg": FEET}, -4.0),
        "speed": RewardTermCfg(mdp.stance_velocity, IT, -4.0),
    }
    env, _ = commanded(
        mdp.SwingHeightCommandCfg(height_range=(0.1, 0.1), frequency_range=(2.5, 2.5)), rewards, flight(0.04)
    )
    sines = run(env, 5)[0]["policy"][0, 2:]
    assert sines.abs().tolist() == pytest.approx([1] * 4, abs=1e-5) and sines[0] == sines[3] == -sines[1] == -sines[2]
    assert group_mirror(env, "policy")[0].tolist() == [0, 1, 3, 2, 5, 4]
    env.sim.qvel[0, 0] = 1.0
    place(env, (0.92, 0.0, 0.2 + 0.07 + 0.14135 - 0.00005))  # on the landing, with every foot centre 7 cm above it
    env.scene["contact_forces"].data.net_forces_w[:] = torch.tensor([0, 0, 10.0])
    values = [
        -30 * env.reward_manager.terms["height"](),
        *(env.reward_manager.terms[name]() for name in ("force", "speed")),
    ]
    assert [value.item() for value in values] == pytest.approx(
        [2 * -0.075, (1 - math.exp(-1)) / 2, (1 - math.exp(-0.1)) / 2], abs=1e-3
    )


def footing_env(func, radius, level=0, **params):
    stairs = StairFlightCfg(step_height_range=(0.03, 0.03), num_steps_range=(1, 1))
    cfg = plain_cfg(1, terrain=TerrainGeneratorCfg({"stairs": stairs}, num_rows=5))
    cfg.scene.rings = RayCasterCfg(RingPatternCfg([radius]), "foot_.*")
    cfg.rewards = {
        "it": RewardTermCfg(func, {"scanner_cfg": SceneEntityCfg("rings"), "sensor_cfg": FEET, **params}, 1.0)
    }
    env = make(cfg)
    env.scene.terrain.terrain_levels.fill_(level)
    env.reset()
    return env, env.scene["contact_forces"].data.in_contact[0, -4:], env.scene.robot.data.foot_pos_w[0]


def test_lees_clearance_is_the_share_of_swinging_feet_above_the_ground_around_them():
    env, touching, feet = footing_env(mdp.feet_above_terrain, 0.1)
    place(env, (0.28, 0.0, 0.2))
    touching[2:], feet[:2, 2] = True, torch.tensor([0.05, 0.02]) + 0.01995
    assert env.reward_manager.terms["it"]() == 0.5
    touching[:] = True
    assert env.reward_manager.terms["it"]() == 0


@pytest.mark.parametrize(("level", "expected"), [(4, 2), (3, 0)])
def test_feet_on_an_edge_count_above_a_level(level, expected):
    env, touching, _ = footing_env(mdp.feet_on_edge, 0.015, level, drop=0.02)
    place(env, (0.34, 0.0, 0.2))
    touching[:] = True
    assert env.reward_manager.terms["it"]() == expected


def test_the_zero_floor_comes_before_the_termination_reward_and_its_share_is_logged():
    cfg = plain_cfg(4)
    collisions = RewardTermCfg(lambda env: torch.arange(4.0), {}, -1.0, "style")
    cfg.rewards = {"tracking": RewardTermCfg(mdp.is_alive, {}, 1.5), "collisions": collisions}
    cfg.rewards["end"], cfg.only_positive_rewards = (
        RewardTermCfg(lambda env: torch.arange(4) == 3, {}, -50.0, after_floor=True),
        True,
    )
    env = make(cfg)
    assert run(env, 1)[1].tolist() == pytest.approx([0.03, 0.01, 0, -1])
    assert torch.allclose(env.reward_manager.group_rewards.sum(dim=1), env.reward_buf)
    assert env.pop_log()["Metrics/floored_reward_share"] == 0.5


def constrained(values, terrain=None, **settings):
    cfg = plain_cfg(len(values), terrain=terrain)
    cfg.rewards, cfg.constraints = (
        {"alive": RewardTermCfg(mdp.is_alive, {}, 50.0)},
        {"c": ConstraintTermCfg(lambda env: values, **settings)},
    )
    return make(cfg)


def test_violations_become_termination_probabilities_that_scale_the_reward():
    values = torch.tensor([2.0, -1.0])
    env = constrained(values, max_p=0.25)
    assert run(env, 1)[4]["termination_probability"].tolist() == [0.25, 0]
    values[:] = torch.tensor([4.0, 1.0])
    env.reset()
    _, reward, terminated, _, extras = run(env, 1)
    assert (
        extras["termination_probability"].tolist() == pytest.approx([0.25, 0.11905], abs=1e-5) and not terminated.any()
    )
    assert reward.tolist() == pytest.approx([0.75, 0.88095], abs=1e-5)
    assert env.state_dict()["terms"]["env.constraints.c/scale"]["typical"] == pytest.approx(2.1)
    assert env.pop_log()["Constraint_Violation/c"] == 0.75 and env.capture_check.problems == {}


def test_soft_constraints_ramp_and_style_constraints_are_lifted_near_steps():
    env = constrained(torch.ones(2), flight(0.03), max_p=0.25, ramp_steps=8, level_ground_only=True)
    place(env, [(0.0, 0.0, 0.165), (0.25, 0.0, 0.165)])
    seen = torch.stack([run(env, 1)[4]["termination_probability"] for _ in range(5)])
    assert seen[:, 0].tolist() == pytest.approx([1 / 16, 1 / 12, 1 / 8, 1 / 4, 1 / 4]) and not seen[:, 1].any()


def test_a_termination_probability_reaches_the_returns():
    env = constrained(torch.ones(4), max_p=0.1)
    agent = small_agent()
    agent.num_steps_per_env = 2
    trainer = Trainer(env, agent)
    storage, ppo = collect(trainer), trainer.algorithm
    assert not storage.rollout.dones.any() and storage.rewards.flatten().tolist() == pytest.approx([0.9] * 8)
    # With V = 1 and then 2, and a second step whose advantage is 0.5.
    last = Policy(ppo.critic)(env.get_observations())
    storage.values[0], storage.values[1], storage.rewards[1] = 1.0, 2.0, 2.5 - 0.99 * 0.9 * last
    ppo.finish_rollout(trainer.env.get_observations())
    assert (storage.returns - storage.values)[:, 0, 0].tolist() == pytest.approx(
        [0.9 + 0.99 * 0.9 * 2 - 1 + 0.99 * 0.95 * 0.9 * 0.5, 0.5], abs=1e-5
    )


def test_a_constraint_holds_a_policy_back_from_what_the_reward_wants():
    rewards = {"more": RewardTermCfg(lambda env: env.action_manager.action[:, 0].sigmoid(), {}, 50.0)}
    limit = {"limit": ConstraintTermCfg(lambda env: (env.action_manager.action[:, 0] > 1).float())}
    means = []
    for constraints in (None, limit):
        trainer = toy_trainer(rewards, constraints=constraints)
        train(trainer, 15)
        means.append(Policy(trainer.algorithm.actor)(trainer.env.get_observations())[:, 0].mean())
    assert means[0] > 1.5 and 0.1 < means[1] < 1
