"""What is taken from a maker's file."""

import mujoco
import numpy as np
import pytest
import torch
import trimesh

from dogs import BALL, HEIGHT, HOME, JOINTS, LEGS, bare, dog, mjcf, saved, urdf
from helpers import make, run
from shappy_lab import mdp
from shappy_lab.errors import ConfigError
from shappy_lab.managers import EventTermCfg, TerminationTermCfg
from shappy_lab.runs.migration import migrate_robot
from shappy_lab.scene.layout import RobotLayout
from shappy_lab.scene.robot_file import read_robot
from shappy_robots import A1_CFG
from shappy_terrains import FunctionTerrainCfg, HeightArrayCfg

SHIN = '<geom name="{leg}_shin" type="capsule" size="0.01" fromto="0 0 0 0 0 -0.15"/>'
PADS = "".join(f'<geom name="{{leg}}_{n}" size="0.02" pos="0 {y} -0.2"/>' for n, y in (("a", 0.015), ("b", -0.015)))
TIP = '<asset><mesh name="tip" vertex="0 0 -0.22  .02 0 -.1  -.02 0 -.1  0 .02 -.1  0 -.02 -.1"/></asset>'
JITTER = {"position_range": (-0.2, 0.2), "velocity_range": (0, 0)}
RESET_JOINTS = {"joints": EventTermCfg(func=mdp.reset_joints_by_offset, params=JITTER, mode="reset")}


@pytest.mark.parametrize(
    "foot",
    [
        SHIN + BALL,
        '<geom type="capsule" size="0.02" fromto="0 0 0 0 0 -0.2"/>',
        '<geom type="box" size="0.01 0.01 0.11" pos="0 0 -0.11"/>',
        '<geom type="cylinder" size="0.02" fromto="0 -0.02 -0.2 0 0.02 -0.2"/>',
        '<geom type="ellipsoid" size="0.02 0.02 0.04" pos="0 0 -0.19"/>',
        '<geom type="mesh" mesh="tip"/>',
        SHIN + PADS,
    ],
    ids=["ball", "capsule", "box", "cylinder", "ellipsoid", "mesh", "two pads"],
)
def test_a_foot_of_any_shape_starts_above_the_ground_and_alone_bears_the_robot(foot, tmp_path):
    env = bare(dog(tmp_path, mjcf(foot, sections=TIP)))
    assert 0 < mdp.foot_clearance(env).min() < 0.012
    run(env, 60)
    contacts = env.scene["contacts"]
    assert mdp.foot_clearance(env).abs().max() < 0.004
    assert [
        contacts.link_ids[link] for link in contacts.data.in_contact[0].nonzero()
    ] == env.scene.robot.layout.foot_ids
    assert contacts.data.net_forces_w[..., 2].sum() == pytest.approx(9.81 * env.scene.robot.layout.mass, rel=0.03)


def test_named_geoms_of_one_link_are_one_foot_unless_the_run_is_of_format_1(tmp_path):
    robot = dog(tmp_path, mjcf(PADS)).replace(feet=".*_[ab]")
    assert RobotLayout.of(robot).foot_names == [f"{leg}_a" for leg in LEGS]
    migrate_robot(robot)
    assert len(RobotLayout.of(robot).foot_names) == 8


@pytest.mark.parametrize(
    "extras",
    [
        {"after": '<body name="room"><geom type="plane" size="0 0 1"/></body>'},
        {"before": '<body name="table"><geom type="box" size="1 1 0.05"/></body>'},
        {"before": '<body pos="0 0 1"><freejoint/><geom size="0.1"/></body>', "home": "0 0 1 1 0 0 0 " + HOME},
        {"after": '<body name="target" mocap="true"><geom size="0.2"/></body>'},
        {"sections": '<equality><weld body1="torso"/></equality>'},
        {
            "after": '<body name="hand" mocap="true"/>',
            "sections": '<equality><weld body1="torso" body2="hand"/></equality>',
        },
    ],
    ids=["a floor in a body", "furniture", "a ball", "a mocap body", "a test stand", "a hand"],
)
def test_only_the_robot_is_taken_from_its_file(extras, tmp_path):
    env = bare(dog(tmp_path, mjcf(**extras)), HeightArrayCfg(heights=np.full((20, 20), -0.5)))
    run(env, 60)
    assert env.scene.robot.data.root_pos_w[0, 2] == pytest.approx(HEIGHT - 0.51, abs=0.008)
    assert env.scene.robot.layout.mass == pytest.approx(10.2) and env.sim.model.neq == 0


def test_feet_that_meet_the_files_floor_through_pairs_meet_ours(tmp_path):
    pairs = "".join(f'<pair geom1="floor" geom2="{leg}_foot"/>' for leg in LEGS)
    foot = SHIN + BALL.replace("/>", ' contype="0" conaffinity="0"/>')
    text = mjcf(foot, before='<geom name="floor" type="plane" size="0 0 1"/>', sections=f"<contact>{pairs}</contact>")
    assert RobotLayout.of(dog(tmp_path, text)).standing_height == pytest.approx(HEIGHT, abs=1e-3)


@pytest.mark.parametrize(
    "motor",
    [
        '<motor joint="{}" ctrlrange="-8 8" forcerange="-30 30"/>',
        '<motor joint="{}" ctrlrange="-1 1" gear="12"/>',
        '<motor joint="{}" ctrlrange="-8 8" ctrllimited="false" forcerange="-3 3" gear="-2"/>',
        '<motor joint="{0}" ctrlrange="-2 2"/><motor joint="{0}" ctrlrange="-3 3"/>',
        '<position joint="{}" kp="1000" forcerange="-7 7"/>',
    ],
)
def test_the_torque_limit_is_what_mujoco_would_apply(motor, tmp_path):
    text = mjcf(sections=f"<actuator>{''.join(map(motor.format, JOINTS))}</actuator>")
    data = mujoco.MjData(model := mujoco.MjModel.from_xml_string(text))
    data.ctrl[:] = 1e4
    mujoco.mj_forward(model, data)
    limits = RobotLayout.of(dog(tmp_path, text, effort_limit=None)).effort_limits
    np.testing.assert_allclose(limits, np.abs(data.qfrc_actuator[6:]))


def test_a_run_of_format_1_keeps_the_limits_and_gains_that_it_trained_with(tmp_path):
    motors = "".join(f'<motor joint="{joint}" ctrlrange="-8 8" forcerange="-30 30"/>' for joint in JOINTS)
    robot = dog(tmp_path, mjcf(sections=f"<actuator>{motors}</actuator>"), effort_limit=None, damping={".*_roll": 1.0})
    migrate_robot(robot)
    layout = RobotLayout.of(robot)
    assert layout.effort_limits.tolist() == [30] * 12 and layout.damping.tolist() == [1, 0, 0] * 4


@pytest.mark.parametrize("field", ["stiffness", "damping"])
def test_a_driven_joint_that_a_gain_dict_leaves_out_is_refused(field, tmp_path):
    with pytest.raises(ConfigError, match=f"FL_knee.*{field}"):
        bare(dog(tmp_path, **{field: {".*_roll": 1.0, ".*_pitch": 1.0}}))


def test_a_reset_keeps_coupled_joints_together(tmp_path):
    crank = (
        '<body><joint name="{leg}_crank" axis="0 1 0"/><inertial pos="0 0 0" mass=".05" diaginertia="1 1 1"/></body>'
    )
    ties = "".join(f'<joint joint1="{leg}_crank" joint2="{leg}_knee" polycoef="0.1 2 0 0 0"/>' for leg in LEGS)
    text = mjcf(thigh=crank, sections=f"<equality>{ties}</equality>", home=HOME.replace("-1.4", "-2.7 -1.4"))
    env = bare(dog(tmp_path, text, joint_names_expr=[".*_(roll|pitch|crank)"]), num_envs=8, events=RESET_JOINTS)
    cranks, knees = env.scene.robot.data.joint_pos.view(8, 4, 4)[..., 2:].unbind(-1)
    assert knees.std() > 0.05 and torch.allclose(cranks, 0.1 + 2 * knees, atol=1e-5)


def test_a_reset_leaves_a_closed_chain_closed(tmp_path):
    loop = '<equality><connect body1="FL_calf" body2="FL_hip" anchor="0 0 -0.1"/></equality>'
    data = bare(dog(tmp_path, mjcf(sections=loop)), num_envs=8, events=RESET_JOINTS).scene.robot.data
    assert (data.joint_pos - data.default_joint_pos).any(dim=0).tolist() == [True, False, False] + [True] * 9


def test_no_episode_starts_with_a_foot_in_the_ground(backend):
    stairs = FunctionTerrainCfg(func=lambda x, y, *_: 0.1 * np.floor(np.maximum(x + 0.2, 0) / 0.3), size=(4.0, 2.0))
    cfg = bare(A1_CFG, stairs, num_envs=8, events=RESET_JOINTS).cfg
    cfg.sim.backend, cfg.episode_length_s = backend, 0.04
    cfg.terminations = {"time_out": TerminationTermCfg(func=mdp.time_out, time_out=True)}
    env = make(cfg)
    for _ in range(2):
        assert mdp.foot_clearance(env).amin(dim=1).abs().max() < 1e-4
        assert torch.allclose(env.sim.qpos[:, :3].float(), env.scene.robot.data.body_pos_w[:, 0], atol=1e-6)
        run(env, 2)


def test_a_symmetric_stance_is_its_own_mirror_or_symmetry_is_refused(tmp_path):
    with_ref = mjcf(home=HOME.replace("0 0.7 -1.4", "0 1.7 -1.4", 1)).replace('"FL_pitch"', '"FL_pitch" ref="1"')
    env = bare(dog(tmp_path, with_ref), observe=mdp.joint_pos)
    index, sign = mdp.mirror.group_mirror(env, "policy")
    seen = env.get_observations()["policy"][0]
    assert torch.allclose(sign * seen[index], seen, atol=1e-6)
    turned = with_ref.replace(' ref="1"', "").replace('"FL_thigh"', '"FL_thigh" euler="0 -1 0"')
    with pytest.raises(ConfigError, match="the joints' zeros"):
        mdp.mirror.group_mirror(bare(dog(tmp_path, turned), observe=mdp.joint_pos), "policy")
    for action, what in (({"use_default_offset": False}, "offset"), ({"scale": {"FL_knee": 0.5}}, "scale")):
        with pytest.raises(ConfigError, match=f"the {what} of the action"):
            mdp.mirror.action_mirror(bare(dog(tmp_path, with_ref), **action))


def test_a_urdf_floats_and_has_its_fixed_links_merged_and_its_meshes_found(tmp_path):
    (tmp_path / "dog/meshes").mkdir(parents=True)
    trimesh.creation.icosphere(radius=20).export(tmp_path / "dog/meshes/foot.dae")
    foot = '<mesh filename="package://dog_description/meshes/foot.dae" scale="0.001 0.001 0.001"/>'
    file = read_robot(saved(tmp_path, "\ufeff" + urdf(foot), "dog/urdf/dog.urdf"))
    model = file.spec.compile()
    assert (model.nbody, model.nq, model.body_mass.sum()) == (14, 19, pytest.approx(10.4))
    assert file.effort_limits == dict.fromkeys(JOINTS, 21) and model.geom("FL_foot").size == pytest.approx(
        0.02, rel=0.1
    )


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        ("a.urdf", urdf('<mesh filename="package://x/gone.stl"/>'), "gone.stl, which is not in or above"),
        ("a.xacro", '<robot xmlns:xacro="http://ros.org/wiki/xacro"><xacro:leg/></robot>', "expand them first"),
        ("a.urdf", urdf()[:500], "cannot read"),
        ("a.xml", mjcf(home="").replace("<freejoint/>", ""), "a free joint"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused_with_the_cause(name, text, reason, tmp_path):
    with pytest.raises(ConfigError, match=reason):
        read_robot(saved(tmp_path, text, name))
