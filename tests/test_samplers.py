"""The published curricula, schedules, and the check that promotion can be earned."""

import pytest
import torch

from helpers import BLIND, cli, flight, make, place, plain_cfg, run, task_setup
from shappy_lab import mdp
from shappy_lab.envs import list_tasks
from shappy_lab.envs.preflight import ideal_promotion_rates, preflight
from shappy_lab.errors import ConfigError
from shappy_lab.managers import CurriculumTermCfg, EventTermCfg, RewardTermCfg, SceneEntityCfg
from shappy_lab.mdp.particle_filter import particle_weights
from shappy_lab.mdp.terrain_curricula import learning_progress_weights
from shappy_lab.scene import TerrainGeneratorCfg
from shappy_terrains import PitCfg, StairFlightCfg

PITS = TerrainGeneratorCfg({"pit": PitCfg(pit_depth_range=(0.0, 0.09))}, num_rows=10, max_init_terrain_level=0)
STAIRS = TerrainGeneratorCfg(
    {"stairs": StairFlightCfg(step_width_range=(0.07, 0.2))}, num_rows=10, num_cols=6, max_init_terrain_level=0
)


def scripted(func, num_envs, terrain, **params):
    """An environment without physics, in which a test says how each episode ends."""
    cfg = plain_cfg(num_envs, terrain=terrain)
    cfg.curriculum, cfg.rewards = {"levels": CurriculumTermCfg(func, params)}, {}
    cfg.observations.critic = cfg.observations.estimates = cfg.terminations.crossed = None
    cfg.episode_length_s = 20.0
    return cfg


def start(cfg):
    env = make(cfg)
    env.sim.step = env.sim.refresh
    return env, env.curriculum_manager.terms["levels"].func


def end_episodes(env, x):
    env.episode_length_buf.fill_(env.max_episode_length)
    env.sim.qpos[:, 0], env.sim.qpos[:, 2] = torch.as_tensor(x), 3.0
    run(env, 1)


def test_half_tile_promotion_demotion_and_loop_back():
    env, _ = start(scripted(mdp.terrain_levels_vel, 64, PITS))
    levels = env.scene.terrain.terrain_levels
    levels.copy_(torch.tensor([5, 5, 5, 0] + [9] * 60))
    env.reset()
    assert levels[:4].tolist() == [5, 5, 5, 0], "a manual reset must not move anyone"
    env.command_manager.get_command("base_velocity")[:4, 0] = torch.tensor([1, 0.5, 0.25, 1])
    end_episodes(env, [4.1, 3, 3, 0] + [4.1] * 60)
    assert levels[:4].tolist() == [6, 4, 5, 0] and len(levels[4:].unique()) >= 8
    assert torch.equal(env.scene.terrain.tile_levels, levels)


def test_relaxed_demotion_compares_with_what_random_actions_achieve():
    cfg = scripted(mdp.terrain_levels_vel, 2, PITS, demotion="relaxed")
    cfg.episode_length_s = 2.0
    cfg.commands["base_velocity"] = mdp.UniformVelocityCommandCfg(
        ranges=mdp.UniformVelocityCommandCfg.Ranges((3, 3), (0, 0), (0, 0))
    )
    env, term = start(cfg)
    preflight(env)
    assert 0.01 < term.baseline.min() <= term.baseline.max() < 1
    term.baseline.fill_(0.3)
    env.scene.terrain.terrain_levels.fill_(5)
    env.reset()
    end_episodes(env, [0.2, 1.0])
    assert env.scene.terrain.terrain_levels.tolist() == [4, 5]


def test_stages_open_only_on_success_at_the_top_one_and_are_drawn_evenly():
    env, term = start(scripted(mdp.terrain_stages, 400, STAIRS))
    terrain = env.scene.terrain
    for _ in range(16):
        end_episodes(env, 9.0 * (terrain.tile_levels < 3))
    assert term.stage.tolist() == [3]
    assert (terrain.terrain_levels.bincount() / 400).tolist() == pytest.approx([0.25] * 4, abs=0.07)
    for _ in range(8):
        end_episodes(env, 9.0 * (terrain.tile_levels == 0))
    assert term.stage.tolist() == [3]


def test_learning_progress_favours_the_level_whose_return_is_rising():
    weights = learning_progress_weights(torch.tensor([[1.0, 0, -1]]), 0.0, 1.0)
    assert weights[0].tolist() == pytest.approx([0.6652, 0.2447, 0.0900], abs=1e-4)
    cfg = scripted(mdp.terrain_levels_by_learning_progress, 400, STAIRS, stage_steps=4, open_above=None)
    cfg.rewards = {
        "rising": RewardTermCfg(lambda env: (env.scene.terrain.tile_levels == 6) * env.total_steps / 400, {}, 50.0)
    }
    env, term = start(cfg)
    for _ in range(12):
        end_episodes(env, 0.0)
    assert (
        env.scene.terrain.terrain_levels.bincount().argmax() == 6
        and 0.01 < term.weights.min() < term.weights.max() > 0.6
    )


def test_learning_progress_opens_one_level_beyond_those_that_are_passed():
    env, _ = start(scripted(mdp.terrain_levels_by_learning_progress, 400, STAIRS, stage_steps=4))
    terrain = env.scene.terrain
    for _ in range(12):
        end_episodes(env, 9.0 * (terrain.tile_levels < 3))
    assert terrain.terrain_levels.unique().tolist() == [0, 1, 2, 3]


def test_particles_gather_where_the_robot_is_partly_successful():
    assert particle_weights(
        torch.tensor([[3.0, 0, 6], [0, 0, 0]]), torch.full((2, 3), 6.0)
    ).flatten().tolist() == pytest.approx([1 / 3, 0, 2 / 3] + [1 / 3] * 3)
    cfg = scripted(mdp.terrain_particle_filter, 200, STAIRS, particles=30)
    cfg.episode_length_s = 0.08
    env, term = start(cfg)
    env.command_manager.get_command("base_velocity")[:, 0] = 0.5
    terrain = env.scene.terrain
    for _ in range(240):  # always moving on low steps, three steps in four on levels 4 and 5 of wide treads, else stuck
        steps_moving = torch.where(
            terrain.tile_levels < 4, 4, 3 * ((terrain.tile_levels < 6) & (terrain.terrain_variants >= 3))
        )
        env.sim.qvel[:, 0] = 0.5 * (env.episode_length_buf < steps_moving)
        run(env, 1)
    level, variant = term.particles[0].float().mean(dim=0)
    assert term.generation > 20 and 3.8 < level < 5.2 and variant > 3.2
    assert [tile.tread for tile in terrain.tiles[:6]] == sorted(tile.tread for tile in terrain.tiles[:6])


def test_obstacles_are_seen_but_not_felt_until_they_turn_solid(backend):
    cfg = plain_cfg(1, backend, flight(0.03))
    cfg.curriculum = {"levels": CurriculumTermCfg(mdp.penetrable_obstacles, {"solid_after": 30})}
    feet = {"asset_cfg": SceneEntityCfg("robot", body_names="foot_front_r")}
    cfg.rewards = {"inside": RewardTermCfg(mdp.obstacle_penetration, feet, -0.01)}
    env, heights = make(cfg), []
    for _ in range(2):
        env.reset()
        place(env, (0.92, 0.0, 0.32))
        run(env, 40)
        heights.append(env.scene.robot.data.root_pos_w[0, 2].item())
        assert env.scene.ground.height == pytest.approx(0.15)
    assert heights == pytest.approx([0.157, 0.307], abs=0.01)
    env.sim.qvel[:], env.sim.qvel[:, 0], env.sim.qpos[0, 7:] = 0.0, 1.0, env.scene.robot.data.default_joint_pos[0]
    place(env, (0.92, 0.0, 0.1 + 0.14135))
    assert -0.01 * env.reward_manager.terms["inside"]() == pytest.approx(-0.0105105, abs=2e-6)


def grid_env(ranges):
    cfg = plain_cfg(1)
    cfg.commands = {
        "base_velocity": mdp.GridAdaptiveVelocityCommandCfg(ranges=ranges, resampling_time_range=(0.2, 0.2))
    }
    env = make(cfg)
    env.sim.step = env.sim.refresh
    return env, env.command_manager.get_term("base_velocity")


@pytest.mark.parametrize("falls", [False, True])
def test_a_tracked_command_cell_opens_its_neighbours_and_a_fall_does_not(falls):
    env, term = grid_env(mdp.UniformVelocityCommandCfg.Ranges((-0.1, 0.1), (0, 0), (-0.1, 0.1)))
    assert term.weights.sum() == 1 and term.command.abs().max() < 10 / 51
    for step in range(10):
        env.sim.qvel[:, [0, 5]] = term.command[:, [0, 2]].double()
        if falls and step == 5:
            place(env, (0.0, 0.0, 0.5), (0.0, 1.0, 0.0, 0.0))
        run(env, 1)
    assert term.weights[25, 25] / term.weights.sum() == pytest.approx(1 if falls else 1 / 2.6)
    assert torch.equal(env.state_dict()["terms"]["env.commands.base_velocity"]["weights"], term.weights)


def test_a_schedule_moves_a_weight_a_range_and_a_parameter_inside_the_captured_step():
    def ramp(target, end):
        return CurriculumTermCfg(mdp.schedule, {"target": target, "end": end, "after": 2, "steps": 4})

    cfg = plain_cfg(1)
    cfg.sim.gravity, cfg.rewards = (0, 0, 0), {"alive": RewardTermCfg(mdp.is_alive, {}, 0.0)}
    ranges = mdp.UniformVelocityCommandCfg.Ranges(lin_vel_x=(1, 1))
    cfg.commands = {"base_velocity": mdp.UniformVelocityCommandCfg(ranges=ranges, resampling_time_range=(0.02, 0.02))}
    cfg.events = {
        "push": EventTermCfg(mdp.push_by_setting_velocity, {"velocity_range": {"z": (0, 0)}}, "interval", (0.02, 0.02))
    }
    cfg.curriculum = {
        "weight": ramp("rewards.alive.weight", 200.0),
        "range": ramp("commands.base_velocity.ranges.lin_vel_x", (5, 5)),
        "push": ramp("events.push.params.velocity_range.z", (0.4, 0.4)),
    }
    env = make(cfg)
    rows = [
        (
            run(env, 1)[1].item(),
            env.command_manager.get_command("base_velocity")[0, 0].item(),
            env.sim.qvel[0, 2].item(),
        )
        for _ in range(7)
    ]
    expected = [[0, 0, 0, 1, 2, 3, 4], [1, 1, 2, 3, 4, 5, 5], [0, 0, 0.1, 0.3, 0.6, 1.0, 1.4]]
    torch.testing.assert_close(torch.tensor(rows).T, torch.tensor(expected), atol=1e-4, rtol=0)
    assert env.capture_check.problems == {}
    for target, message in (
        ("sim.dt", "cannot schedule"),
        ("rewards.alve.weight", "Did you mean"),
        ("events.push.params.velocity_range.z", "end is"),
    ):
        cfg.curriculum = {"bad": ramp(target, 1.0)}
        with pytest.raises(ConfigError, match=message):
            make(cfg)


@pytest.mark.parametrize(
    "func",
    [
        mdp.terrain_levels_vel,
        mdp.terrain_stages,
        mdp.terrain_levels_by_learning_progress,
        mdp.terrain_particle_filter,
        mdp.penetrable_obstacles,
    ],
)
def test_each_curriculum_is_capturable_and_resumes_with_another_number_of_environments(func):
    params = {"solid_after": 10} if func is mdp.penetrable_obstacles else {}
    (env, term), (other, twin) = (start(scripted(func, count, STAIRS, **params)) for count in (120, 7))
    for _ in range(5):
        end_episodes(env, 9.0)
    other.load_state_dict(env.state_dict())
    assert env.capture_check.problems == {} and term.passes.sum() > 0
    for name in set(term.checkpointed) - {"clock"}:
        assert torch.equal(getattr(term, name), getattr(twin, name)), name


@pytest.mark.parametrize(
    "task", [task.id for task in list_tasks() if "Flat" not in task.id and "Privileged" not in task.id]
)
def test_ideal_trackers_earn_promotion_on_every_kind_of_every_shipped_task(task):
    env = make(task_setup(task).env)
    rates = ideal_promotion_rates(env, env.curriculum_manager.terms["terrain_levels"].func.cfg)
    assert len(rates) == sum(env.scene.terrain.kind_has_finish)
    assert rates.pop("manoeuvres", 1.0) >= 0.7, "where the operator's turns use up some episodes' time"
    assert min(rates.values()) >= 0.9


def test_training_refuses_commands_that_walk_in_circles(tmp_path, capsys):
    circles = "env.commands.base_velocity={class: shappy_lab.UniformVelocityCommandCfg}"
    assert (
        cli("train", "--task", BLIND, "--device", "cpu", "--num_envs", 8, "--log_dir", tmp_path / "run", circles) == 1
    )
    assert "Random yaw rates make circles" in capsys.readouterr().err and not (tmp_path / "run").exists()


def test_a_scheduled_term_can_be_dropped_and_its_starting_weight_edited():
    cfg = task_setup().env
    cfg.rewards.overheating = cfg.terminations.stuck = None
    env = make(cfg)
    rewards = env.reward_manager
    rewards.get_term_cfg("track_lin_vel_xy_exp").weight = 7.0
    run(env, 2)
    assert rewards.weights[rewards.index_of("track_lin_vel_xy_exp")] == 7
