"""Tasks as gymnasium environments. Observations are dicts of the task's groups, and all values are NumPy arrays."""

from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from shappy_lab.envs.cfg import ManagerBasedRLEnvCfg
from shappy_lab.envs.env import ManagerBasedRLEnv, Observations
from shappy_lab.envs.registry import get_task
from shappy_lab.errors import ConfigError

Arrays = dict[str, NDArray[np.float32]]


def _arrays(observations: Observations) -> Arrays:
    return {name: value.cpu().numpy() for name, value in observations.items()}


def _row(arrays: Arrays, index: int) -> Arrays:
    return {name: value[index] for name, value in arrays.items()}


class GymVectorEnv(VectorEnv[Arrays, NDArray[np.float32], NDArray[Any]]):
    """Resets in the same step, and puts each ended episode's last observation in `info["final_obs"]`."""

    metadata = {"autoreset_mode": AutoresetMode.SAME_STEP, "render_modes": []}

    def __init__(
        self, task: str, num_envs: int = 1, cfg: ManagerBasedRLEnvCfg | None = None, render_mode: str | None = None
    ) -> None:
        if render_mode is not None:
            raise ConfigError(f"render_mode '{render_mode}' is not offered; `shappy play` shows and films a task")
        cfg = (cfg or get_task(task).env_cfg()).replace(compute_final_obs=True)
        cfg.scene.num_envs = self.num_envs = num_envs
        self.task_env = env = ManagerBasedRLEnv(cfg)
        self._untrained = env.state_dict()
        shapes = env.observation_manager.group_obs_dim
        self.single_observation_space = spaces.Dict(
            {name: spaces.Box(-np.inf, np.inf, shapes[name]) for name in shapes}
        )
        self.single_action_space = spaces.Box(-env.cfg.action_limit, env.cfg.action_limit, (env.num_actions,))
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Arrays, dict[str, Any]]:
        super().reset(seed=seed)
        mask = (options or {}).get("reset_mask")
        if seed is not None and mask is None:  # a seeded reset must repeat, so curricula start again too
            self.task_env.load_state_dict(self._untrained)
        return _arrays(self.task_env.reset(None if mask is None else torch.as_tensor(mask), seed)[0]), {}

    def step(
        self, actions: NDArray[np.float32]
    ) -> tuple[Arrays, NDArray[Any], NDArray[Any], NDArray[Any], dict[str, Any]]:
        observations, *results, extras = self.task_env.step(torch.as_tensor(actions, dtype=torch.float32))
        reward, terminated, truncated = (value.cpu().numpy() for value in results)
        ended, info = terminated | truncated, {}
        if ended.any():
            final, rows = _arrays(extras["final_obs"]), np.full(self.num_envs, None)
            rows[ended] = [_row(final, index) for index in np.flatnonzero(ended).tolist()]
            info = {"final_obs": rows, "_final_obs": ended, "final_info": {}, "_final_info": ended}
        return _arrays(observations), reward, terminated, truncated, info

    def close_extras(self, **_: Any) -> None:
        self.task_env.close()


class GymEnv(gymnasium.Env[Arrays, NDArray[np.float32]]):
    """One robot."""

    def __init__(self, task: str, cfg: ManagerBasedRLEnvCfg | None = None, render_mode: str | None = None) -> None:
        self._batch = GymVectorEnv(task, 1, cfg, render_mode)
        self.observation_space, self.action_space = (
            self._batch.single_observation_space,
            self._batch.single_action_space,
        )

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Arrays, dict[str, Any]]:
        super().reset(seed=seed)
        return _row(self._batch.reset(seed=seed)[0], 0), {}

    def step(self, action: NDArray[np.float32]) -> tuple[Arrays, float, bool, bool, dict[str, Any]]:
        observations, reward, terminated, truncated, info = self._batch.step(np.asarray(action)[None])
        last = info["final_obs"][0] if info else _row(observations, 0)
        return last, float(reward[0]), bool(terminated[0]), bool(truncated[0]), {}

    def close(self) -> None:
        self._batch.close()
