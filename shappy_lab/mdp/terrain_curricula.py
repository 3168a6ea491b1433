"""Curricula that choose terrain. They run on the device in every step; `mask` selects the environments about to reset.

For each kind with a finish, all of them log `mean_level`, the mean level in play, and `passed_level`, the highest one
that is passed more often than not (−1 for none). Where tiles have a rise, `mean_cm` and `passed_cm` say the same in cm.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

import torch
from torch import Tensor

from shappy_lab.config import Count, Fraction, NonNegative, Positive
from shappy_lab.managers import CurriculumTermCfg, Duration, ManagerTermBase
from shappy_lab.tensors import draw_categories, put

if TYPE_CHECKING:
    from shappy_lab.envs import ManagerBasedRLEnv

Log = dict[str, Tensor]


def tile_passed(env: ManagerBasedRLEnv) -> Tensor:
    """Whether the episode that has just ended crossed its tile, inside the lane and without failing."""
    return env.scene.terrain.crossed(env.scene.robot.data.foot_pos_w) & ~env.termination_manager.terminated


class TerrainCurriculum(ManagerTermBase):
    """Keeps a decaying pass rate for each kind and level."""

    checkpointed: tuple[str, ...] = ("passes", "attempts")
    pooled: tuple[str, ...] = checkpointed

    def __init__(self, cfg: CurriculumTermCfg, env: ManagerBasedRLEnv) -> None:
        super().__init__(cfg, env)
        self._terrain = terrain = env.scene.terrain
        self.passes, self.attempts = torch.zeros_like(terrain.level_rises), torch.zeros_like(terrain.level_rises)
        self._levels = torch.arange(terrain.num_rows, device=env.device)
        self._has_rise = (terrain.level_rises[:, -1] > 0).tolist()

    @property
    def pass_rate(self) -> Tensor:
        """(kinds, levels). Two imagined failures stop a lucky first try from counting as mastery."""
        return self.passes / (self.attempts + 2)

    @property
    def ended(self) -> Tensor:
        """The episodes to learn from in this step. A world that diverged says nothing about its tile."""
        return self._env.reset_buf & ~self._env.health.diverged

    def earned(self) -> Tensor:
        """Whether each episode, if it ends now, counts toward harder terrain. The promotion check asks this."""
        return tile_passed(self._env)

    def tally(self, mask: Tensor, *values: Tensor) -> tuple[Tensor, ...]:
        """By kind and level: the sum of each of `values` over the environments in `mask`, and then their number."""
        cell = self._terrain.terrain_types * self._terrain.num_rows + self._terrain.tile_levels
        rows = torch.where(mask[:, None], torch.stack([value.float() for value in (*values, mask)], dim=1), 0.0)
        sums = torch.zeros(self.passes.numel(), len(values) + 1, device=self.device).index_add_(0, cell, rows)
        return sums.view(*self.passes.shape, -1).unbind(-1)

    def record(self, memory: float = 50.0) -> None:
        passed, tried = self.tally(self.ended, self.earned())
        kept = torch.exp(-tried / memory)
        self.passes.copy_(self.passes * kept + passed)
        self.attempts.copy_(self.attempts * kept + tried)

    def highest_level(self, chosen: Tensor) -> Tensor:
        """Of each kind, the highest level that is set in `chosen` (kinds, levels), or −1."""
        return torch.where(chosen, self._levels, -1).amax(dim=1)

    def open_levels(self, open_above: float) -> Tensor:
        """(kinds, levels). Every level up to the one after the highest that is passed more often than `open_above`."""
        return self._levels <= self.highest_level(self.pass_rate > open_above)[:, None] + 1

    def draw_levels(self, mask: Tensor, weights: Tensor) -> Log:
        """Give the masked environments levels drawn by `weights` (kinds, levels)."""
        put(self._terrain.terrain_levels, mask, draw_categories(weights[self._terrain.terrain_types]))
        return self.report(weights)

    def report(self, weights: Tensor | None = None) -> Log:
        """The log, for levels in play with these weights, or else as the environments hold them."""
        terrain, passed, log = self._terrain, self.pass_rate > 0.5, {}
        weights = self.tally(torch.ones_like(self.ended))[0] if weights is None else weights
        shares = weights / weights.sum(dim=1, keepdim=True).clamp(min=1e-9)
        levels = (shares * self._levels).sum(dim=1), self.highest_level(passed)
        rises = 100 * (shares * terrain.level_rises).sum(dim=1), 100 * (passed * terrain.level_rises).amax(dim=1)
        for kind, name in enumerate(terrain.kind_names):
            if terrain.kind_has_finish[kind]:
                log[f"{name}/mean_level"], log[f"{name}/passed_level"] = levels[0][kind], levels[1][kind]
                if self._has_rise[kind]:
                    log[f"{name}/mean_cm"], log[f"{name}/passed_cm"] = rises[0][kind], rises[1][kind]
        return log


class terrain_levels_by_pass_rate(TerrainCurriculum):
    """Draw each episode's level by how often that level of its terrain kind is being passed.

    A level opens once the one below, or any above that, is passed more often than `open_above`. With pass rate p, an
    open level weighs `floor` + 4p(1 − p), plus `frontier` while p < `open_above`. The floor keeps mastered levels in
    the mix. `memory` is how many episodes a level's pass rate remembers. After the time `focus_after`, the levels
    under `focus_from_level` weigh only `floor`.
    """

    def __call__(
        self,
        env: ManagerBasedRLEnv,
        mask: Tensor,
        memory: Positive = 50.0,
        open_above: Fraction = 0.5,
        floor: Positive = 0.1,
        frontier: NonNegative = 0.3,
        focus_from_level: NonNegative = 0,
        focus_after: Duration = "0%",
    ) -> Log:
        self.record(memory)
        rate = self.pass_rate
        in_focus = (self._levels >= focus_from_level) | ~env.clock.has_passed(focus_after)
        weights = floor + in_focus * (4 * rate * (1 - rate) + frontier * (rate < open_above))
        return self.draw_levels(mask, self.open_levels(open_above) * weights)


class terrain_levels_vel(TerrainCurriculum):
    """legged_gym's half-tile rule: each robot owns a level, and one that passes the top loops back to a random one.

    A robot moves up if it ends beyond its tile's finish, inside the lane. Else it moves down if it covered less than
    `demote_below` times its last commanded speed times the full episode length. With `demotion="relaxed"` it moves
    down only if it covered less than random actions do at that level, which is measured before training.
    """

    checkpointed = (*TerrainCurriculum.checkpointed, "baseline")

    def __init__(self, cfg: CurriculumTermCfg, env: ManagerBasedRLEnv) -> None:
        super().__init__(cfg, env)
        self.baseline = torch.zeros_like(self.passes)
        """The mean distance that random actions cover, by kind and level."""
        self.needs_baseline = cfg.params["demotion"] == "relaxed"

    def distance(self) -> Tensor:
        position = self._env.scene.robot.data.root_pos_w[:, :2]
        return torch.where(self._terrain.has_lane, position[:, 0], position.norm(dim=1))

    def earned(self) -> Tensor:
        return (self.distance() > self._terrain.finish) & ~self._terrain.outside_lane(
            self._env.scene.robot.data.foot_pos_w
        )

    def __call__(
        self,
        env: ManagerBasedRLEnv,
        mask: Tensor,
        command_name: str = "base_velocity",
        demotion: Literal["commanded", "relaxed"] = "commanded",
        demote_below: Fraction = 0.5,
    ) -> Log:
        self.record()
        terrain, up = self._terrain, self.earned()
        if demotion == "relaxed":
            least = self.baseline[terrain.terrain_types, terrain.tile_levels]
        else:
            speed = env.command_manager.get_term(command_name).ideal_velocity()[:, :2].norm(dim=1)
            least = demote_below * speed * env.max_episode_length_s
        levels = terrain.terrain_levels + up.long() - (~up & (self.distance() < least)).long()
        looped = torch.where(
            levels >= terrain.num_rows, torch.randint_like(levels, terrain.num_rows), levels.clamp(min=0)
        )
        put(terrain.terrain_levels, self.ended, looped)
        return self.report()


class terrain_stages(TerrainCurriculum):
    """Kim et al. 2024: draw evenly from levels 0 to k, and raise k, for good, once level k is passed often enough.

    Level k is judged each time that `episodes` episodes have ended on it.
    """

    checkpointed = (*TerrainCurriculum.checkpointed, "stage", "trial")
    pooled = (*TerrainCurriculum.pooled, "trial")

    def __init__(self, cfg: CurriculumTermCfg, env: ManagerBasedRLEnv) -> None:
        super().__init__(cfg, env)
        self.stage = torch.zeros(len(self.passes), dtype=torch.long, device=env.device)
        self.trial = torch.zeros(len(self.passes), 2, device=env.device)

    def __call__(self, env: ManagerBasedRLEnv, mask: Tensor, threshold: Fraction = 0.8, episodes: Count = 200) -> Log:
        self.record()
        on_top = self._levels == self.stage[:, None]
        self.trial += torch.stack([(sums * on_top).sum(dim=1) for sums in self.tally(self.ended, self.earned())], dim=1)
        passed, tried = self.trial.unbind(1)
        judged = tried >= episodes
        self.stage += judged & (passed >= threshold * tried) & (self.stage < len(self._levels) - 1)
        put(self.trial, judged, 0.0)
        return self.draw_levels(mask, (self._levels <= self.stage[:, None]).float())


def learning_progress_weights(
    progress: Tensor, uniform_share: float, temperature: Tensor | float | None = None
) -> Tensor:
    """softmax(progress / temperature) over each row, plus an even share. The default temperature is its spread."""
    if temperature is None:
        temperature = progress.std(dim=1, keepdim=True, correction=int(progress.shape[1] > 1)).clamp(min=1e-3)
    return (1 - uniform_share) * (progress / temperature).softmax(dim=1) + uniform_share / progress.shape[1]


class terrain_levels_by_learning_progress(TerrainCurriculum):
    """Favour the levels whose mean return rose most between the last two stages of `stage_steps` control steps.

    Levels open as in `terrain_levels_by_pass_rate`, and one that has not been played in both stages weighs as much as
    the best. `open_above=None` opens all at once, as published; on stairs a robot then learns to refuse them.
    """

    checkpointed = (*TerrainCurriculum.checkpointed, "sums", "previous", "weights", "clock")
    pooled = (*TerrainCurriculum.pooled, "sums")

    def __init__(self, cfg: CurriculumTermCfg, env: ManagerBasedRLEnv) -> None:
        super().__init__(cfg, env)
        self.sums = torch.zeros(2, *self.passes.shape, device=env.device)
        self.previous = torch.zeros_like(self.sums)
        self.weights, self.clock = torch.ones_like(self.passes), torch.zeros((), device=env.device)

    def __call__(
        self,
        env: ManagerBasedRLEnv,
        mask: Tensor,
        stage_steps: Count = 1200,
        uniform_share: Fraction = 0.1,
        open_above: Fraction | None = 0.5,
    ) -> Log:
        self.record()
        self.sums += torch.stack(self.tally(self.ended, env.reward_manager.episode_return))
        self.clock += 1
        due, visited = self.clock >= stage_steps, (self.sums[1] > 0) & (self.previous[1] > 0)
        progress = torch.where(visited, self.sums[0] / self.sums[1] - self.previous[0] / self.previous[1], 0.0)
        weights = learning_progress_weights(progress, uniform_share)
        weights = torch.where(visited, weights, weights.amax(dim=1, keepdim=True))
        self.weights.copy_(torch.where(due, weights, self.weights))
        self.previous.copy_(torch.where(due, self.sums, self.previous))
        self.sums *= ~due
        self.clock *= ~due
        return self.draw_levels(mask, self.weights * (open_above is None or self.open_levels(open_above)))


class penetrable_obstacles(TerrainCurriculum):
    """After Robot Parkour: obstacles do not collide for the duration `solid_after`, and then they do.

    Pair it with the reward `obstacle_penetration`. While obstacles are penetrable, a robot moves up a level if it
    crosses its tile with less than `tolerance` seconds spent inside them per metre, and down if it covers under half
    of the tile or spends three times that. Afterwards, crossing alone moves it up.
    """

    def __init__(self, cfg: CurriculumTermCfg, env: ManagerBasedRLEnv) -> None:
        super().__init__(cfg, env)
        self._inside = env.sim.zeros()

    def reset(self, mask: Tensor) -> None:
        put(self._inside, mask, 0.0)

    def __call__(self, env: ManagerBasedRLEnv, mask: Tensor, solid_after: Duration, tolerance: Positive = 0.2) -> Log:
        self.record()
        terrain, data = self._terrain, env.scene.robot.data
        points = data.body_pos_w
        self._inside += env.step_dt * (terrain.height_at(points) > points[..., 2]).any(dim=1) * ~terrain.solid
        distance = data.root_pos_w[:, :2].norm(dim=1)
        allowed = tolerance * distance
        up = self.earned() & (self._inside <= allowed)
        down = ~up & ((distance < terrain.finish / 2) | (self._inside > 3 * allowed))
        put(
            terrain.terrain_levels,
            self.ended,
            (terrain.terrain_levels + up.long() - down.long()).clamp(0, terrain.num_rows - 1),
        )
        put(terrain.solid, mask, env.clock.has_passed(solid_after))
        return self.report() | {"solid": terrain.solid}
