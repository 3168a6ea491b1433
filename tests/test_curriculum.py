import pytest
import torch

from helpers import make, run, task_setup
from shappy_lab.rotations import quat_from_euler_xyz, rotate_xy
from shappy_tasks.shappy.tasks import only

STAIR_TASKS = ["Shappy-Stairs-Blind-v0"]


def ghost_env(task, num_envs):
    """The task without physics, so that a test can move the robots by hand."""
    cfg = task_setup(task, num_envs).env
    cfg.events.push = cfg.rewards = cfg.observations.critic = cfg.observations.estimates = None
    only(cfg.curriculum, "terrain_levels")
    env = make(cfg)
    env.sim.step = env.sim.refresh
    return env


def track(env, blocked):
    """Move each robot exactly as commanded, except where `blocked` stops it at the first riser."""
    data, command = env.scene.robot.data, env.command_manager.get_command("base_velocity")
    position = data.root_pos_w[:, :2] + env.step_dt * rotate_xy(data.heading_w, command[:, :2])
    position[:, 0] = torch.where(blocked, position[:, 0].clamp(max=0.15), position[:, 0])
    yaw = data.heading_w + env.step_dt * command[:, 2]
    env.sim.qpos[:, :2], env.sim.qpos[:, 2], env.sim.qpos[:, 3:7] = (
        position,
        5.0,
        quat_from_euler_xyz(0 * yaw, 0 * yaw, yaw),
    )
    return run(env, 1)


@pytest.mark.parametrize("task", STAIR_TASKS)
def test_an_ideal_tracker_earns_promotion_and_one_that_stops_at_the_first_riser_never_does(task):
    env = ghost_env(task, 200)
    stairs, blocked = env.scene.terrain.has_lane, torch.arange(200) % 4 == 0
    first, passed = torch.ones(200, dtype=torch.bool), torch.zeros(200, dtype=torch.bool)
    for _ in range(env.max_episode_length):
        _, _, terminated, time_outs, _ = track(env, blocked)
        passed |= first & env.termination_manager.get_term("crossed")
        first &= ~(terminated | time_outs)
    for kind in env.scene.terrain.terrain_types[stairs].unique():
        assert passed[(env.scene.terrain.terrain_types == kind) & ~blocked].float().mean() >= 0.9
    assert not passed[blocked | ~stairs].any()


def test_levels_open_as_they_are_passed_and_easy_ones_stay_in_the_mix():
    env = ghost_env("Shappy-Stairs-Blind-v0", 300)
    terrain = env.scene.terrain
    for _ in range(60):  # a robot that passes up to 4 cm at once, and falls on anything higher
        able = terrain.rise < 0.0401
        env.sim.qpos[:, :7] = torch.tensor([5.0, 0, 5, 1, 0, 0, 0], dtype=torch.float64)
        env.sim.qpos[~able, 3:7] = torch.tensor([0.0, 1, 0, 0], dtype=torch.float64)
        run(env, 1)
    log = env.pop_log()
    assert log["Curriculum/terrain_levels/stairs/passed_cm"] == pytest.approx(4.0)
    assert 2.5 < log["Curriculum/terrain_levels/stairs/mean_cm"] < 4.0 and not any("flat" in key for key in log)
    counts = terrain.terrain_levels[terrain.terrain_types == 0].bincount()
    assert len(counts) == 8 and counts.min() > 0 and counts.argmax() == 7
    assert (terrain.rise == 0).float().mean() == pytest.approx(
        env.cfg.scene.terrain.sub_terrains["flat"].proportion, abs=0.01
    )


def test_a_ramp_scales_only_its_group():
    cfg = task_setup(num_envs=10).env
    cfg.curriculum.penalties.params.update(steps=100, start=0.2)
    env = make(cfg)
    rewards, scales = env.reward_manager, []
    for _ in range(3):
        run(env, 5)
        scales.append([rewards.scales[rewards.index_of(name)].item() for name in ("action_rate_l2", "progress")])
    assert scales == [[pytest.approx(0.6), 1], [1, 1], [1, 1]]


def test_standing_in_a_lane_fails_after_the_patience_and_creeping_on_does_not():
    cfg = task_setup(num_envs=10).env
    cfg.terminations.stuck.params["patience"], cfg.events.push = 0.5, None
    env = make(cfg)
    env.sim.step, stuck = env.sim.refresh, torch.zeros(10, dtype=torch.long)
    for _ in range(30):
        env.sim.qpos[::2, 0] += 0.003
        run(env, 1)
        stuck += env.termination_manager.get_term("stuck")
    assert stuck.tolist() == [0, 1, 0, 1, 0, 1, 0, 1, 0, 0], "the last two are on flat ground, with no lane"


def test_a_range_changed_at_resume_wins_over_the_saved_one_and_the_others_are_restored():
    cfg = task_setup().env
    first = make(cfg)
    first.command_manager.get_term("base_velocity").ranges[:2] = torch.tensor([-3.0, 3.0])
    cfg.commands.base_velocity.ranges.lin_vel_x = (0.0, 0.25)
    second = make(cfg)
    second.load_state_dict(first.state_dict())
    assert second.command_manager.get_term("base_velocity").ranges[:2].tolist() == [[0, 0.25], [-3, 3]]


def test_a_focus_leaves_the_lower_levels_only_their_floor():
    env = ghost_env("Shappy-Stairs-Blind-v0", 300)
    sampler, terrain = env.curriculum_manager.terms["terrain_levels"].func, env.scene.terrain
    sampler.attempts.fill_(1e4)
    sampler.passes.fill_(5e3)
    env.cfg.curriculum.terrain_levels.params |= {"focus_from_level": 12, "focus_after": "50%"}
    shares = []
    for progress in (0.4, 0.6):
        env.clock.set_progress(progress)
        env.episode_length_buf.fill_(env.max_episode_length)
        run(env, 1)
        shares.append(float((terrain.terrain_levels[terrain.has_lane] < 12).float().mean()))
    assert shares == pytest.approx([12 / 21, 0.07], abs=0.08)
