"""A standing pose for a quadruped whose file has none: each foot under its hip, with the knee bent."""

import itertools

import mujoco
import numpy as np
from scipy.optimize import least_squares

from shappy_lab.errors import ConfigError
from shappy_lab.scene.couplings import find_couplings
from shappy_lab.scene.feet import Floats, limbs, outline

_EXTENSION = 0.78
"""The share of its full length at which a leg stands."""
_REACHED = 0.01
_ADD_A_POSE = 'add a keyframe named "home" with its standing pose, or give init_state.joint_pos in a task of your own'


def _joints_above(model: mujoco.MjModel, body: int) -> list[int]:
    """From the torso down to `body`."""
    if body <= 1:
        return []
    own = np.flatnonzero(model.jnt_bodyid == body).tolist()
    return [*_joints_above(model, model.body_parentid[body]), *own]


class _Leg:
    """Its tip is the point of its last link that is farthest from that link's joint."""

    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData, geoms: list[int]) -> None:
        self._model = model
        self._data = data
        chains = {geom: _joints_above(model, model.geom_bodyid[geom]) for geom in geoms}
        self.joints = max(chains.values(), key=len)
        self._addresses = model.jnt_qposadr[self.joints]
        self._body = model.jnt_bodyid[self.joints[-1]]
        self._drawn = data.qpos[self._addresses].copy()
        limited = model.jnt_limited[self.joints, None]
        turn = model.qpos0[self._addresses, None] + [-np.pi, np.pi]
        self._bounds = np.where(limited, model.jnt_range[self.joints], turn).T

        points = np.concatenate([outline(model, data, geom)[0] for geom in geoms if chains[geom] == self.joints])
        distances = np.linalg.norm(points - data.xanchor[self.joints[-1]], axis=1)
        tip = points[distances > 0.98 * distances.max()].mean(axis=0)
        self._tip = (tip - data.xpos[self._body]) @ data.xmat[self._body].reshape(3, 3)
        pitching = [joint for joint in self.joints if abs(data.xaxis[joint, 1]) > 0.7]
        self.hip = data.xanchor[(pitching or self.joints)[0]].copy()
        self.hip[1] = tip[1]
        self.side = data.xanchor[self.joints[0], 1]
        self.length = float(np.linalg.norm(np.diff([*data.xanchor[self.joints], tip], axis=0), axis=1).sum())

    def tip(self, angles: Floats) -> Floats:
        self._data.qpos[self._addresses] = angles
        mujoco.mj_kinematics(self._model, self._data)
        return self._data.xpos[self._body] + self._data.xmat[self._body].reshape(3, 3) @ self._tip

    def _solve(self, target: Floats, weights: tuple[float, float, float]) -> list[Floats]:
        """The angles that bring the tip nearest to `target`, from several starts."""

        def residuals(angles: Floats) -> Floats:
            return np.concatenate([weights * (self.tip(angles) - target) / self.length, 2e-3 * (angles - self._drawn)])

        bends = itertools.product((-1.0, 1.0), repeat=min(2, len(self.joints)))
        starts = [self._drawn + np.pad(bend, (len(self.joints) - len(bend), 0)) for bend in bends]
        low, high = self._bounds
        return [least_squares(residuals, start.clip(low + 1e-3, high - 1e-3), bounds=(low, high)).x for start in starts]

    def full_depth(self) -> float:
        """How far below its hip it reaches."""
        solutions = self._solve(self.hip - [0, 0, 1.2 * self.length], (3, 3, 1))
        return max(float(self.hip[2] - self.tip(angles)[2]) for angles in solutions)

    def stand(self, height: float, middle: float) -> Floats:
        """With the tip at `height`. If the knee can bend both ways, it points toward x = `middle`."""
        target = np.array([*self.hip[:2], height])

        def preference(angles: Floats) -> tuple[bool, bool, float]:
            missed = np.linalg.norm(self.tip(angles) - target) > _REACHED * self.length
            outward = (self._data.xanchor[self.joints[-1], 0] - self.hip[0]) * (self.hip[0] - middle) > 0
            return bool(missed), bool(outward), float(np.abs(angles - self._drawn).sum())

        best = min(self._solve(target, (1, 1, 1)), key=preference)
        if preference(best)[0]:
            name = self._model.joint(self.joints[-1]).name
            raise ConfigError(f"the leg of '{name}' cannot put its foot under its hip, so {_ADD_A_POSE}")
        return best


def drawn_pose(model: mujoco.MjModel) -> Floats:
    """`qpos` as the file draws the robot, with the torso level at the origin and each joint inside its range."""
    qpos = model.qpos0.copy()
    qpos[:7] = [0, 0, 0, 1, 0, 0, 0]
    limited = np.flatnonzero(model.jnt_limited)
    qpos[model.jnt_qposadr[limited]] = qpos[model.jnt_qposadr[limited]].clip(*model.jnt_range[limited].T)
    return qpos


def standing_pose(model: mujoco.MjModel) -> dict[str, float]:
    """Each joint's angle. Those outside the legs stay as the file draws them."""
    data = mujoco.MjData(model)
    data.qpos[:] = pose = drawn_pose(model)
    mujoco.mj_kinematics(model, data)
    chains = [_Leg(model, data, geoms) for geoms in limbs(model)]
    legs = [leg for leg in chains if abs(leg.side) > 0.02 * leg.length]  # an arm, a head or a tail is in the middle
    if len(legs) != 4:
        raise ConfigError(
            f"it has {len(legs)} legs with collision geoms, and a quadruped has 4. Its torso's frame needs x forward "
            "and z up, and each lower leg needs a collision geom"
        )
    height = max(leg.hip[2] - _EXTENSION * leg.full_depth() for leg in legs)
    middle = float(np.mean([leg.hip[0] for leg in legs]))
    for leg in legs:
        pose[model.jnt_qposadr[leg.joints]] = leg.stand(height, middle).round(3)
    angles = pose[7:]
    for coupling in find_couplings(model, list(range(1, model.njnt))):
        if any(coupling.follower + 1 in leg.joints for leg in legs) and coupling.follower != coupling.leader:
            fit = least_squares(lambda angle, c=coupling: c.follow(angle) - angles[c.follower], coupling.leader_ref)
            angles[coupling.leader] = fit.x[0].round(3)
        else:
            angles[coupling.follower] = coupling.follow(angles[coupling.leader])
    return {model.joint(joint).name: float(angles[joint - 1]) + 0.0 for joint in range(1, model.njnt)}
