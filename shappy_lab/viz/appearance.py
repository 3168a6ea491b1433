"""The robot as it is drawn, which may be another model than the one that is simulated."""

import mujoco
import numpy as np
from numpy.typing import NDArray

from shappy_lab.envs import ManagerBasedRLEnv
from shappy_lab.errors import ConfigError
from shappy_lab.scene import ArticulationCfg


def drawn_robot(cfg: ArticulationCfg) -> ArticulationCfg:
    return cfg if cfg.visual_mjcf is None else cfg.replace(mjcf=cfg.visual_mjcf, disabled_colliders=[])


def drawn_pose(model: mujoco.MjModel, env: ManagerBasedRLEnv, index: int) -> NDArray[np.float32]:
    """One environment's `qpos`, in the joint order of `model`."""
    simulated, qpos = env.sim.model, env.sim.qpos[index].float().cpu().numpy()
    try:
        places = [simulated.joint(model.joint(joint).name).qposadr[0] for joint in range(1, model.njnt)]
    except KeyError as error:
        raise ConfigError(f"visual_mjcf has a joint that the robot lacks: {error}") from None
    return qpos[[*range(7), *places]]


def camera_picture(env: ManagerBasedRLEnv, index: int, height: int) -> NDArray[np.uint8] | None:
    """What the robot's camera sees, if it has one: about `height` pixels high, in RGB."""
    for camera in env.observation_manager.cameras.values():
        picture = (255 * camera.picture(index)).byte().cpu().numpy()
        zoom = max(1, height // len(picture))
        return picture.repeat(zoom, 0).repeat(zoom, 1)
    return None
