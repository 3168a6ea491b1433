"""Describing a robot, and loading its MJCF."""

import sys
from pathlib import Path

import mujoco

from shappy_lab.config import MISSING, Cfg, EntryCfg, configclass, match_names
from shappy_lab.errors import ConfigError
from shappy_lab.scene.actuators import ActuatorCfg, BatteryCfg, add_actuators

HOME_PREFIX = "home/"
_UNANSWERED_BIT = 1 << 30


@configclass
class ArticulationCfg(EntryCfg):
    """A floating-base robot. Its torso frame has x forward, y left and z up."""

    @configclass
    class InitialStateCfg(Cfg):
        pos: tuple[float, float, float] | None = None
        """The torso's offset from the tile's spawn point, in m. `None` puts the feet just above the ground."""
        joint_pos: dict[str, float] = {}
        """The default pose as {pattern: angle}. Other joints take the file's keyframe `home`, or else 0."""

    mjcf: str | Path = MISSING
    """A file, or `package:path/inside.xml`. Its own ground, actuators, sensors and solver options are ignored."""
    init_state: InitialStateCfg = InitialStateCfg()
    actuators: dict[str, ActuatorCfg] = {}
    """Joints that no entry names are passive."""
    battery: BatteryCfg | None = None
    feet: str | list[str] | None = None
    """Patterns of the foot geoms. `None` takes each leg's lowest collision geom in the default pose.

    A foot also counts as a body, for terms and contact sensors. An unnamed geom is called `<body>_geom<number>`.
    """
    minor_colliders: list[str] = []
    """Patterns of geoms that the maker's model lacks. The standard course protocol switches them off."""
    disabled_colliders: list[str] = []
    """Patterns of geoms that collide with nothing."""
    controller: str | None = None
    """The registered on-robot controller that runs this robot's policies, if there is one."""
    visual_mjcf: str | Path | None = None
    """A finer model with the same joint names, such as the maker's with its meshes, for videos and the viewer only."""

    def mjcf_path(self) -> Path:
        package, _, inside = str(self.mjcf).partition(":")
        folders = getattr(sys.modules.get(package), "__path__", None)
        return Path(folders[0], inside) if inside and folders else Path(self.mjcf)

    def files(self) -> dict[str, list[Path]]:
        """For a run to keep: each MJCF file with all that it includes. The robots that ship with us need no copy."""
        found = {}
        for field in ("mjcf", "visual_mjcf"):
            name = getattr(self, field)
            if name is not None and not str(name).startswith("shappy_robots:"):
                path = self.replace(mjcf=name).mjcf_path()
                if not path.is_file():
                    raise ConfigError(f"the robot's {field} file {path} does not exist")
                included = map(Path, mujoco.mju_getXMLDependencies(str(path.absolute())))
                found[field] = [path, *(file for file in included if file.is_file())]
        return found

    def load_spec(self) -> mujoco.MjSpec:
        """The robot alone, driven by the configured actuators."""
        path = self.mjcf_path()
        if not path.is_file():
            raise ConfigError(f"the robot's mjcf file {path} does not exist")
        try:
            spec = mujoco.MjSpec.from_file(str(path))
        except ValueError as error:
            raise ConfigError(f"cannot read {path}: {' '.join(str(error).split())}") from error
        kinds = [joint.type for joint in spec.joints]
        free, hinge, slide = mujoco.mjtJoint.mjJNT_FREE, mujoco.mjtJoint.mjJNT_HINGE, mujoco.mjtJoint.mjJNT_SLIDE
        if kinds[:1] != [free] or any(kind not in (hinge, slide) for kind in kinds[1:]):
            raise ConfigError(f"{path} must hold one robot: a free joint, then only hinge and slide joints")
        for index, body in enumerate(spec.bodies):
            body.name = body.name or f"body{index}"
            for kind, items in (("geom", body.geoms), ("joint", body.joints)):
                for number, item in enumerate(items):
                    item.name = item.name or f"{body.name}_{kind}{number}"
        for key in spec.keys:  # a keyframe would not survive the changes below, so its angles are kept as numerics
            if key.name == "home" and len(key.qpos) == 6 + len(kinds):
                for joint, angle in zip(spec.joints[1:], list(key.qpos)[7:], strict=True):
                    spec.add_numeric(name=HOME_PREFIX + joint.name, data=[angle], size=1)
        own_limits = _effort_limits(spec)
        ground = {geom.name for geom in spec.worldbody.geoms}
        pairs = [pair for pair in spec.pairs if {pair.geomname1, pair.geomname2} & ground]
        for item in (*pairs, *spec.keys, *spec.sensors, *spec.actuators, *spec.worldbody.geoms):
            spec.delete(item)
        if self.disabled_colliders:
            geoms = list(spec.geoms)
            for index in match_names(self.disabled_colliders, [geom.name for geom in geoms], "geom"):
                # A bit that no geom answers keeps the geom in the model, for the sensors that name it.
                geoms[index].contype, geoms[index].conaffinity = _UNANSWERED_BIT, 0
        add_actuators(spec, self.actuators, own_limits)
        return spec


def _effort_limits(spec: mujoco.MjSpec) -> dict[str, float]:
    """The torque limit that the robot's file gives each joint, where it gives one."""
    limits = {joint.name: joint.actfrcrange[1] for joint in spec.joints if joint.actfrcrange[1] > 0}
    for motor in spec.actuators:
        direct = motor.biastype == mujoco.mjtBias.mjBIAS_NONE
        force = motor.forcerange[1] or direct * motor.ctrlrange[1] * motor.gainprm[0]
        if motor.trntype == mujoco.mjtTrn.mjTRN_JOINT and force > 0:
            limits.setdefault(motor.target, abs(force * motor.gear[0]))
    return limits
