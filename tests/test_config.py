import dataclasses

import pytest

from helpers import make, plain_cfg, task_setup
from shappy_lab import mdp
from shappy_lab.config import (
    apply_override,
    configclass,
    from_data,
    per_device,
    read_yaml,
    resolve_for_device,
    to_data,
    write_yaml,
)
from shappy_lab.envs import ManagerBasedRLEnvCfg, list_tasks
from shappy_lab.errors import ConfigError
from shappy_lab.managers import RewardTermCfg
from shappy_tasks import BlindStairsCfg


@configclass
class Terms:
    first = RewardTermCfg(func=mdp.is_alive, weight=1.0)
    second: RewardTermCfg = RewardTermCfg(func=mdp.action_l2, weight=2.0)
    third = RewardTermCfg(func=mdp.base_height_l2, weight=3.0, params={"target_height": 0.1})
    fourth: RewardTermCfg = dataclasses.field(default_factory=lambda: RewardTermCfg(func=mdp.is_alive, weight=4.0))


def test_terms_keep_declaration_order_with_or_without_annotations():
    @configclass
    class Changed(Terms):
        fifth = RewardTermCfg(func=mdp.is_alive, weight=5.0)
        second = RewardTermCfg(func=mdp.is_alive, weight=-2.0)
        third = None

    cfg = plain_cfg()
    cfg.rewards = Changed()
    rewards = make(cfg).reward_manager
    assert rewards.active_terms == ["first", "second", "fourth", "fifth"]
    assert rewards.weights.tolist() == [1, -2, 4, 5]


def test_instances_share_no_defaults():
    one, other = Terms(), Terms()
    one.third.params["target_height"], one.first.weight = 9.0, 9.0
    assert (other.third.params["target_height"], other.first.weight, Terms().first.weight) == (0.1, 1.0, 1.0)


def test_a_misspelt_field_is_an_error_wherever_it_is_written():
    with pytest.raises(ConfigError, match="Did you mean 'weight'"):
        RewardTermCfg(func=mdp.is_alive, wieght=1.0)
    with pytest.raises(ConfigError, match="Valid names: first, second, third"):
        Terms().secnod = None
    with pytest.raises(ConfigError, match="Did you mean 'episode_length_s'"):

        @configclass
        class Typo(ManagerBasedRLEnvCfg):
            episode_lenght_s = 5.0


def test_an_override_changes_one_value_in_place():
    cfg = task_setup().env
    expected = to_data(cfg)
    apply_override({"env": cfg}, "env.rewards.progress.weight=2e-1")
    apply_override({"env": cfg}, "env.events.push=None")
    expected["rewards"]["progress"]["weight"], expected["events"]["push"] = 0.2, None
    assert to_data(cfg) == expected
    assert list(to_data(cfg)["rewards"]) == list(expected["rewards"])
    assert BlindStairsCfg().rewards.progress.weight != 0.2


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("env.rewards.progres.weight=1", "Did you mean 'progress'"),
        ("enf.seed=1", "Valid names: env"),
        ("env.seed", "an override looks like"),
        ("env.seed.x=1", "has no fields"),
        ("env.seed=[1", "not valid YAML"),
        ("env.sim.dt=fast", "env.sim.dt = 'fast'"),
        ("env.sim=None", "env.sim = None"),
        ("env.scene.robot=None", "robot must be"),
        ("env.decimation=2.5", "env.decimation"),
        ("env.scene.num_envs=100000000", "env.scene.num_envs"),
        ("env.rewards.progress.weight=.nan", "not a number"),
        ("env.rewards.progress=3", "must be a RewardTermCfg or None"),
        (
            "env.rewards.progress.params.speed=1",
            "unknown parameter 'speed'.*command_name, enough, min_speed, asset_cfg",
        ),
        (
            "env.rewards.progress.params.command_name=walk",
            "env.rewards.progress: unknown command 'walk'.*base_velocity",
        ),
        ("env.rewards.track_ang_vel_z_exp.params.std=0", "params.std = 0"),
        (
            "env.rewards.abduction.params.asset_cfg.name=dog",
            "unknown scene entity 'dog'.*robot, terrain, contact_forces",
        ),
        ("env.rewards.abduction.params.asset_cfg.joint_names=wing.*", "'wing.*' matches no joint.*leg_front_r_1"),
        ("env.scene.contact_forces.body_names=paw", "env.scene.contact_forces: 'paw' matches no body"),
        ("env.events.reset_base.params.pose_range.yaaw=[0, 1]", "pose_range"),
        ("env.commands.base_velocity.ranges.lin_vel_x=[1, -1]", "lower bound comes first"),
        ("env.scene.terrain.sub_terrains.stairs.step_width_range=[-0.1, 0.1]", "step_width_range"),
        ("env.scene.terrain.sub_terrains.stairs.step_height_range=[1, 8]", "step_height_range .* in metres"),
    ],
)
def test_bad_settings_fail_at_build_time_and_name_the_cause(override, message):
    cfg = task_setup().env
    with pytest.raises(ConfigError, match=message):
        apply_override({"env": cfg}, override)
        make(cfg)


def test_a_missing_parameter_is_named():
    cfg = plain_cfg()
    cfg.rewards.extra = RewardTermCfg(func=mdp.base_height_l2, weight=1.0)
    with pytest.raises(ConfigError, match=r"env\.rewards\.extra\.params\.target_height must be set"):
        make(cfg)


def test_device_defaults_are_chosen_once():
    values = {"size": per_device(cpu=1, cuda=2)}
    resolve_for_device(values, "cuda:0")
    resolve_for_device(values, "cpu")
    assert values == {"size": 2}


@pytest.mark.parametrize("task", [task.id for task in list_tasks()])
def test_saved_configs_load_to_the_same_data(task, tmp_path):
    setup = task_setup(task)
    for cfg in (setup.env, setup.agent):
        write_yaml(tmp_path / "saved.yaml", to_data(cfg))
        assert to_data(from_data(read_yaml(tmp_path / "saved.yaml"), cfg, "cfg")) == to_data(cfg)


def test_the_saved_config_decides_and_not_the_task_as_it_is_today():
    saved, today = to_data(task_setup().env), task_setup().env
    today.rewards.added_later = RewardTermCfg(func=mdp.is_alive, weight=1.0)
    today.rewards.progress.weight = 77.0
    del vars(today.rewards)["alive"]
    assert to_data(from_data(saved, today, "env")) == saved


@pytest.mark.parametrize("name", ["os.system", "builtins.eval", "shappy_lab.load_task_file", "antigravity.fly"])
def test_a_saved_name_reaches_only_terms(name):
    cfg = task_setup().env
    saved = to_data(cfg)
    saved["rewards"]["alive"]["func"] = name
    with pytest.raises(ConfigError, match=f"unknown name '{name}'"):
        from_data(saved, cfg, "env")


def test_yaml_is_read_as_editors_save_it_and_builds_no_objects(tmp_path):
    path = tmp_path / "edited.yaml"
    for encoding in ("utf-8-sig", "utf-16"):
        path.write_bytes("# a comment\r\nrate: 1e-3\r\nname: no\r\n".encode(encoding))
        assert read_yaml(path) == {"rate": 0.001, "name": "no"}
    path.write_text("rate: !!python/object/apply:os.getcwd []")
    with pytest.raises(ConfigError, match="not valid YAML"):
        read_yaml(path)
