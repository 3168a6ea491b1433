import json
import logging
import re

import numpy as np
import pytest
import torch

from helpers import BLIND, cli, shared_file, task_setup
from shappy_lab.deploy.controllers import Sensed
from shappy_lab.evaluation.backend import Reading
from shappy_lab.evaluation.course import Case, Draws, Selection, get_course
from shappy_lab.evaluation.env_backend import EnvBackend
from shappy_lab.evaluation.evaluate import backend_for_file, backend_for_policy, evaluate
from shappy_lab.evaluation.judge import OUTCOMES
from shappy_lab.evaluation.protocol import PROTOCOLS
from shappy_lab.evaluation.rows import summarise, wilson_interval
from shappy_lab.evaluation.trials import run_trials
from shappy_lab.runs import Run
from shappy_lab.runs.policy import TrainedPolicy
from shappy_lab.training import course_monitor as monitor
from shappy_robots.pupper.replica import PupperReplica
from shappy_robots.pupper.robot import DEFAULT_POSE

STRICT, STANDARD = PROTOCOLS["strict"], PROTOCOLS["standard"]


def row_of(backend, rise, trials, tread=0.08, seed=0):
    return next(evaluate(backend, get_course("stairs")(backend.layout), [Case(rise, tread, 0.5)], trials, seed))


def linear_document(weights=None, history=1, **changes):
    weights = np.zeros((36 * history, 12)) if weights is None else weights
    layer = {"type": "dense", "shape": [None, 12], "weights": [weights.tolist(), [0.0] * 12]}
    limits = {"joint_lower_limits": [-1.0] * 12, "joint_upper_limits": [1.0] * 12, "observation_history": history}
    return {
        "in_shape": [None, 36 * history],
        "layers": [layer],
        "kp": 5,
        "kd": 0.25,
        "action_scale": 0.5,
        **limits,
    } | changes


def test_wilson_intervals():
    assert wilson_interval(80, 100) == pytest.approx((0.711, 0.867), abs=1e-3)
    assert wilson_interval(0, 10) == pytest.approx((0, 0.2775), abs=1e-3) and wilson_interval(300, 300)[
        1
    ] == pytest.approx(1)


@pytest.mark.parametrize(
    ("policy", "protocol", "tread", "rise", "reference"),
    [
        ("probe-blind", "standard", 0.08, 0.08, 279),
        ("probe-blind", "strict", 0.08, 0.04, 286),
        ("upstream-run111", "standard", 0.08, 0.03, 85),
        ("upstream-run111", "strict", 0.08, 0.02, 280),
        ("upstream-run111", "standard", 0.24, 0.04, 170),
    ],
)
def test_reference_policies_give_their_known_results(policy, protocol, tread, rise, reference):
    backend = backend_for_file(shared_file(f"policies/{policy}.json"), "pupper", PROTOCOLS[protocol])
    row = row_of(backend, rise, 80, tread)
    low, high = wilson_interval(row["crossed"], 80, z=3)
    assert low <= reference / 300 <= high and sum(row[outcome] for outcome in OUTCOMES) == 80
    if (policy, protocol) == ("probe-blind", "strict"):
        assert (row["hottest_joint_rms_torque"], row["peak_downward_speed"]) == pytest.approx((1.29, 0.84), abs=0.05)


def test_draws_have_the_courses_ranges_and_depend_on_seed_and_trial_alone():
    many, few, other = Draws.of(3, range(400), 15.0), Draws.of(3, range(5, 8), 15.0), Draws.of(4, range(5, 8), 15.0)
    for name, values in vars(few).items():
        assert np.array_equal(values, vars(many)[name][5:8]) and not np.array_equal(values, vars(other)[name])
    spans = [
        (values.min(), values.max()) for values in (many.offset, many.yaw, many.friction, np.diff(many.kick_times))
    ]
    np.testing.assert_allclose(spans, [(-0.05, 0.05), (-0.1, 0.1), (0.6, 1.4), (0.5, 1.5)], atol=0.01)


@pytest.fixture(scope="module")
def pretrained():
    return TrainedPolicy.load("pretrained", BLIND)


@pytest.mark.parametrize("backend_of", [backend_for_policy, EnvBackend], ids=["plain", "training simulator"])
def test_trial_k_is_the_same_whatever_the_trial_count(pretrained, backend_of):
    backend, course = backend_of(pretrained, STRICT), get_course("stairs")(pretrained.env.scene.robot.layout)
    few, many = (run_trials(backend, course, Case(0.04, 0.08, 0.5), count, seed=1) for count in (3, 70))
    for one, same in zip(few, many, strict=False):
        assert one.outcome == same.outcome and np.array_equal(one.path, same.path)


def test_robots_of_one_batch_each_get_their_own_tile_and_time(pretrained):
    class Mixed(get_course("stairs")):
        variants = 3

        def tile(self, case, variant):
            return super().tile(Case((0.02, 0.2, 0.03)[variant], case.tread, case.speed), 0)

        def time_limit(self, case, tile):
            return {0.02: 6.0, 0.2: 3.0, 0.03: 0.2}[tile.rise]

    for backend in (EnvBackend(pretrained, STANDARD), backend_for_policy(pretrained, STANDARD)):
        trials = run_trials(backend, Mixed(backend.layout), Case(0.02, 0.08, 0.5), 4, 0)
        assert [OUTCOMES[trial.outcome] == "crossed" for trial in trials] == [True, False, False, True]
        assert trials[2].measures["seconds"] == pytest.approx(0.2)


def test_both_simulators_agree_on_a_policy_that_either_can_run(pretrained):
    plain, own = (
        row_of(backend, 0.06, 50)
        for backend in (backend_for_policy(pretrained, STRICT), EnvBackend(pretrained, STRICT))
    )
    assert "plain MuJoCo" in plain["simulator"] and min(plain["crossed"], own["crossed"]) >= 47
    for key in ("hottest_joint_rms_torque", "seconds", "front_swing_height"):
        assert own[key] == pytest.approx(plain[key], rel=0.08)


def test_the_pretrained_policy_climbs_eight_centimetres(pretrained):
    assert row_of(backend_for_policy(pretrained, STRICT), 0.08, 60)["crossed"] >= 54


def test_a_privileged_policy_is_judged_in_the_training_simulator_and_says_so():
    policy = TrainedPolicy(task_setup("Shappy-Stairs-Privileged-v0"))
    backend = backend_for_policy(policy, STANDARD)
    assert isinstance(backend, EnvBackend) and "training simulator, because the actor reads" in backend.simulator


def test_the_gentle_policy_climbs_eight_centimetres_within_the_descent_and_torque_limits():
    row = row_of(backend_for_policy(TrainedPolicy.load("pretrained", "Shappy-Stairs-Gentle-v0"), STRICT), 0.08, 30)
    assert row["crossed"] >= 27 and row["peak_downward_speed"] <= 0.8 and row["hottest_joint_rms_torque"] <= 1.0


class ScriptedBackend:
    """Robots that glide along given paths, to test the judge."""

    simulator, batch_size, mixes_tiles, period, fade_seconds = "a script", 100, True, 0.02, 0.02
    # Final x and y of the torso, and final pitch.
    ends = np.array([(2.0, 0, 0), (0.5, 0, 1.3), (0.3, 0, 0), (0.4, 0, 0), (1.0, 0.35, 0), (1.65, 0, 0), (1.0, 0, 0.8)])

    def __init__(self, layout):
        self.layout, self.protocol = layout, STANDARD

    def start(self, tiles, variants, draws):
        self.ticks = 0

    def step(self, ids, command, fade, kick):
        x, y, pitch = (self.ends[ids] * min(1, self.ticks / 100)).T
        self.ticks += 1
        zero, substeps = 0 * x, np.ones((len(ids), 5, 1))
        pose = np.stack([x, y, zero + 0.16, np.cos(pitch / 2), zero, np.sin(pitch / 2), zero], axis=1)
        torque = substeps * np.zeros(12)
        torque[:, 0, 2] = 3.0
        feet = pose[:, None, :3] + self.layout.default_link_pos[self.layout.foot_ids]
        forces = substeps * [10, 20, 30, 0]
        support = forces * [1, self.ticks not in (3, 4, 9), 1, 1]  # the second foot meets a wall twice
        return Reading(pose, feet, substeps * [0, 0, -0.4, 0, 0, 0], torque, forces, 0 * torque, substeps * 5, support)


def test_the_judge_tells_the_five_outcomes_apart_and_measures_every_physics_step(pretrained):
    backend, case = ScriptedBackend(pretrained.env.scene.robot.layout), Case(0.04, 0.08, 0.5)
    row = summarise(run_trials(backend, get_course("stairs")(backend.layout), case, 7, 0), case, backend)
    assert row["outcomes"] == ["crossed", "fell", "stalled_before", "stalled_on", "left_lane", "stalled_on", "fell"]
    measures = [
        row[key]
        for key in ("hottest_joint_rms_torque", "time_at_torque_limit", "peak_downward_speed", "peak_foot_force")
    ]
    assert measures == pytest.approx([3 / 5**0.5, 0.2, 0.4, 30], abs=1e-4) and row["seconds"] == pytest.approx(1.68)
    assert row["riser_strikes"] == 2


def test_the_replica_keeps_the_controllers_rules():
    weights = np.zeros((72, 12))
    weights[36 + 5, 0], weights[24, 1], weights[6, 2], weights[36 + 11, 3], weights[0, 4] = -1, 1, 10, 1, 0.001
    replica = PupperReplica(linear_document(weights, history=2, kp=50))
    replica.start(1)
    readings = np.array([[500.0, 0, 0]]), np.array([[0, 0, -0.8]]), np.array([[1.0, 0, 0]]), np.array([DEFAULT_POSE])
    first, second = (
        replica.tick(np.arange(1), Sensed(*readings, np.zeros((1, 12))), fade)[0] - DEFAULT_POSE for fade in (0.5, 1.0)
    )
    # In order: the blank frame's gravity, the faded last action, the joint clip, the blank up-axis, the ±100 clip.
    assert first[:5] == pytest.approx([0.25, 0, 1.52, 0, 0.025]) and second[:5] == pytest.approx(
        [0.4, 0.25, 1.52, 0.5, 0.05]
    )
    assert (replica.stiffness == 10).all()


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"kp": [5.0] * 12}, "cannot read 'kp'"),
        ({"in_shape": [None, 33]}, "in_shape is 33"),
        ({"joint_lower_limits": [0.0]}, "joint_lower_limits"),
        ({"layers": [{"type": "layernorm", "shape": [None, 36], "weights": []}]}, "type 'layernorm'"),
        ({"layers": [{"type": "activation", "shape": [None, 36], "weights": [], "activation": "linear"}]}, "crashes"),
        ({"layers": [{"type": "activation", "shape": [None, 36], "weights": [], "activation": "elu"}]}, "36 outputs"),
        ({"layers": [{"type": "dense", "shape": [None, 12], "weights": [[[1.0]], [1.0]]}]}, "shapes"),
    ],
)
def test_a_file_that_the_controller_would_misread_is_refused(changes, reason, tmp_path, capsys):
    (tmp_path / "policy.json").write_text(json.dumps(linear_document(**changes)))
    assert cli("evaluate", "--policy", tmp_path / "policy.json") == 1
    assert reason in capsys.readouterr().err


def test_evaluate_compares_policies_and_seeds_in_json_and_one_page(tmp_path, capsys):
    still = tmp_path / "<b>_$\\x$&.json"
    still.write_text(json.dumps(linear_document(), indent=1).replace("\n", "\r\n"), encoding="utf-8-sig")
    grid = [
        "--rise",
        0.02,
        0.04,
        "--tread",
        0.08,
        0.1,
        "--trials",
        2,
        "--seed",
        0,
        1,
        "--json",
        tmp_path / "out" / "r.json",
    ]
    assert cli("evaluate", "--checkpoint", "pretrained", "--task", BLIND, "--policy", still, *grid) == 0
    rows = json.loads((tmp_path / "out" / "r.json").read_text())["results"]
    assert [(row["crossed"], row["stalled_before"]) for row in rows] == [(2, 0)] * 8 + [(0, 2)] * 8
    assert {"rise", "tread", "speed", "trials", *OUTCOMES} <= rows[0].keys() and rows[-1]["peak_foot_force"] is None
    assert "34.2%-100.0%" in capsys.readouterr().out
    page = (tmp_path / "out" / "r.html").read_text()
    assert "<b>" not in page and "&lt;b&gt;" in page and page.count("<h2>") == 4
    assert {source[:18] for source in re.findall(r'(?:src|href)="([^"]*)', page)} == {"data:image/svg+xml"}
    for caption in (
        "Crossings against rise",
        "by rise and tread",
        "A good trial",
        "A failed trial",
        "Torque per joint",
    ):
        assert caption in page


def test_the_joystick_course_measures_tracking_errors(pretrained, tmp_path):
    (tmp_path / "still.json").write_text(json.dumps(linear_document()))
    course = get_course("joystick")(pretrained.env.scene.robot.layout)
    cases = [Case(), Case(speed=-0.375), Case(lateral_speed=-0.5), Case(yaw_rate=-2.0)]
    assert set(cases) <= set(course.cases(Selection()))
    still, walking = (
        np.array([(row["velocity_error"], row["yaw_rate_error"]) for row in evaluate(backend, course, cases, 3, 0)])
        for backend in (
            backend_for_file(tmp_path / "still.json", "pupper", STANDARD),
            backend_for_policy(pretrained, STANDARD),
        )
    )
    np.testing.assert_allclose(still, [(0, 0), (0.375, 0), (0.5, 0), (0, 2)], atol=0.002)
    assert (walking < (0.1, 0.2)).all()


def test_evaluate_refuses_centimetres_and_will_not_write_over_its_input(tmp_path, capsys):
    (path := tmp_path / "policy.json").write_text(json.dumps(linear_document()))
    assert cli("evaluate", "--policy", path, "--rise", 4) == 1 and "given in m" in capsys.readouterr().err
    assert cli("evaluate", "--policy", path, "--json", path) == 1 and "layers" in path.read_text()


def scripted_row(crossed, stalled_before=0):
    measures = dict.fromkeys(("hottest_joint_rms_torque", "peak_downward_speed", "front_swing_height"))
    counts = {"crossed": crossed, "stalled_before": stalled_before, "crossed_interval": wilson_interval(crossed, 40)}
    others = dict.fromkeys(("fell", "stalled_on", "left_lane", "time_at_torque_limit", "peak_foot_force"), 0)
    others |= dict.fromkeys(("disobeyed", "peak_torso_force", "peak_tilt"), 0)
    return {**vars(Case(0.04, 0.08, 0.5)), "label": "4 cm", "trials": 40, **counts, **measures, **others}


def test_training_keeps_the_best_checkpoint_and_says_when_climbing_collapses(tmp_path, monkeypatch, caplog):
    results = iter([[scripted_row(10)], [scripted_row(38)], [scripted_row(37)], [scripted_row(2, stalled_before=35)]])
    monkeypatch.setattr(monitor.CourseMonitor, "_measure", lambda self, trainer: next(results))
    options = ["--num_envs", 8, "--max_iterations", 5, "agent.evaluation.interval=1", "agent.num_steps_per_env=2"]
    with caplog.at_level(logging.WARNING):
        assert cli("train", "--task", BLIND, "--device", "cpu", "--log_dir", tmp_path, *options) == 0
    assert caplog.messages == [
        "climbing has regressed at 4 cm: 2 of 40 crossed, against 38 at iteration 2",
        "the robot has started refusing the first riser at 4 cm: 35 of 40",
    ]
    assert (
        TrainedPolicy.load(tmp_path).path.name == "model_3.pt"
        and Run(tmp_path).last_checkpoint().path.name == "model_4.pt"
    )


def test_evaluating_during_training_does_not_change_what_is_learned(tmp_path):
    weights = []
    for name, setting in (
        ("with", "agent.evaluation={interval: 1, trials: 1, course: stairs}"),
        ("without", "agent.evaluation=None"),
    ):
        options = ["--num_envs", 8, "--max_iterations", 3, "--log_dir", tmp_path / name, "agent.num_steps_per_env=2"]
        assert cli("train", "--task", BLIND, "--device", "cpu", *options, setting) == 0
        weights.append(TrainedPolicy.load(tmp_path / name / "model_2.pt").actor.mlp[0].weight)
    assert torch.equal(*weights)
