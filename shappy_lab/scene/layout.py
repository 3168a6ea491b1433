"""Where a robot's joints, motors and links sit in a compiled model."""

import mujoco
import numpy as np
from numpy.typing import NDArray

from shappy_lab.config import match_names, values_by_name
from shappy_lab.errors import ConfigError
from shappy_lab.scene.actuators import BACKLASH_SUFFIX, assign_actuators, joint_setting
from shappy_lab.scene.articulation_cfg import HOME_PREFIX, ArticulationCfg
from shappy_lab.scene.model import compile_spec

_MIRROR_TOLERANCE = 5e-3
_A1_HIP_SPACING = 0.366


class RobotLayout:
    """Names, addresses and nominal values, on the host.

    Joints exclude the free joint and backlash. Links are the model's bodies followed by the feet.
    """

    def __init__(self, cfg: ArticulationCfg, model: mujoco.MjModel) -> None:
        self.joints = [j for j in range(1, model.njnt) if not model.joint(j).name.endswith(BACKLASH_SUFFIX)]
        self.joint_names: list[str] = [model.joint(j).name for j in self.joints]
        self.qpos_ids: list[int] = model.jnt_qposadr[self.joints].tolist()
        self.dof_ids: list[int] = model.jnt_dofadr[self.joints].tolist()
        home = {model.numeric(item).name: model.numeric(item).data[0] for item in range(model.nnumeric)}
        given = values_by_name(cfg.init_state.joint_pos, self.joint_names, "joint", np.nan)
        self.default_joint_pos = np.where(
            np.isnan(given), [home.get(HOME_PREFIX + n, 0.0) for n in self.joint_names], given
        )
        self.joint_limits = np.where(model.jnt_limited[self.joints, None], model.jnt_range[self.joints], [-1e6, 1e6])
        for name, angle, (low, high) in zip(self.joint_names, self.default_joint_pos, self.joint_limits, strict=True):
            if not low <= angle <= high:
                raise ConfigError(f"init_state.joint_pos puts '{name}' at {angle}, outside its range {low} to {high}")

        self.actuators = assign_actuators(cfg.actuators, self.joint_names)
        self.driven = [self.joint_names.index(name) for name in self.actuators]
        """For each motor, its joint."""
        motors = list(self.actuators.values())
        self.stiffness = model.actuator_gainprm[: len(motors), 0].copy()
        self.damping = np.array([-model.actuator_biasprm[self._acting_on(model, j), 2].sum() for j in self.driven])
        self.effort_limits = model.jnt_actfrcrange[self.joints][self.driven, 1]
        self.encoder_offsets = np.zeros(len(self.joints))
        self.encoder_offsets[self.driven] = [
            joint_setting(self.actuators, n, "encoder_offset", 0.0) for n in self.actuators
        ]
        margins = np.array([-1e6 if motor.target_margin is None else motor.target_margin for motor in motors])
        self.target_limits = self.joint_limits[self.driven] + margins[:, None] * [1, -1]

        data = mujoco.MjData(model)
        data.qpos[:7], data.qpos[self.qpos_ids] = [0, 0, 0, 1, 0, 0, 0], self.default_joint_pos
        mujoco.mj_kinematics(model, data)
        solid = np.flatnonzero((model.geom_bodyid > 0) & ((model.geom_contype | model.geom_conaffinity) != 0)).tolist()
        self.foot_geoms = _find_feet(cfg, model, data, solid)
        self.torso_geoms = [geom for geom in solid if model.geom_bodyid[geom] == 1 and geom not in self.foot_geoms]
        bodies = list(range(1, model.nbody))
        self.body_names: list[str] = [model.body(body).name for body in bodies]
        self.foot_ids = list(range(len(bodies), len(bodies) + len(self.foot_geoms)))
        for name in (model.geom(geom).name for geom in self.foot_geoms):
            self.body_names.append(f"{name}_geom" if name in self.body_names else name)
        self.link_bodies: list[int] = bodies + model.geom_bodyid[self.foot_geoms].tolist()
        self.link_offsets = np.concatenate([np.zeros((len(bodies), 3)), model.geom_pos[self.foot_geoms]])
        self.foot_radius = float(model.geom_size[self.foot_geoms, 0].mean())

        self.default_link_pos = np.concatenate([data.xpos[1:], data.geom_xpos[self.foot_geoms]])
        """Link positions in the torso frame at the default pose."""
        feet = self.default_link_pos[self.foot_ids]
        self.stance_length = max(float(np.ptp(feet[:, 0])), 2 * self.foot_radius)
        height = float((model.geom_size[self.foot_geoms, 0] - feet[:, 2]).max())
        self.default_root_pos = cfg.init_state.pos or (0.0, 0.0, 1.025 * height)
        extents = np.linalg.norm(data.geom_xpos[solid, :2], axis=1) + model.geom_rbound[solid]
        self.reach = float(extents.max()) + abs(height) / 2
        """How far from the torso, horizontally, the robot is taken to be able to touch the ground."""
        hips = data.xanchor[(model.body_weldid[model.body_parentid[model.jnt_bodyid]] == 1), 0]
        self.mass = float(model.body_mass.sum())
        self.scale = round((float(np.ptp(hips)) if len(hips) > 2 else self.stance_length) / _A1_HIP_SPACING, 2)
        """Its hip spacing over that of a Unitree A1, whose size published terrains and thresholds suit."""
        self.joint_anchors, self._axes = data.xanchor[self.joints].copy(), data.xaxis[self.joints].copy()
        self._slides = model.jnt_type[self.joints] == mujoco.mjtJoint.mjJNT_SLIDE
        depth = np.zeros(model.nbody)
        for body in bodies:
            depth[body] = depth[model.body_parentid[body]] + 1
        self._link_depth = np.concatenate([depth[1:], np.zeros(len(self.foot_geoms))])

    @staticmethod
    def of(cfg: ArticulationCfg) -> "RobotLayout":
        """The layout of the robot alone. Its geom numbers differ from those in a scene."""
        return RobotLayout(cfg, compile_spec(cfg.load_spec()))

    @property
    def rated_effort(self) -> float | None:
        """The lowest continuous rating among the motors, in N·m, if any has one."""
        return min((motor.rated_effort for motor in self.actuators.values() if motor.rated_effort), default=None)

    @property
    def foot_names(self) -> list[str]:
        return [self.body_names[link] for link in self.foot_ids]

    @property
    def foot_diagonals(self) -> list[int]:
        """Which diagonal, 0 or 1, each foot is on."""
        feet = self.default_link_pos[self.foot_ids, :2]
        return ((feet - feet.mean(axis=0)).prod(axis=1) > 0).astype(int).tolist()

    def _acting_on(self, model: mujoco.MjModel, joint: int) -> NDArray[np.bool_]:
        return model.actuator_trnid[:, 0] == self.joints[joint]

    def mirrored_links(self) -> list[int]:
        """Each link's left-right twin, found from the geometry of the default pose."""
        return find_twins(self.default_link_pos, self._link_depth[:, None], self.body_names)

    def mirrored_joints(self) -> tuple[list[int], list[float]]:
        """Each joint's twin, and the sign that relates their angles, found from the joints' axes."""
        twins = find_twins(self.joint_anchors, 0.1 * np.abs(self._axes), self.joint_names)
        reflected = self._axes * np.where(self._slides[:, None], [1, -1, 1], [-1, 1, -1])
        return twins, np.sign((reflected * self._axes[twins]).sum(axis=1)).tolist()


def _find_feet(cfg: ArticulationCfg, model: mujoco.MjModel, data: mujoco.MjData, solid: list[int]) -> list[int]:
    if cfg.feet is not None:
        return [solid[item] for item in match_names(cfg.feet, [model.geom(geom).name for geom in solid], "foot geom")]
    legs: dict[int, list[int]] = {}
    for geom in solid:
        body = model.geom_bodyid[geom]
        while model.body_weldid[model.body_parentid[body]] > 1:  # up to the link that is jointed to the torso
            body = model.body_parentid[body]
        if model.body_weldid[body] > 1:
            legs.setdefault(model.body_weldid[body], []).append(geom)
    lowest = [min(geoms, key=lambda geom: data.geom_xpos[geom, 2]) for geoms in legs.values()]
    depth = min((data.geom_xpos[geom, 2] for geom in lowest), default=0.0)
    feet = sorted(geom for geom in lowest if data.geom_xpos[geom, 2] < depth / 2)  # not an arm or a head
    if not feet:
        raise ConfigError("no leg ends in a collision geom below the torso; name the foot geoms in the robot's feet")
    return feet


def find_twins(points: NDArray[np.float64], tags: NDArray[np.float64], names: list[str]) -> list[int]:
    """For each point, the one with the same tags at its reflection in the plane y = 0."""
    reflected = np.concatenate([points * [1, -1, 1], tags], axis=1)
    gaps = np.linalg.norm(reflected[:, None] - np.concatenate([points, tags], axis=1), axis=-1)
    twins = gaps.argmin(axis=1)
    for index, twin in enumerate(twins):
        if gaps[index, twin] > _MIRROR_TOLERANCE or twins[twin] != index:
            raise ConfigError(f"symmetry needs a left-right twin for '{names[index]}', and there is none")
    return twins.tolist()
