"""Lee et al. 2020: a particle filter over terrain parameters."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from shappy_lab.config import Count, Fraction, Positive, Range
from shappy_lab.managers import CurriculumTermCfg
from shappy_lab.mdp.terrain_curricula import Log, TerrainCurriculum
from shappy_lab.rotations import rotate_xy
from shappy_lab.tensors import draw_categories, put

if TYPE_CHECKING:
    from shappy_lab.envs import ManagerBasedRLEnv

_MEMORY = 50


def particle_weights(in_band: Tensor, episodes: Tensor) -> Tensor:
    """Each particle's share of episodes in the band, normalised over its row. A row of zeros becomes even."""
    shares = in_band / episodes.clamp(min=1)
    shares = torch.where(shares.sum(dim=1, keepdim=True) > 0, shares, 1.0)
    return shares / shares.sum(dim=1, keepdim=True)


class terrain_particle_filter(TerrainCurriculum):
    """Keep `particles` tiles of each kind where the robot is partly successful, and train on those.

    A particle is a row and a column: for stairs, a rise and a tread. An episode's traversability is the share of its
    steps with more than `min_speed` along the command, and a particle's weight is its share of episodes with that in
    `band`. After `episodes` episodes for each particle, the particles are resampled by weight and remembered; each is
    then replaced from memory with `replay_probability`, and each coordinate moves by one with `move_probability`.
    """

    checkpointed = (*TerrainCurriculum.checkpointed, "particles", "scores", "memory", "generation")

    def __init__(self, cfg: CurriculumTermCfg, env: ManagerBasedRLEnv) -> None:
        super().__init__(cfg, env)
        terrain, shape = self._terrain, (len(self.passes), cfg.params["particles"])
        self._last = (
            torch.stack([torch.full_like(terrain.kind_columns, terrain.num_rows), terrain.kind_columns], 1)[:, None] - 1
        )
        top = terrain.cfg.max_init_terrain_level
        first_last = (
            self._last if top is None else torch.cat([self._last[..., :1].clamp(max=top), self._last[..., 1:]], -1)
        )
        self.particles = (torch.rand(*shape, 2, device=env.device) * (first_last + 1)).long()
        self.scores = torch.zeros(*shape, 2, device=env.device)
        """For each particle of this generation: episodes in the band, and all episodes."""
        self.memory = self.particles[:, None].repeat(1, _MEMORY, 1, 1)
        self.generation = torch.zeros(shape[0], dtype=torch.long, device=env.device)
        self._moving = env.sim.zeros()
        self._particle, self._born = env.sim.zeros(dtype=torch.long), env.sim.zeros(dtype=torch.long) - 1

    def reset(self, mask: Tensor) -> None:
        put(self._moving, mask, 0.0)

    def _renew(self, due: Tensor, replay_probability: float, move_probability: float) -> None:
        kinds, count = self.scores.shape[:2]
        weights = particle_weights(*self.scores.unbind(-1))
        parents = draw_categories(weights.repeat_interleave(count, dim=0)).view(kinds, count, 1)
        chosen = self.particles.gather(1, parents.expand(-1, -1, 2))
        put(self.memory, due, torch.cat([chosen[:, None], self.memory[:, :-1]], dim=1))
        dice = torch.rand(kinds, count, 6, device=self.device)
        stored = (self.generation + 1).clamp(max=_MEMORY)[:, None, None] * count
        recalled = self.memory.flatten(1, 2).gather(1, (dice[..., :1] * stored).long().expand(-1, -1, 2))
        chosen = torch.where(dice[..., 1:2] < replay_probability, recalled, chosen)
        moves = (dice[..., 2:4] < move_probability) * torch.where(dice[..., 4:] < 0.5, -1, 1)
        put(self.particles, due, torch.minimum((chosen + moves).clamp(min=0), self._last))
        put(self.scores, due, 0.0)
        self.generation += due

    def __call__(
        self,
        env: ManagerBasedRLEnv,
        mask: Tensor,
        command_name: str = "base_velocity",
        min_speed: Positive = 0.2,
        band: Range = (0.5, 0.9),
        particles: Count = 10,
        episodes: Count = 6,
        replay_probability: Fraction = 0.05,
        move_probability: Fraction = 0.8,
    ) -> Log:
        self.record()
        terrain, data, kind = self._terrain, env.scene.robot.data, self._terrain.terrain_types
        wanted = rotate_xy(data.heading_w, env.command_manager.get_term(command_name).ideal_velocity()[:, :2])
        along = (data.root_lin_vel_w[:, :2] * wanted).sum(dim=1) / wanted.norm(dim=1).clamp(min=1e-6)
        self._moving += (along > min_speed) & ~env.termination_manager.terminated
        traversability = self._moving / env.episode_length_buf.clamp(min=1)
        counts = self.ended & (self._born == self.generation[kind])
        rows = torch.stack([counts & (traversability >= band[0]) & (traversability <= band[1]), counts], dim=1)
        self.scores.view(-1, 2).index_add_(0, kind * particles + self._particle, rows.float())
        self._renew(self.scores[..., 1].sum(dim=1) >= particles * episodes, replay_probability, move_probability)

        put(self._particle, mask, torch.randint_like(self._particle, particles))
        put(self._born, mask, self.generation[kind])
        level, variant = self.particles[kind, self._particle].unbind(1)
        put(terrain.terrain_levels, mask, level)
        put(terrain.terrain_variants, mask, variant)
        return self.report()
