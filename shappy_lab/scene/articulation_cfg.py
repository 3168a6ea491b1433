"""Describing a robot, and loading its file."""

import sys
from pathlib import Path

import mujoco

from shappy_lab.config import MISSING, Cfg, EntryCfg, Fraction, configclass, match_names
from shappy_lab.errors import ConfigError
from shappy_lab.scene.actuators import ActuatorCfg, BatteryCfg, add_actuators
from shappy_lab.scene.robot_file import GROUND_BIT, included_files, read_robot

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
    """An MJCF or URDF file, or `package:path/inside.xml`. Only the robot is taken from it: not its ground, other
    objects, actuators, sensors or solver options."""
    init_state: InitialStateCfg = InitialStateCfg()
    actuators: dict[str, ActuatorCfg] = {}
    """Joints that no entry names are passive."""
    battery: BatteryCfg | None = None
    feet: str | list[str] | dict[str, str | list[str]] | None = None
    """Patterns of the foot geoms, or {name of a foot: its patterns}. The geoms of one link make one foot, which has the
    first one's name. `None` takes what each leg stands on in the default pose.

    A foot also counts as a body, for terms and contact sensors. An unnamed geom is called `<body>_geom<number>`.
    """
    self_collisions: bool = True
    """Whether the robot's geoms collide with each other where its file says so. Leaving that out is faster."""
    soft_joint_pos_limit_factor: Fraction = 0.9
    """The middle share of each joint's range that `data.soft_joint_pos_limits` gives."""
    must_stand: bool = True
    """`train` refuses a robot that does not stand on its feet alone in its default pose. Clear it if that is meant."""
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
        """For a run to keep: each file with all that it includes. The robots that ship with us need no copy."""
        found = {}
        for field in ("mjcf", "visual_mjcf"):
            name = getattr(self, field)
            if name is not None and not str(name).startswith("shappy_robots:"):
                path = self.replace(mjcf=name).mjcf_path()
                if not path.is_file():
                    raise ConfigError(f"the robot's {field} file {path} does not exist")
                found[field] = [path, *included_files(path)]
        return found

    def load_spec(self) -> mujoco.MjSpec:
        """The robot alone, driven by the configured actuators."""
        file = read_robot(self.mjcf_path())
        spec = file.spec
        for joint, angle in file.keyframes.get("home", {}).items():  # a keyframe would not survive backlash joints
            spec.add_numeric(name=HOME_PREFIX + joint, data=[angle], size=1)
        geoms = list(spec.geoms)
        if not self.self_collisions:
            for pair in list(spec.pairs):
                spec.delete(pair)
            for geom in geoms:
                if geom.contype or geom.conaffinity:
                    geom.contype, geom.conaffinity = 0, GROUND_BIT
        if self.disabled_colliders:
            for index in match_names(self.disabled_colliders, [geom.name for geom in geoms], "geom"):
                # A bit that no geom answers keeps the geom in the model, for the sensors that name it.
                geoms[index].contype, geoms[index].conaffinity = _UNANSWERED_BIT, 0
        add_actuators(spec, self.actuators, file.effort_limits)
        return spec
