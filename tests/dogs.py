"""A small quadruped as MJCF or URDF text, with the variations that makers' files have."""

from shappy_lab import mdp
from shappy_lab.envs import ManagerBasedRLEnv, ManagerBasedRLEnvCfg
from shappy_lab.managers import ObservationGroupCfg, ObservationTermCfg
from shappy_lab.scene import ActuatorCfg, ArticulationCfg, TerrainGeneratorCfg
from shappy_lab.sensors import ContactSensorCfg

LEGS = {"FL": (0.18, 0.1), "FR": (0.18, -0.1), "RL": (-0.18, 0.1), "RR": (-0.18, -0.1)}
JOINTS = [f"{leg}_{joint}" for leg in LEGS for joint in ("roll", "pitch", "knee")]
HEIGHT = 0.326
"""At which its soles touch, in the pose `HOME`."""
HOME = "0 0 0.33 1 0 0 0" + " 0 0.7 -1.4" * 4
BALL = '<geom name="{leg}_foot" size="0.02" pos="0 0 -0.2"/>'


def mjcf(foot=BALL, before="", after="", sections="", home=HOME, thigh="", torso=""):
    """`before` and `after` go into the world around the robot. `foot` and `thigh` go into each leg."""
    legs = "".join(
        f"""<body name="{leg}_hip" pos="{x} {y} 0"><joint name="{leg}_roll" axis="1 0 0"/><geom size="0.03" mass="0.5"/>
        <body name="{leg}_thigh"><joint name="{leg}_pitch" axis="0 1 0"/>{thigh.format(leg=leg)}
        <geom type="capsule" size="0.015" fromto="0 0 0 0 0 -0.2" mass="0.6"/>
        <body name="{leg}_calf" pos="0 0 -0.2"><joint name="{leg}_knee" axis="0 1 0" range="-2.6 -0.3"/>
        <inertial pos="0 0 -0.1" mass="0.2" diaginertia="1e-3 1e-3 1e-4"/>{foot.format(leg=leg)}</body></body></body>"""
        for leg, (x, y) in LEGS.items()
    )
    keyframe = f'<keyframe><key name="home" qpos="{home}"/></keyframe>' if home else ""
    return f"""<mujoco><compiler angle="radian"/><default><joint armature="0.01"/></default><worldbody>{before}
    <body name="torso" pos="0 0 0.33"><freejoint/><geom type="box" size="0.14 0.06 0.04" mass="5"/>{legs}{torso}</body>
    {after}</worldbody>{sections}{keyframe}</mujoco>"""


def _link(name, mass, collision=""):
    inertia = '<inertia ixx="1e-3" iyy="1e-3" izz="1e-3" ixy="0" ixz="0" iyz="0"/>'
    look = '<visual><geometry><mesh filename="package://gone/look.dae"/></geometry></visual>'
    return f'<link name="{name}"><inertial><mass value="{mass}"/>{inertia}</inertial>{look}{collision}</link>'


def _joint(name, parent, child, place, axis=None, bounds=(-2, 2)):
    moving = f'<axis xyz="{axis}"/><limit lower="{bounds[0]}" upper="{bounds[1]}" effort="21" velocity="30"/>'
    ends = f'<parent link="{parent}"/><child link="{child}"/><origin xyz="{place}"/>'
    return f'<joint name="{name}" type="{"revolute" if axis else "fixed"}">{ends}{moving if axis else ""}</joint>'


def urdf(foot='<sphere radius="0.02"/>'):
    parts = [
        '<link name="base"/>',
        _joint("mount", "base", "trunk", "0 0 0"),
        _link("trunk", 5, '<collision><geometry><box size="0.28 0.12 0.08"/></geometry></collision>'),
    ]
    for leg, (x, y) in LEGS.items():
        parts += [
            *(_link(f"{leg}_{name}", mass) for name, mass in (("hip", 0.5), ("thigh", 0.6), ("calf", 0.2))),
            _link(f"{leg}_foot", 0.05, f"<collision><geometry>{foot}</geometry></collision>"),
            _joint(f"{leg}_roll", "trunk", f"{leg}_hip", f"{x} {y} 0", "1 0 0"),
            _joint(f"{leg}_pitch", f"{leg}_hip", f"{leg}_thigh", "0 0 0", "0 1 0"),
            _joint(f"{leg}_knee", f"{leg}_thigh", f"{leg}_calf", "0 0 -0.2", "0 1 0", (-2.6, -0.3)),
            _joint(f"{leg}_ankle", f"{leg}_calf", f"{leg}_foot", "0 0 -0.2"),
        ]
    return f'<robot name="dog">{"".join(parts)}</robot>'


def saved(folder, text, name="dog.xml"):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(text)
    return folder / name


def dog(folder, text=None, **motor):
    motor = {"stiffness": 60.0, "damping": 1.5, "effort_limit": 30.0} | motor
    return ArticulationCfg(saved(folder, text or mjcf()), actuators={"legs": ActuatorCfg(**motor)})


def bare(robot, kind=None, num_envs=1, observe=mdp.foot_clearance, events=None, **action):
    cfg = ManagerBasedRLEnvCfg(actions={"joints": mdp.JointPositionActionCfg(**action)}, events=events)
    cfg.observations = {"policy": ObservationGroupCfg().with_terms(term=ObservationTermCfg(observe))}
    cfg.scene.robot, cfg.scene.num_envs, cfg.sim.device = robot, num_envs, "cpu"
    cfg.scene.contacts = ContactSensorCfg()
    if kind is not None:
        cfg.scene.terrain = TerrainGeneratorCfg(sub_terrains={"own": kind})
    return ManagerBasedRLEnv(cfg)
