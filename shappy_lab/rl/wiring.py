"""Where a network's inputs and targets lie in a task's observation groups."""

from collections.abc import Mapping, Sequence
from typing import Literal

import torch
from torch import Tensor, nn

from shappy_lab.envs import ManagerBasedRLEnv
from shappy_lab.errors import ConfigError, unknown_name
from shappy_lab.rl.cfg import RslRlOnPolicyRunnerCfg
from shappy_lab.rl.layers import Columns, normalizer, update_normalizer

Observations = Mapping[str, Tensor]
_MOST_DEVIATIONS = 5.0


class Source(nn.Module):
    """Some observations, side by side and standardised by running statistics."""

    def __init__(self, terms: dict[tuple[str, str], Tensor], standardise: bool = True) -> None:
        """`terms` gives the columns of each (group, term)."""
        super().__init__()
        self.groups = list(dict.fromkeys(group for group, _ in terms))
        self.term_widths = {term: ids.numel() for own in self.groups for (g, term), ids in terms.items() if g == own}
        self.columns = nn.ModuleList(
            Columns(torch.cat([ids.flatten() for (group, _), ids in terms.items() if group == own]))
            for own in self.groups
        )
        self.width = sum(ids.numel() for ids in terms.values())
        self.normalizer = normalizer(self.width) if standardise else nn.Identity()
        self._limit = _MOST_DEVIATIONS if standardise else torch.inf

    def raw(self, observations: Observations) -> Tensor:
        return torch.cat([pick(observations[g]) for g, pick in zip(self.groups, self.columns, strict=True)], dim=1)

    def forward(self, observations: Observations) -> Tensor:
        return self.normalizer(self.raw(observations)).clamp(-self._limit, self._limit)

    def update(self, observations: Observations) -> None:
        update_normalizer(self.normalizer, self.raw(observations))

    def errors(self, estimate: Tensor, observations: Observations) -> dict[str, Tensor]:
        """The estimate's RMS error for each term, in its units, and the mean share of variance left unexplained."""
        truth = self.raw(observations)
        guess = estimate if isinstance(self.normalizer, nn.Identity) else self.normalizer.inverse(estimate.float())
        squares = (guess - truth).square().mean(dim=0)
        log, start = {}, 0
        for term, width in self.term_widths.items():
            log[f"error/{term}"], start = squares[start : start + width].mean().sqrt(), start + width
        return log | {"unexplained": (squares / truth.var(dim=0).clamp(min=1e-6)).clamp(max=2).mean()}


class Wiring:
    """The actor's input is its flat groups side by side. The first of them is its history."""

    def __init__(self, env: ManagerBasedRLEnv, agent: RslRlOnPolicyRunnerCfg) -> None:
        self.env, self.agent, manager = env, agent, env.observation_manager
        self._shapes, self._groups = manager.group_obs_dim, manager.groups
        self.groups = [group for group in self.groups_of("actor") if group in manager.groups]
        images = [group for group in agent.obs_groups["actor"] if group in manager.cameras]
        if not self.groups or len(images) > 1 or manager.cameras.keys() & agent.obs_groups["critic"]:
            raise ConfigError(
                "agent.obs_groups: the actor takes flat groups and at most one image, the critic no image"
            )
        self.image_group = images[0] if images else None
        self.width = sum(self._shapes[group][0] for group in self.groups)
        terms = manager.groups[self.groups[0]].columns().values()
        frames = min(map(len, terms))
        self.history = torch.cat([ids[:frames] for ids in terms], dim=1)
        """The input's columns for each frame, newest first: (frames, width)."""

    def groups_of(self, role: Literal["actor", "critic"]) -> list[str]:
        for group in self.agent.obs_groups[role]:
            if group not in self._shapes:
                raise ConfigError(f"agent.obs_groups.{role}: {unknown_name('observation group', group, self._shapes)}")
        return self.agent.obs_groups[role]

    def frames(self, count: int | None = None) -> Columns:
        """The newest frames, as many as there are up to `count`."""
        return Columns(self.history[:count])

    def group(self, name: str) -> Columns:
        """One of the actor's groups, within its input."""
        if name not in self.groups:
            raise ConfigError(f"agent.obs_groups.actor must include '{name}', which the encoder reads")
        start = sum(self._shapes[group][0] for group in self.groups[: self.groups.index(name)])
        return Columns(start + torch.arange(self._shapes[name][0]))

    @property
    def critic_width(self) -> int:
        return sum(self._shapes[group][0] for group in self.groups_of("critic"))

    @property
    def image_shape(self) -> tuple[int, ...]:
        if self.image_group is None:
            raise ConfigError("the encoder needs a camera: add an ImageGroupCfg to agent.obs_groups.actor")
        return self._shapes[self.image_group]

    def frame(self, standardise: bool = True) -> Source:
        """The newest frame of the actor's history."""
        return self.source(self.groups[:1], standardise)

    def source(self, names: Sequence[str] | None, standardise: bool = True) -> Source:
        """The newest values of the named observations. `None` is all that the critic sees."""
        hidden_first = sorted(self._groups, key=lambda group: group in self.groups)
        known = {(g, term): ids[0] for g in hidden_first for term, ids in self._groups[g].columns().items()}
        chosen: dict[tuple[str, str], Tensor] = {}
        for name in names or self.groups_of("critic"):
            keys = [key for key in known if key[0] == name] or [k for k in known if name in (k[1], "/".join(k))][:1]
            if not keys:
                options = [*self._groups, *dict.fromkeys(term for _, term in known)]
                raise ConfigError(f"the task does not supply an input: {unknown_name('observation', name, options)}")
            chosen |= {key: known[key] for key in keys}
        return Source(chosen, standardise)
