"""From a robot's file, with no config, to a checked robot and a run."""

import json
import runpy
import shutil

import imageio.v3 as imageio
import pytest
import trimesh

from dogs import BALL, HEIGHT, JOINTS, dog, mjcf, saved, urdf
from helpers import QUICK, cli, shared_file
from shappy_lab.config import resolve_for_device, to_data
from shappy_lab.envs import registry
from shappy_lab.errors import ConfigError
from shappy_lab.evaluation.course import Case
from shappy_lab.evaluation.evaluate import backend_for_policy, course_for, evaluate
from shappy_lab.evaluation.protocol import PROTOCOLS
from shappy_lab.inspection.checks import check_robot, damping_note
from shappy_lab.inspection.inference import infer_robot
from shappy_lab.runs import Setup, TrainedPolicy
from shappy_lab.scene.layout import RobotLayout
from shappy_lab.sim import SimulationCfg

SERVO = '<position joint="{}" kp="300" kv="20" forcerange="-200 200"/>'
STIFF_SERVOS = f"<actuator>{''.join(map(SERVO.format, JOINTS))}</actuator>"


def failures(robot, sim):
    return {finding.name: finding.detail for finding in check_robot(robot, sim) if not finding.passed}


@pytest.mark.parametrize(
    ("name", "height", "stiffness"),
    [
        ("unitree_go2/scene.xml", 0.288, 35),
        ("boston_dynamics_spot/scene.xml", 0.463, 500),
        ("anybotics_anymal_c/scene.xml", 0.515, 100),
        ("google_barkour_vb/scene.xml", 0.280, 50),
        ("google_barkour_vb/barkour_vb.xml", 0.339, 50),
        ("a1_urdf/a1.urdf", 0.301, 30),
    ],
)
def test_the_makers_robots_pass_their_checks_at_the_usual_time_step(name, height, stiffness):
    inferred = infer_robot(shared_file(f"robots/makers/{name}"))
    layout = RobotLayout.of(inferred.robot)
    assert not failures(inferred.robot, inferred.sim) and inferred.sim.dt == 0.005 and layout.is_symmetric
    assert layout.standing_height == pytest.approx(height, abs=0.005) and set(layout.stiffness) == {stiffness}


@pytest.mark.parametrize(("name", "text"), [("dog.xml", mjcf(home="")), ("dog.urdf", urdf())])
def test_without_a_pose_each_foot_goes_under_its_hip(name, text, tmp_path):
    inferred = infer_robot(saved(tmp_path, text, name))
    layout = RobotLayout.of(inferred.robot)
    assert not failures(inferred.robot, inferred.sim) and layout.standing_height == pytest.approx(HEIGHT, abs=0.01)
    assert abs(layout.default_link_pos[layout.foot_ids, 0]) == pytest.approx(0.18, abs=0.005)


def test_an_arm_is_no_leg_and_a_robot_without_legs_is_refused(tmp_path):
    arm = '<body><joint name="arm" axis="0 1 0"/><geom type="capsule" size="0.02" fromto="0 0 0 0 0 0.3"/></body>'
    assert len(infer_robot(saved(tmp_path, mjcf(home="", torso=arm))).robot.feet) == 4
    biped = (
        mjcf(home="").replace('pos="-0.18 0.1 0"', 'pos="-0.18 0 0"').replace('pos="-0.18 -0.1 0"', 'pos="-0.3 0 0"')
    )
    with pytest.raises(ConfigError, match="it has 2 legs"):
        infer_robot(saved(tmp_path, biped))


def test_each_check_fails_on_its_own_fault(tmp_path):
    sim = SimulationCfg(dt=0.005)
    assert not failures(dog(tmp_path), sim)
    buried = dog(tmp_path)
    buried.init_state.pos = (0, 0, 0.2)
    assert "126 mm inside it" in failures(buried, sim)["it starts clear of the ground"]
    assert "it rests on" in failures(dog(tmp_path, stiffness=3.0), sim)["it stands on its feet alone"]
    explosive = failures(dog(tmp_path, stiffness=500.0, damping=40.0, effort_limit=1000.0), sim)
    assert list(explosive) == ["it stands at the height that plain MuJoCo gives", "it survives random actions"]


def test_passive_damping_that_outweighs_the_motors_is_pointed_out(tmp_path):
    text = mjcf().replace('armature="0.01"', 'armature="0.01" damping="2"')
    assert "passive damping of 2 to the actuators' 0.5" in damping_note(dog(tmp_path, text, damping=0.5))[0]
    assert not damping_note(dog(tmp_path, text, damping=0.5, passive_damping=0.0))
    assert infer_robot(saved(tmp_path, text)).robot.actuators["legs"].passive_damping == 0


def test_check_shows_the_robot_and_train_refuses_one_that_fails(tmp_path, capsys, error):
    path = saved(tmp_path, mjcf())
    options = ["--robot", path, "--picture", tmp_path / "dog.png", "--json", tmp_path / "check.json"]
    assert cli("check", *options, "--robot_only") == 0
    assert "FL_pitch 0.7" in (out := capsys.readouterr().out) and "keyframe 'home'" in out
    red, _, blue = imageio.imread(tmp_path / "dog.png")[..., :3].astype(int).T
    assert (red > blue + 60).sum() > 500, "the feet are drawn in their own colour"
    weak = "env.scene.robot.actuators.legs.stiffness=2"
    assert cli("check", *options, weak) == 1 and not json.loads((tmp_path / "check.json").read_text())["passed"]
    assert "stands on its feet alone" in error("train", "--robot", path, "--log_dir", tmp_path / "run", weak)
    assert not (tmp_path / "run").exists()


def test_a_run_of_a_urdf_holds_its_files_and_opens_without_them(tmp_path):
    trimesh.creation.icosphere(radius=0.02).export(saved(tmp_path, "", "maker/meshes/foot.stl"))
    path = saved(tmp_path, urdf('<mesh filename="package://maker/meshes/foot.stl"/>'), "maker/urdf/dog.urdf")
    assert cli("train", "--robot", path, "--max_iterations", 1, "--log_dir", tmp_path / "run", *QUICK) == 0
    shutil.rmtree(tmp_path / "maker")
    assert cli("train", "--resume", tmp_path / "run", "--max_iterations", 1) == 0
    assert cli("export", "--checkpoint", tmp_path / "run", "--out", tmp_path / "out", "--format", "pt2") == 0


def test_a_course_keeps_the_integrator_that_a_robot_needs(tmp_path):
    inferred = infer_robot(saved(tmp_path, mjcf(sections=STIFF_SERVOS)))
    assert inferred.sim.integrator == "euler" and inferred.sim.dt < 0.004
    sim = SimulationCfg(dt=0.005, integrator="implicitfast", iterations=20)
    policy = TrainedPolicy(Setup.of_robot(inferred.robot, sim))
    backend = backend_for_policy(policy, PROTOCOLS["standard"])
    assert next(evaluate(backend, course_for(policy, "joystick"), [Case()], 2, 0))["crossed"] == 2


def test_a_lopsided_robot_trains_without_symmetry(tmp_path):
    inferred = infer_robot(saved(tmp_path, mjcf(BALL).replace('pos="0.18 0.1 0"', 'pos="0.18 0.13 0"')))
    assert Setup.of_robot(inferred.robot, inferred.sim).agent.algorithm.symmetry is None


def test_new_task_writes_what_was_inferred_as_a_task_that_gives_the_same_config(tmp_path):
    path = saved(tmp_path, mjcf(home="").replace("FL_knee", "F'L&quot;.knee"), "maker/dog.xml")
    assert cli("new_task", tmp_path / "my_dog", "--robot", path) == 0
    inferred = infer_robot(path)
    shutil.rmtree(tmp_path / "maker")
    written = runpy.run_path(tmp_path / "my_dog/my_dog/task.py", run_name="task_file.my_dog")["TaskCfg"]()
    registry._tasks.pop("My-Dog-v0")
    inferred.robot.mjcf = written.scene.robot.mjcf
    assert to_data(resolved(written)) == to_data(resolved(Setup.of_robot(inferred.robot, inferred.sim).env))


def resolved(cfg):
    resolve_for_device(cfg, "cpu")
    return cfg
