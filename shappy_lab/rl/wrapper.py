"""The environment as rsl_rl sees it."""

from typing import Any

import torch
from rsl_rl.env import VecEnv
from tensordict import TensorDict
from torch import Tensor

from shappy_lab.config import to_data
from shappy_lab.envs import ManagerBasedRLEnv


class RslRlVecEnvWrapper(VecEnv):
    """Episode statistics go into `extras["log"]` once every `log_interval` steps, which should be one rollout.

    rsl_rl averages whatever each step logs. Logging every step would weigh steps, not episodes, and wait for the GPU.
    """

    def __init__(self, env: ManagerBasedRLEnv, log_interval: int = 24) -> None:
        self.unwrapped = env
        self.cfg = to_data(env.cfg)
        self.device = env.device
        self.num_envs = env.num_envs
        self.num_actions = env.num_actions
        self.max_episode_length = env.max_episode_length
        self._log_interval = log_interval
        self._steps = 0

    @property
    def episode_length_buf(self) -> Tensor:
        return self.unwrapped.episode_length_buf

    @episode_length_buf.setter
    def episode_length_buf(self, value: Tensor) -> None:
        self.unwrapped.episode_length_buf.copy_(value)

    def _batch(self, observations: dict[str, Tensor]) -> TensorDict:
        return TensorDict(observations, batch_size=[self.num_envs], device=self.device)

    def get_observations(self) -> TensorDict:
        return self._batch(self.unwrapped.get_observations())

    def step(self, actions: Tensor) -> tuple[TensorDict, Tensor, Tensor, dict[str, Any]]:
        observations, reward, terminated, time_outs, extras = self.unwrapped.step(actions)
        extras = {key: self._batch(value) if isinstance(value, dict) else value for key, value in extras.items()}
        extras["time_outs"] = time_outs & (not self.unwrapped.cfg.is_finite_horizon)
        self._steps += 1
        if self._steps % self._log_interval == 0:
            extras["log"] = self.unwrapped.pop_log()
        return self._batch(observations), reward, (terminated | time_outs).to(torch.long), extras
