"""What reports, comparisons and the console conclude."""

import json
import logging
import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from helpers import BLIND, QUICK, cli, task_setup
from shappy_lab.config.overrides import split_values
from shappy_lab.errors import ConfigError
from shappy_lab.evaluation import comparison, comparison_text
from shappy_lab.evaluation.course import Case
from shappy_lab.evaluation.grouping import named_groups
from shappy_lab.evaluation.judge import OUTCOMES
from shappy_lab.evaluation.measures import MEASURES, Peak
from shappy_lab.evaluation.verdicts import sentences
from shappy_lab.training.symptoms import Symptoms

PRETRAINED = f"pretrained:{BLIND}"
SMALL = ["--num_envs", 8, "env.curriculum.terrain_levels=None", "agent.actor.hidden_dims=[8]"]


def row(rise, crossed, torque=0.9, tread=0.08, **outcomes):
    case = Case(rise, tread, 0.5)
    counts = dict.fromkeys(OUTCOMES, 0) | {"crossed": crossed, "stalled_on": 100 - crossed - sum(outcomes.values())}
    figures = {"hottest_joint_rms_torque": torque if crossed else None, "rated_torque": 1.0, "trials": 100}
    return vars(case) | counts | outcomes | figures | {"label": case.label, "course": "stairs", "protocol": "strict"}


def test_the_answer_names_the_highest_rise_how_it_fails_above_and_the_hottest_case():
    rows = [row(0.04, 100), row(0.06, 90), row(0.08, 60, fell=30), row(0.1, 95), row(0.04, 10, 1.2, tread=0.24)]
    narrow, wide, motors = sentences(rows)
    assert narrow.endswith("climbs 6 cm, in 90 of 100 trials. At 8 cm it crosses 60 of 100, and falls in 30.")
    assert "does not climb 4 cm" in wide and "stalls on the way in 90" in wide
    assert "over their rating of 1 N·m in 1 of 5" in motors and "1.20 N·m RMS, at 4 cm on 240 mm" in motors


def summary_of(rank_by="crossed", **groups):
    """Each group is a list of seeds, and each seed a row."""
    entries = []
    for name, seeds in groups.items():
        for seed, own in enumerate(seeds):
            setup = SimpleNamespace(task=BLIND, agent_name=name, env=SimpleNamespace(seed=seed))
            policy = SimpleNamespace(path=Path(f"{name}{seed}"), setup=setup)
            entries.append(comparison.Entry(name, policy, 1, 1.0, True, [own], {}))
    summary = comparison.summarise(entries, rank_by)
    return {group["name"]: group["against_best"] for group in summary["groups"]}, comparison_text.sentences(summary)[0]


@pytest.mark.parametrize(
    ("first", "second", "verdicts", "words"),
    [
        ([0, 0], [0, 0], {"a": "tied", "b": "tied"}, "no winner"),
        ([70], [70], {"a": "tied", "b": "tied"}, "no winner"),
        ([70], [75], {"b": "ahead", "a": "unknown"}, "no clear winner"),
        ([0, 0], [1, 1], {"b": "ahead", "a": "within noise"}, "no clear winner"),
        ([50, 90, 60], [80, 82, 79], {"b": "ahead", "a": "within noise"}, "no clear winner"),
        ([50, 52, 48], [80, 82, 79], {"b": "best", "a": "worse"}, "b wins"),
        ([5], [95], {"b": "best", "a": "worse"}, "b wins"),
    ],
)
def test_best_means_better_than_the_others(first, second, verdicts, words):
    found, sentence = summary_of(a=[row(0.04, n) for n in first], b=[row(0.04, n) for n in second])
    assert found == verdicts and words in sentence


def test_by_a_measure_lower_is_better_and_a_run_without_it_comes_last():
    groups = {"none": [row(0.04, 0)] * 2, "hot": [row(0.04, 100, 1.3)] * 2, "cool": [row(0.04, 80, 0.8)] * 2}
    found, _ = summary_of("hottest_joint_rms_torque", **groups)
    assert list(found.items()) == [("cool", "best"), ("hot", "worse"), ("none", "no figure")]


def test_on_the_joystick_course_an_untrained_run_loses_to_a_shipped_policy(run_folder, tmp_path, capsys):
    assert (
        cli("compare", "--runs", run_folder, PRETRAINED, "--course", "joystick", "--trials", 1, "--log_dir", tmp_path)
        == 0
    )
    summary = json.loads((tmp_path / "comparison.json").read_text())
    best, untrained = summary["groups"]
    assert (best["name"], best["against_best"], untrained["scores"]) == (PRETRAINED, "best", [pytest.approx(1 / 21)])
    assert len(set(summary["rows"])) == 21 and f"{PRETRAINED} wins" in (tmp_path / "comparison.html").read_text()


def test_compare_trains_each_seed_once_and_groups_them(tmp_path, capsys):
    course = ["--rise", 0.02, "--trials", 1, "--log_dir", tmp_path]
    command = ["compare", "--task", BLIND, "--seeds", 2, *course, "--agent", "ppo", "moe_mlp", *SMALL]
    assert cli(*command, "--max_iterations", 1) == 0
    groups = json.loads((tmp_path / "comparison.json").read_text())["groups"]
    described = {group["name"]: (len(group["runs"]), group["steps"], group["against_best"]) for group in groups}
    assert described == dict.fromkeys(("ppo", "moe_mlp"), (2, 8 * 12, "tied"))
    assert cli(*command, "--max_iterations", 2) == 1
    assert "other max_iterations" in capsys.readouterr().err
    assert cli("compare", "--runs", tmp_path / "ppo_seed0", tmp_path / "moe_mlp_seed1", *course) == 0
    assert "one seed" in capsys.readouterr().out


def test_a_sweep_trains_side_by_side_and_names_its_groups_by_the_value(tmp_path, error):
    command = ["compare", "--task", BLIND, "--seeds", 1, "--max_iterations", 1, "--rise", 0.02, "--trials", 1, *SMALL]
    command += ["--log_dir", tmp_path / "study", "--jobs", 2]
    assert "weight" in error(*command, "--sweep", "env.rewards.alive.weight=1,heavy") and not any(tmp_path.iterdir())
    assert "unknown measure" in error(*command, "--sweep", "env.rewards.alive.weight=1,2", "--rank_by", "luck")
    assert cli(*command, "--sweep", "env.rewards.alive.weight=0.5,2", "--rank_by", "front_swing_height") == 0
    groups = json.loads((tmp_path / "study/comparison.json").read_text())["groups"]
    assert {group["name"] for group in groups} == {"alive.weight=0.5", "alive.weight=2.0"}


def test_a_whole_config_that_is_swept_names_its_group():
    policies = [SimpleNamespace(path=Path(name), setup=task_setup()) for name in "ab"]
    values = [None, {"class": "shappy_lab.ValueHeadsCfg", "per_terrain": True}]
    configs = [{"agent": {"algorithm": {"value_heads": value}}} for value in values]
    groups = named_groups(list(zip("ab", policies, configs, strict=True)))
    assert list(groups) == ["algorithm.value_heads=null", "algorithm.value_heads=ValueHeadsCfg"]


def test_a_sweeps_values_may_be_lists():
    assert split_values("agent.a=[1, 2],{x: 1, y: 2}, 3") == ["agent.a=[1, 2]", "agent.a={x: 1, y: 2}", "agent.a=3"]
    for text in ("agent.a=1", "agent.a=1,1", "agent.a=1,,2", "agent.a"):
        with pytest.raises(ConfigError, match="two or more different values"):
            split_values(text)


def test_a_new_measure_is_one_class_and_a_slow_walk_on_the_flat_is_crossed(tmp_path, monkeypatch, capsys):
    class Height(Peak):
        name, heading, meaning = "peak_height", "highest\nm", "The highest that the torso gets."

        def sample(self, ids, now):
            return now.pose[:, 2]

    monkeypatch.setitem(MEASURES, Height.name, Height)
    flat = ["--rise", 0, "--tread", 0.3, "--speed", 0.2, "--trials", 2, "--json", tmp_path / "r.json"]
    assert cli("evaluate", "--checkpoint", PRETRAINED, *flat) == 0
    [result] = json.loads((tmp_path / "r.json").read_text())["results"]
    assert result["crossed"] == 2 and result["peak_height"] == pytest.approx(0.175, abs=0.02)
    assert "highest" in capsys.readouterr().out and Height.meaning in (tmp_path / "r.html").read_text()


def test_export_says_when_the_motors_are_over_their_rating(tmp_path, capsys, monkeypatch):
    monkeypatch.undo()
    shipped = ["--init", PRETRAINED, "--max_iterations", 1, "env.scene.robot.actuators.legs.rated_effort=0.5"]
    assert cli("train", *shipped, "--log_dir", tmp_path / "run", *QUICK) == 0
    assert cli("export", "--checkpoint", tmp_path / "run", "--out", tmp_path / "out", "--format", "pupper") == 0
    assert "over their rating of 0.5 N·m" in capsys.readouterr().out


def log_of(reward, length, fell, **more):
    endings = {"Episode_Termination/fell": fell, "Episode_Termination/time_out": 1 - fell}
    terms = {"Episode_Reward/alive": 0.1, "Episode_Reward/torques": -2.0}
    return {"Training/mean_reward": reward, "Training/mean_episode_length": length, **endings, **terms, **more}


@pytest.mark.parametrize(
    ("early", "late", "warning"),
    [
        (log_of(-40, 400, 0.3), log_of(-3, 20, 1.0), "learning to fail at once.*env.rewards.torques"),
        (log_of(0, 900, 0), log_of(0, 900, 0) | {"Metrics/floored_reward_share": 1.0}, "floored at 0"),
        (*(log_of(5, 900, 0) | {"Model/mean_policy_std": std} for std in (1.0, 2.5)), "noise has doubled"),
        (*[log_of(5, 900, 0) | {"Metrics/base_velocity/error_vel_xy": 0.5}] * 2, "learned to stand still"),
        (*[log_of(5, 900, 0) | {"Curriculum/levels/stairs/passed_level": -1}] * 2, "even the lowest level"),
        (log_of(-3, 40, 1.0), log_of(20, 500, 0.1), None),
    ],
)
def test_each_way_of_not_learning_is_warned_of_once(early, late, warning):
    symptoms = Symptoms({"fell"}, step_dt=0.02)
    said = [line for number in range(200) for line in symptoms.review(early if number < 10 else late, 20_000 * number)]
    assert len(said) == bool(warning) and all(re.search(warning, line) for line in said)


def test_the_console_says_how_episodes_end_and_warns_of_a_penalty_that_makes_falling_pay(tmp_path, capsys, caplog):
    harsh = ["env.rewards.alive.weight=-50", "env.terminations.fell.params.limit_angle=0.05"]
    with caplog.at_level(logging.WARNING):
        assert cli("train", "--task", BLIND, "--max_iterations", 40, "--log_dir", tmp_path, *QUICK, *harsh) == 0
    assert re.search(r"Iteration 39: reward -[\d.]+ in [\d.]+ s \(fell \d+%", capsys.readouterr().out)
    assert "learning to fail at once" in caplog.text and "env.rewards.alive" in caplog.text
