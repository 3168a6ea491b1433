"""Where a robot's joints, motors and links sit in a compiled model."""

from collections.abc import Sequence

import mujoco
import numpy as np
from numpy.typing import NDArray

from shappy_lab.config import values_by_name
from shappy_lab.errors import ConfigError
from shappy_lab.scene.actuators import BACKLASH_SUFFIX, assign_actuators, joint_setting
from shappy_lab.scene.articulation_cfg import HOME_PREFIX, ArticulationCfg
from shappy_lab.scene.couplings import find_couplings, looped_joints
from shappy_lab.scene.feet import colliders, find_feet
from shappy_lab.scene.model import compile_spec

_MIRROR_TOLERANCE = 5e-3
_A1_HIP_SPACING = 0.366


class RobotLayout:
    """Names, addresses and nominal values, on the host.

    Joints exclude the free joint and backlash. Links are the model's bodies followed by the feet.
    """

    def __init__(self, cfg: ArticulationCfg, model: mujoco.MjModel) -> None:
        self._read_joints(cfg, model)
        self._read_motors(cfg, model)
        data = mujoco.MjData(model)
        data.qpos[:7] = [0, 0, 0, 1, 0, 0, 0]
        data.qpos[self.qpos_ids] = self.default_joint_pos
        mujoco.mj_kinematics(model, data)
        self._read_links(cfg, model, data)
        self._measure(cfg, model, data)

    def _read_joints(self, cfg: ArticulationCfg, model: mujoco.MjModel) -> None:
        self.joints = [j for j in range(1, model.njnt) if not model.joint(j).name.endswith(BACKLASH_SUFFIX)]
        self.joint_names: list[str] = [model.joint(j).name for j in self.joints]
        self.qpos_ids: list[int] = model.jnt_qposadr[self.joints].tolist()
        self.dof_ids: list[int] = model.jnt_dofadr[self.joints].tolist()
        self.joint_refs = model.qpos0[self.qpos_ids].copy()
        """Each joint's angle in the pose that the file draws."""
        self.couplings = find_couplings(model, self.joints)
        self.looped_joints = looped_joints(model, self.joints)
        home = {model.numeric(item).name: model.numeric(item).data[0] for item in range(model.nnumeric)}
        given = values_by_name(cfg.init_state.joint_pos, self.joint_names, "joint", np.nan)
        self.default_joint_pos = np.where(
            np.isnan(given), [home.get(HOME_PREFIX + n, 0.0) for n in self.joint_names], given
        )
        self.joint_limits = np.where(model.jnt_limited[self.joints, None], model.jnt_range[self.joints], [-1e6, 1e6])
        for name, angle, (low, high) in zip(self.joint_names, self.default_joint_pos, self.joint_limits, strict=True):
            if not low <= angle <= high:
                raise ConfigError(f"init_state.joint_pos puts '{name}' at {angle}, outside its range {low} to {high}")

    def _read_motors(self, cfg: ArticulationCfg, model: mujoco.MjModel) -> None:
        self.actuators = assign_actuators(cfg.actuators, self.joint_names)
        self.driven = [self.joint_names.index(name) for name in self.actuators]
        """For each motor, its joint."""
        motors = list(self.actuators.values())
        self.stiffness = model.actuator_gainprm[: len(motors), 0].copy()
        self.damping = np.array([-model.actuator_biasprm[self._acting_on(model, j), 2].sum() for j in self.driven])
        self.passive_damping = model.dof_damping[self.dof_ids][self.driven]
        self.effort_limits = model.jnt_actfrcrange[self.joints][self.driven, 1]
        self.encoder_offsets = np.zeros(len(self.joints))
        self.encoder_offsets[self.driven] = [
            joint_setting(self.actuators, n, "encoder_offset", 0.0) for n in self.actuators
        ]
        margins = np.array([-1e6 if motor.target_margin is None else motor.target_margin for motor in motors])
        self.target_limits = self.joint_limits[self.driven] + margins[:, None] * [1, -1]

    def _read_links(self, cfg: ArticulationCfg, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        self.feet = find_feet(model, data, cfg.feet)
        self.foot_geoms = [geom for foot in self.feet for geom in foot.geoms]
        self.torso_geoms = [g for g in colliders(model) if model.geom_bodyid[g] == 1 and g not in self.foot_geoms]
        self.has_other_colliders = len(colliders(model)) > len(self.foot_geoms)
        bodies = list(range(1, model.nbody))
        self.body_names: list[str] = [model.body(body).name for body in bodies]
        self.foot_ids = list(range(len(bodies), len(bodies) + len(self.feet)))
        for foot in self.feet:
            self.body_names.append(f"{foot.name}_geom" if foot.name in self.body_names else foot.name)
        self.link_bodies: list[int] = bodies + [foot.body for foot in self.feet]
        offsets = [(foot.centre - data.xpos[foot.body]) @ data.xmat[foot.body].reshape(3, 3) for foot in self.feet]
        self.link_offsets = np.concatenate([np.zeros((len(bodies), 3)), offsets])
        self.default_link_pos = np.concatenate([data.xpos[1:], [foot.centre for foot in self.feet]])
        """Link positions in the torso frame at the default pose."""
        self._on_torso = np.flatnonzero(model.body_weldid[self.link_bodies] == 1).tolist()
        depth = np.zeros(model.nbody)
        for body in bodies:
            depth[body] = depth[model.body_parentid[body]] + 1
        self._link_depth = np.concatenate([depth[1:], np.zeros(len(self.feet))])

    def _measure(self, cfg: ArticulationCfg, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        self.foot_radius = float(np.mean([foot.radius for foot in self.feet]))
        self.stance_length = max(float(np.ptp([foot.centre[0] for foot in self.feet])), 2 * self.foot_radius)
        self.standing_height = max(float(foot.radius - foot.centre[2]) for foot in self.feet)
        """Of the torso over the soles, at the default pose and without load."""
        self.default_root_pos = cfg.init_state.pos or (0.0, 0.0, 1.025 * self.standing_height)
        solid = colliders(model)
        extents = np.linalg.norm(data.geom_xpos[solid, :2], axis=1) + model.geom_rbound[solid]
        self.reach = float(extents.max()) + abs(self.standing_height) / 2
        """How far from the torso, horizontally, the robot is taken to be able to touch the ground."""
        hips = data.xanchor[(model.body_weldid[model.body_parentid[model.jnt_bodyid]] == 1), 0]
        self.mass = float(model.body_mass.sum())
        self.scale = round((float(np.ptp(hips)) if len(hips) > 2 else self.stance_length) / _A1_HIP_SPACING, 2)
        """Its hip spacing over that of a Unitree A1, whose size published terrains and thresholds suit."""
        self.joint_anchors = data.xanchor[self.joints].copy()
        self.joint_axes = data.xaxis[self.joints].copy()
        self._slides = model.jnt_type[self.joints] == mujoco.mjtJoint.mjJNT_SLIDE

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
    def front_feet(self) -> list[int]:
        return np.argsort([foot.centre[0] for foot in self.feet])[-2:].tolist()

    @property
    def foot_diagonals(self) -> list[int]:
        """Which diagonal, 0 or 1, each foot is on."""
        feet = self.default_link_pos[self.foot_ids, :2]
        return ((feet - feet.mean(axis=0)).prod(axis=1) > 0).astype(int).tolist()

    @property
    def sideways_joints(self) -> list[str]:
        """The hinges that turn about the torso's x axis in the default pose, such as those that spread the legs."""
        return [name for name, axis in zip(self.joint_names, self.joint_axes, strict=True) if abs(axis[0]) > 0.9]

    def _acting_on(self, model: mujoco.MjModel, joint: int) -> NDArray[np.bool_]:
        return model.actuator_trnid[:, 0] == self.joints[joint]

    @property
    def is_symmetric(self) -> bool:
        """Whether its joints, motors and feet are alike on the left and the right."""
        try:
            twins = self.mirrored_joints()[0]
            self.mirrored_links()
        except ConfigError:
            return False
        return sorted(twins[joint] for joint in self.driven) == self.driven

    def mirrored_links(self) -> list[int]:
        """Each link's left-right twin, found from the default pose. What is fixed to the torso may be its own."""
        return find_twins(self.default_link_pos, self._link_depth[:, None], self.body_names, self._on_torso)

    def mirrored_joints(self) -> tuple[list[int], list[float]]:
        """Each joint's twin, and the sign that relates their angles, found from the joints' axes."""
        twins = find_twins(self.joint_anchors, 0.1 * np.abs(self.joint_axes), self.joint_names)
        reflected = self.joint_axes * np.where(self._slides[:, None], [1, -1, 1], [-1, 1, -1])
        return twins, np.sign((reflected * self.joint_axes[twins]).sum(axis=1)).tolist()


def find_twins(
    points: NDArray[np.float64], tags: NDArray[np.float64], names: list[str], may_be_single: Sequence[int] = ()
) -> list[int]:
    """For each point, the one with the same tags at its reflection in the plane y = 0."""
    reflected = np.concatenate([points * [1, -1, 1], tags], axis=1)
    gaps = np.linalg.norm(reflected[:, None] - np.concatenate([points, tags], axis=1), axis=-1)
    twins = gaps.argmin(axis=1).tolist()
    unmatched = [i for i, twin in enumerate(twins) if gaps[i, twin] > _MIRROR_TOLERANCE or twins[twin] != i]
    for index in unmatched:
        if index not in may_be_single:
            raise ConfigError(f"symmetry needs a left-right twin for '{names[index]}', and there is none")
        twins[index] = index
    return twins
