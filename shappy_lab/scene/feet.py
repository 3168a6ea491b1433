"""Finding a robot's legs and feet, whatever the shape and number of their geoms."""

import itertools
from dataclasses import dataclass

import mujoco
import numpy as np
from numpy.typing import NDArray

from shappy_lab.config import match_names
from shappy_lab.errors import ConfigError

Floats = NDArray[np.float64]

_SHAPE = mujoco.mjtGeom
_CORNERS = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))
_CIRCLE = np.stack([np.cos(np.arange(16) * np.pi / 8), np.sin(np.arange(16) * np.pi / 8), np.zeros(16)], axis=1)
_ENDS = np.array([[0.0, 0.0, -1.0], [0.0, 0.0, 1.0]])
_LEVEL = 0.004
"""Points within this share of the robot's height of each other touch the ground together."""


def outline(model: mujoco.MjModel, data: mujoco.MjData, geom: int) -> tuple[Floats, float]:
    """Points in the world frame, and a radius. The geom is their convex hull, grown by that radius."""
    size = model.geom_size[geom]
    radius = 0.0
    match model.geom_type[geom]:
        case _SHAPE.mjGEOM_SPHERE:
            points, radius = np.zeros((1, 3)), size[0]
        case _SHAPE.mjGEOM_CAPSULE:
            points, radius = size[1] * _ENDS, size[0]
        case _SHAPE.mjGEOM_CYLINDER:
            points = (size[0] * _CIRCLE[:, None] + size[1] * _ENDS).reshape(-1, 3)
        case _SHAPE.mjGEOM_ELLIPSOID:
            rings = [np.cos(angle) * _CIRCLE + [0, 0, np.sin(angle)] for angle in np.linspace(-np.pi / 2, np.pi / 2, 9)]
            points = size * np.concatenate(rings)
        case _SHAPE.mjGEOM_MESH:
            mesh = model.geom_dataid[geom]
            points = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
        case _:
            points = size * _CORNERS
    return data.geom_xpos[geom] + points @ data.geom_xmat[geom].reshape(3, 3).T, float(radius)


def lowest(model: mujoco.MjModel, data: mujoco.MjData, geom: int) -> float:
    points, radius = outline(model, data, geom)
    return float(points[:, 2].min()) - radius


def colliders(model: mujoco.MjModel) -> list[int]:
    """The robot's geoms that collide."""
    return np.flatnonzero((model.geom_bodyid > 0) & ((model.geom_contype | model.geom_conaffinity) != 0)).tolist()


def limbs(model: mujoco.MjModel) -> list[list[int]]:
    """The colliders of each chain of links that is jointed to the torso."""
    found: dict[int, list[int]] = {}
    for geom in colliders(model):
        body = model.geom_bodyid[geom]
        while model.body_weldid[model.body_parentid[body]] > 1:
            body = model.body_parentid[body]
        if model.body_weldid[body] > 1:
            found.setdefault(model.body_weldid[body], []).append(geom)
    return list(found.values())


@dataclass(frozen=True)
class Foot:
    """The geoms that one link stands on. Terms see it as a ball that touches the ground where they do."""

    name: str
    geoms: list[int]
    body: int
    centre: Floats
    """In the world frame, at the pose that it was found in."""
    radius: float


def _foot(model: mujoco.MjModel, data: mujoco.MjData, geoms: list[int], name: str | None = None) -> Foot:
    name = name or model.geom(geoms[0]).name
    if len(set(model.body_weldid[model.geom_bodyid[geoms]])) > 1:
        raise ConfigError(f"the geoms of the foot '{name}' are on links that move against each other")
    outlines = [outline(model, data, geom) for geom in geoms]
    soles = np.concatenate([points - [0, 0, radius] for points, radius in outlines])
    bottom = soles[:, 2].min()
    touching = soles[soles[:, 2] <= bottom + _LEVEL * abs(bottom)]
    radius = min(float(size[size > 0].min()) for size in model.geom_size[geoms])
    centre = np.array([*touching[:, :2].mean(axis=0), bottom + radius])
    return Foot(name, geoms, int(model.geom_bodyid[geoms[0]]), centre, radius)


def _lowest_of_each_leg(model: mujoco.MjModel, data: mujoco.MjData) -> list[int]:
    heights = {geom: lowest(model, data, geom) for limb in limbs(model) for geom in limb}
    depth = min(heights.values(), default=0.0)
    found = []
    for limb in limbs(model):
        bottom = min(limb, key=heights.__getitem__)
        if heights[bottom] < depth / 2:  # not an arm or a head
            link = model.body_weldid[model.geom_bodyid[bottom]]
            beside = [geom for geom in limb if model.body_weldid[model.geom_bodyid[geom]] == link]
            found += [geom for geom in beside if heights[geom] <= heights[bottom] - _LEVEL * depth]
    if not found:
        raise ConfigError("no leg ends in a collision geom below the torso; name the foot geoms in the robot's feet")
    return sorted(found)


def find_feet(
    model: mujoco.MjModel, data: mujoco.MjData, given: str | list[str] | dict[str, str | list[str]] | None
) -> list[Foot]:
    """The feet of a robot whose torso is level at the origin. `given` is `ArticulationCfg.feet`."""
    solid = colliders(model)

    def matching(patterns: str | list[str]) -> list[int]:
        return [solid[item] for item in match_names(patterns, [model.geom(geom).name for geom in solid], "foot geom")]

    if isinstance(given, dict):
        return [_foot(model, data, matching(patterns), name) for name, patterns in given.items()]
    by_link: dict[int, list[int]] = {}
    for geom in _lowest_of_each_leg(model, data) if given is None else matching(given):
        by_link.setdefault(model.body_weldid[model.geom_bodyid[geom]], []).append(geom)
    return [_foot(model, data, geoms) for geoms in by_link.values()]
