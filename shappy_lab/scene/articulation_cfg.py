"""Describing a robot, and loading its MJCF."""

import sys
from pathlib import Path

import mujoco

from shappy_lab.config import MISSING, Cfg, EntryCfg, configclass, match_names
from shappy_lab.errors import ConfigError
from shappy_lab.scene.actuators import ActuatorCfg, BatteryCfg, add_actuators

_UNANSWERED_BIT = 1 << 30


@configclass
class ArticulationCfg(EntryCfg):
    """A floating-base robot. Its torso frame has x forward, y left and z up."""

    @configclass
    class InitialStateCfg(Cfg):
        pos: tuple[float, float, float] = (0.0, 0.0, 0.0)
        """The torso's offset from the tile's spawn point, in m."""
        joint_pos: dict[str, float] = {}
        """The default pose as {pattern: angle}. Other joints stand at 0."""

    mjcf: str | Path = MISSING
    """A file, or `package:path/inside.xml`. Its own ground, actuators, sensors and solver options are ignored."""
    init_state: InitialStateCfg = InitialStateCfg()
    actuators: dict[str, ActuatorCfg] = {}
    """Joints that no entry names are passive."""
    battery: BatteryCfg | None = None
    feet: str | list[str] = MISSING
    """Patterns of the foot geoms. Each foot also counts as a body of that name, for terms and contact sensors."""
    minor_colliders: list[str] = []
    """Patterns of geoms that the maker's model lacks. The standard course protocol switches them off."""
    disabled_colliders: list[str] = []
    """Patterns of geoms that collide with nothing."""
    controller: str | None = None
    """The registered on-robot controller that runs this robot's policies, if there is one."""

    def mjcf_path(self) -> Path:
        package, _, inside = str(self.mjcf).partition(":")
        folders = getattr(sys.modules.get(package), "__path__", None)
        return Path(folders[0], inside) if inside and folders else Path(self.mjcf)

    def load_spec(self) -> mujoco.MjSpec:
        """The robot alone, driven by the configured actuators."""
        path = self.mjcf_path()
        if not path.is_file():
            raise ConfigError(f"the robot's mjcf file {path} does not exist")
        try:
            spec = mujoco.MjSpec.from_file(str(path))
        except ValueError as error:
            raise ConfigError(f"cannot read {path}: {' '.join(str(error).split())}") from error
        for item in (*spec.keys, *spec.sensors, *spec.actuators, *spec.worldbody.geoms):
            spec.delete(item)
        kinds = [joint.type for joint in spec.joints]
        free, hinge, slide = mujoco.mjtJoint.mjJNT_FREE, mujoco.mjtJoint.mjJNT_HINGE, mujoco.mjtJoint.mjJNT_SLIDE
        if kinds[:1] != [free] or any(kind not in (hinge, slide) for kind in kinds[1:]):
            raise ConfigError(f"{path} must hold one robot: a free joint, then only hinge and slide joints")
        for index, body in enumerate(spec.bodies):
            body.name = body.name or f"body{index}"
            for kind, items in (("geom", body.geoms), ("joint", body.joints)):
                for number, item in enumerate(items):
                    item.name = item.name or f"{body.name}_{kind}{number}"
        if self.disabled_colliders:
            geoms = list(spec.geoms)
            for index in match_names(self.disabled_colliders, [geom.name for geom in geoms], "geom"):
                # A bit that no geom answers keeps the geom in the model, for the sensors that name it.
                geoms[index].contype, geoms[index].conaffinity = _UNANSWERED_BIT, 0
        add_actuators(spec, self.actuators)
        return spec

    def foot_geoms(self, model: mujoco.MjModel) -> list[int]:
        own = [geom for geom in range(model.ngeom) if model.geom_bodyid[geom]]
        return [own[index] for index in match_names(self.feet, [model.geom(geom).name for geom in own], "foot geom")]
