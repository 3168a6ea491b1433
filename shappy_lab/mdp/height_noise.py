"""Miki et al. 2022: the ways in which a real height map is wrong."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from shappy_lab.config import NonNegative
from shappy_lab.errors import ConfigError
from shappy_lab.managers import Duration, ManagerTermBase, ObservationTermCfg, SceneEntityCfg
from shappy_lab.mdp import mirror
from shappy_lab.tensors import draw_categories, put

if TYPE_CHECKING:
    from shappy_lab.envs import ManagerBasedRLEnv

# For the nominal, offset and noisy regimes, z₀ to z₆ are the first table plus the ramp times the second.
_CONSTANT = [
    [0.004, 0.005, 0.01, 0.04, 0.03, 0.05, 0.1],
    [0.004, 0.005, 0.01, 0.0, 0.0, 0.02, 0.1],
    [0.004, 0.0, 0.0, 0.0, 0.0, 0.0, 0.1],
]
_RAMPED = [[0.0] * 7, [0.0, 0.0, 0.0, 0.1, 0.1, 0.0, 0.0], [0.0, 0.1, 0.1, 0.3, 0.3, 0.3, 0.0]]
_OUTLIER_CHANCE = 5
_PAPER_SIZE = 1.6
"""The paper's ANYmal, in A1s."""


def corruption(z: Tensor, episode: Tensor, points: int) -> Tensor:
    """Each ray's shift in x and y and its error in height: (num_envs, links, points, 3).

    Args:
        z: (num_envs, 7). The lateral and vertical deviations of each point (0, 1) and of each link (2, 3) in a step,
            the deviation (4) and the chance (5) of an outlier, and the lateral deviation for an episode (6).
            The vertical one for an episode is z₃.
        episode: (num_envs, links, 3) standard normal draws that last for the episode.
        points: Rays around each link.
    """
    z, (count, links, _) = z[:, None, None].unbind(-1), episode.shape  # type: ignore[assignment]

    def sized(draws: Tensor, lateral: Tensor, vertical: Tensor) -> Tensor:
        return draws * torch.stack([lateral, lateral, vertical], dim=-1)

    own = torch.randn(count, links, points, 4, device=episode.device)
    outlier = own[..., 3] * z[4] * (torch.rand_like(own[..., 3]) < z[_OUTLIER_CHANCE])
    shared = sized(torch.randn_like(episode)[:, :, None], z[2], z[3]) + sized(episode[:, :, None], z[6], z[3])
    return sized(own[..., :3], z[0], z[1]) + shared + torch.nn.functional.pad(outlier[..., None], (2, 0))


@mirror.mirrored(mirror.rays)
class noisy_height_scan(ManagerTermBase):
    """`height_scan`, read at shifted places and with errors in height.

    A regime (nominal, offset or noisy) is drawn with the chances `regimes` at the start and the middle of an episode.
    The last two grow over the duration `ramp_steps`. Lengths are the paper's times `scale`, which by
    default is the robot's size over that of the paper's robot.
    """

    def __init__(self, cfg: ObservationTermCfg, env: ManagerBasedRLEnv) -> None:
        super().__init__(cfg, env)
        if not sum(cfg.params["regimes"]) > 0:
            raise ConfigError("one of the regimes must have a chance above 0")
        scale = env.scene.robot.layout.scale / _PAPER_SIZE if cfg.params["scale"] is None else cfg.params["scale"]
        units = torch.tensor([1.0 if index == _OUTLIER_CHANCE else scale for index in range(7)], device=env.device)
        self._constant, self._ramped = (units * torch.tensor(rows, device=env.device) for rows in (_CONSTANT, _RAMPED))
        self._chances = torch.tensor(cfg.params["regimes"], device=env.device).expand(env.num_envs, -1)
        self.regimes = env.sim.zeros(2, dtype=torch.long)
        self._episode = env.sim.zeros(len(env.scene[cfg.params["sensor_cfg"].name].link_ids), 3)

    def reset(self, mask: Tensor) -> None:
        put(self.regimes, mask, torch.stack([draw_categories(self._chances) for _ in range(2)], dim=1))
        put(self._episode, mask, torch.randn_like(self._episode))

    def __call__(
        self,
        env: ManagerBasedRLEnv,
        sensor_cfg: SceneEntityCfg,
        offset: float = 0.0,
        regimes: tuple[NonNegative, NonNegative, NonNegative] = (0.6, 0.3, 0.1),
        ramp_steps: Duration = 1e6,
        scale: NonNegative | None = None,
    ) -> Tensor:
        sensor, late = env.scene[sensor_cfg.name], 2 * env.episode_length_buf >= env.max_episode_length
        z = self._constant + env.clock.ramp(ramp_steps) * self._ramped
        errors = corruption(z[torch.where(late, *self.regimes.flip(1).unbind(1))], self._episode, len(sensor.pattern))
        errors = errors.flatten(1, 2)
        ground = env.scene.terrain.height_at(sensor.data.ray_points_w + errors[..., :2]) + errors[..., 2]
        return sensor.data.clearance_over(ground) - offset
