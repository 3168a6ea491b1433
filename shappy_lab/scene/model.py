"""Assembling the MuJoCo model that every world shares."""

from collections.abc import Sequence

import mujoco

from shappy_lab.errors import ConfigError
from shappy_lab.scene.articulation_cfg import ArticulationCfg
from shappy_lab.scene.tiles import Box, TerrainGeneratorCfg
from shappy_lab.sim import SimulationCfg

FLOOR_GEOM = 0
"""The floor is the model's first geom, and the boxes follow it."""

_EVERYTHING = 2**30 - 1


def spare_box(slot: int) -> Box:
    """What an unused slot holds: a speck far below the floor.

    It is turned and off the origin because MuJoCo never moves a geom that was compiled in its body's own frame.
    """
    return Box((0.1 * slot, 0.0, -50.0), (0.01, 0.01, 0.01), (0.0, 1.0, 0.0, 0.0))


def build_spec(
    robot: ArticulationCfg, terrain: TerrainGeneratorCfg, sim: SimulationCfg, boxes: Sequence[Box], floor: float = -1.0
) -> mujoco.MjSpec:
    """The robot on a floor with `boxes`. The default floor is off the origin, so that it can be moved later."""
    spec = robot.load_spec()
    sim.apply_to(spec)
    # The priority lets the ground alone decide friction and softness. Otherwise the larger friction would win.
    ground = {
        "contype": _EVERYTHING,
        "conaffinity": _EVERYTHING,
        "condim": 3,
        "priority": 100,
        "margin": 0.0,
        "group": 0,
        "friction": [terrain.friction, 0.005, 0.0001],
        "solref": terrain.solref,
        "solimp": [*terrain.solimp, 0.5, 2.0],
    }
    shape = mujoco.mjtGeom
    spec.worldbody.add_geom(name="ground/floor", type=shape.mjGEOM_PLANE, pos=[0, 0, floor], size=[0, 0, 1], **ground)
    for slot, box in enumerate(boxes):
        place = {"pos": box.center, "quat": box.quat, "size": box.half_size}
        spec.worldbody.add_geom(name=f"ground/box{slot}", type=shape.mjGEOM_BOX, **place, **ground)
    return spec


def compile_spec(spec: mujoco.MjSpec, visual: bool = False) -> mujoco.MjModel:
    """Compile, dropping geoms that only serve the eye unless `visual` is set."""
    spec.compiler.discardvisual = not visual
    try:
        return spec.compile()
    except ValueError as error:
        raise ConfigError(f"MuJoCo cannot compile the robot: {' '.join(str(error).split())}") from error
