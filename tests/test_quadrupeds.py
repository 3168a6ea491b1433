"""The A1, a user's own MJCF, and courses of terrain kinds."""

import json

import numpy as np
import pytest
import trimesh

from helpers import BLIND, cli, make, run, task_setup
from shappy_lab.config import configclass, resolve_for_device
from shappy_lab.errors import ConfigError
from shappy_lab.evaluation.course import Selection, get_course
from shappy_lab.evaluation.evaluate import backend_for_policy, evaluate
from shappy_lab.evaluation.protocol import PROTOCOLS
from shappy_lab.runs import Setup
from shappy_lab.runs.policy import TrainedPolicy
from shappy_lab.scene import ActuatorCfg, ArticulationCfg, InteractiveSceneCfg, TerrainGeneratorCfg
from shappy_lab.scene.layout import RobotLayout
from shappy_lab.training import TrainOptions, train
from shappy_robots import A1_CFG, PUPPER_V3_CFG
from shappy_tasks import QuadrupedPpoCfg, RoughQuadrupedCfg

LEG = """<body name="{0}_hip" pos="{1} {2} 0"><joint name="{0}_a" class="side"/><geom class="look" mesh="part"/>
  <geom size="0.03" mass="0.5"/>
  <body name="{0}_thigh"><joint name="{0}_b"/><geom type="capsule" size="0.012" fromto="0 0 0 0 0 -0.15" mass="0.5"/>
    <body name="{0}_calf" pos="0 0 -0.15"><joint name="{0}_c" range="-2.7 -0.5"/>
      <geom type="capsule" size="0.008" fromto="0 0 0 0 0 -0.12" mass="0.1"/><geom class="foot"/>
</body></body></body>"""
LEGS = [("FL", 0.14, 0.09), ("FR", 0.14, -0.09), ("RL", -0.14, 0.09), ("RR", -0.14, -0.09)]
DOG = """<mujoco><compiler angle="radian" meshdir="assets" autolimits="true"/><option cone="elliptic" impratio="100"/>
<default><default class="dog"><joint axis="0 1 0" range="-2 2" damping="2" armature="0.01"/><geom group="3"/>
  <motor ctrlrange="-9 9"/>
  <default class="side"><joint axis="1 0 0" range="-0.8 0.8"/></default>
  <default class="look"><geom type="mesh" contype="0" conaffinity="0" group="2" mass="0"/></default>
  <default class="foot"><geom size="0.02" pos="0 0 -0.15" mass="0.05"
    priority="1" condim="6" solimp="0.015 1 0.02"/></default>
</default></default>
<asset><mesh name="part" file="part.stl"/></asset>
<worldbody><light mode="trackcom"/><body name="trunk" pos="0 0 0.4" childclass="dog"><freejoint/>
  <geom type="mesh" mesh="part" mass="0.1"/><geom type="box" size="0.14 0.05 0.04" mass="3"/>
  <site name="imu"/>{legs}</body></worldbody>
<actuator>{motors}</actuator><sensor><gyro site="imu"/><actuatorfrc actuator="RR_c"/></sensor>
<keyframe><key name="home" qpos="0 0 0.23 1 0 0 0 {pose}" ctrl="{pose}"/></keyframe></mujoco>"""
SCENE = """<mujoco><include file="dog.xml"/>
<worldbody><geom name="floor" type="plane" size="0 0 1"/></worldbody></mujoco>"""


@pytest.fixture
def dog(tmp_path):
    """A robot as Menagerie ships them: a scene that includes it, mesh assets, its own actuators and unnamed geoms."""
    (tmp_path / "assets").mkdir()
    trimesh.creation.icosphere(1, 0.03).export(tmp_path / "assets" / "part.stl")
    joints = [f"{leg}_{joint}" for leg, *_ in reversed(LEGS) for joint in "abc"]
    kinds = {
        "a": 'motor class="dog"',
        "b": 'position kp="100" forcerange="-12 12"',
        "c": 'position kp="100" forcerange="-15 15"',
    }
    motors = "".join(f'<{kinds[name[-1]]} name="{name}" joint="{name}"/>' for name in joints)
    (tmp_path / "dog.xml").write_text(
        DOG.format(legs="".join(LEG.format(*leg) for leg in LEGS), motors=motors, pose="0 0.8 -1.6 " * 4)
    )
    (tmp_path / "scene.xml").write_text(SCENE)
    return ArticulationCfg(
        tmp_path / "scene.xml", actuators={"legs": ActuatorCfg(stiffness=20, damping=0.5, passive_damping=0.0)}
    )


def test_the_a1_has_its_published_figures_and_stands(backend):
    layout = RobotLayout.of(A1_CFG)
    assert (layout.mass, layout.scale, RobotLayout.of(PUPPER_V3_CFG).scale) == pytest.approx((12.453, 1.0, 0.41))
    assert layout.foot_names == ["FR_foot", "FL_foot", "RR_foot", "RL_foot"] and set(layout.effort_limits) == {33.5}
    assert layout.mirrored_joints()[1] == [-1, 1, 1] * 4
    home = A1_CFG.replace(init_state=ArticulationCfg.InitialStateCfg(joint_pos={".*thigh.*": 0.9, ".*calf.*": -1.8}))
    np.testing.assert_allclose(
        RobotLayout.of(home).default_link_pos[-4], [0.183, -0.13205, -0.4 * np.cos(0.9)], atol=1e-6
    )
    cfg = task_setup("A1-Rough-Blind-v0", 2, backend).env
    cfg.scene.terrain, cfg.events = TerrainGeneratorCfg(), None
    env = make(cfg)
    assert (
        not run(env, 75)[2].any()
        and env.scene["contact_forces"].data.in_contact[0].tolist() == [False] * 9 + [True] * 4
    )


def test_a_users_mjcf_is_read_for_its_feet_pose_and_torque_limits(dog):
    layout = RobotLayout.of(dog)
    assert layout.foot_names == [f"{leg}_calf_geom1" for leg, *_ in LEGS]
    assert layout.default_joint_pos.tolist() == [0, 0.8, -1.6] * 4 and layout.effort_limits.tolist() == [9, 12, 15] * 4
    assert layout.default_root_pos[2] == pytest.approx(0.3 * np.cos(0.8) + 0.02, rel=0.03) and layout.scale == 0.77
    with pytest.raises(ConfigError, match="does not exist"):
        RobotLayout.of(dog.replace(mjcf="nowhere.xml"))


def test_one_short_class_makes_a_users_robot_trainable(dog, backend, tmp_path):
    @configclass
    class DogCfg(RoughQuadrupedCfg):
        scene = InteractiveSceneCfg(robot=dog)

    setup = Setup("Dog-v0", "ppo", DogCfg(), QuadrupedPpoCfg())
    setup.env.scene.num_envs, setup.env.sim.device, setup.env.sim.backend = 8, "cpu", backend
    setup.env.scene.terrain.num_rows = 2
    for cfg in (setup.env, setup.agent):
        resolve_for_device(cfg, "cpu")
    env = make(setup.env)
    run(env, 50)
    clearance = env.scene.robot.data.root_pos_w[:, 2] - env.scene.ground.height
    assert env.scene.terrain.cfg.scale == 0.77 and clearance.min() > 0.17 and env.capture_check.problems == {}
    result = train(setup, TrainOptions(log_dir=tmp_path / "run", max_iterations=2, overrides=["agent.evaluation=None"]))
    assert result.checkpoint.name == "model_1.pt"


def test_a_course_of_kinds_reports_each_kind_and_level_and_flat_ground(tmp_path):
    options = ["--course", "mix", "--level", 0, 2, "--trials", 4, "--json", tmp_path / "r.json"]
    assert cli("evaluate", "--checkpoint", "pretrained", "--task", BLIND, *options) == 0
    rows = json.loads((tmp_path / "r.json").read_text())["results"]
    assert [(row["kind"], row["level"]) for row in rows[:3]] == [("flat", 0), ("stairs_down", 0), ("stairs_down", 2)]
    assert len(rows) == 13 and sum(row["crossed"] for row in rows) >= 50
    assert "by terrain kind and level" in (tmp_path / "r.html").read_text()


def test_falling_into_a_gap_is_a_fall():
    backend = backend_for_policy(TrainedPolicy.load("pretrained", BLIND), PROTOCOLS["standard"])
    course = get_course("parkour")(backend.layout)
    cases = [case for case in course.cases(Selection(levels=[9])) if case.kind == "gaps"]
    [row] = evaluate(backend, course, cases, 4, 0)
    assert row["fell"] == 4
