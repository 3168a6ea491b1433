"""Where a network's inputs and targets lie in a task's observation groups."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import torch
from torch import Tensor, nn

from shappy_lab.envs import ManagerBasedRLEnv
from shappy_lab.errors import ConfigError, unknown_name
from shappy_lab.rl.networks.layers import Columns, normalizer, update_normalizer

if TYPE_CHECKING:
    from shappy_lab.rl.cfg import RslRlOnPolicyRunnerCfg as Agent

Observations = Mapping[str, Tensor]
_MOST_DEVIATIONS = 5.0


class ObservationSelection(nn.Module):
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
        log = {}
        start = 0
        for term, width in self.term_widths.items():
            log[f"error/{term}"] = squares[start : start + width].mean().sqrt()
            start = start + width
        return log | {"unexplained": (squares / truth.var(dim=0).clamp(min=1e-6)).clamp(max=2).mean()}


@dataclass(frozen=True)
class ObservationShapes:
    """All that building a network needs to know of a task. A checkpoint keeps it, so a policy opens without physics."""

    columns: dict[str, dict[str, Tensor]]
    """For each flat group and each of its terms, where its values lie in a row: (frames, width), newest first."""
    images: dict[str, tuple[int, ...]]
    commands: list[str]
    """The terms, as `group/term`, that show a command."""
    num_actions: int

    @staticmethod
    def of(env: ManagerBasedRLEnv) -> "ObservationShapes":
        manager = env.observation_manager
        return ObservationShapes(
            columns={name: group.columns() for name, group in manager.groups.items()},
            images={name: manager.group_obs_dim[name] for name in manager.cameras},
            commands=[name for name, term in manager.terms.items() if "command_name" in term.params],
            num_actions=env.num_actions,
        )

    def width(self, group: str) -> int:
        return sum(ids.numel() for ids in self.columns[group].values())


class ObservationLayout:
    """The actor's input is its flat groups side by side. The first of them is its history."""

    def __init__(
        self, shapes: ObservationShapes, agent: "Agent", num_envs: int = 1, device: torch.device | str = "cpu"
    ) -> None:
        self.shapes = shapes
        self.env: ManagerBasedRLEnv | None = None
        """In training. An actor must be built without it."""
        self.agent = agent
        self.num_envs = num_envs
        self.num_actions = shapes.num_actions
        self.device = torch.device(device)
        self.groups = [group for group in self.groups_of("actor") if group in shapes.columns]
        images = [group for group in agent.obs_groups["actor"] if group in shapes.images]
        if not self.groups or len(images) > 1 or shapes.images.keys() & agent.obs_groups["critic"]:
            raise ConfigError(
                "agent.obs_groups: the actor takes flat groups and at most one image, the critic no image"
            )
        self.image_group = images[0] if images else None
        self.width = sum(map(shapes.width, self.groups))
        terms = shapes.columns[self.groups[0]].values()
        frames = min(map(len, terms))
        self.history = torch.cat([ids[:frames] for ids in terms], dim=1)
        """The input's columns for each frame, newest first: (frames, width)."""

    @staticmethod
    def of(env: ManagerBasedRLEnv, agent: "Agent") -> "ObservationLayout":
        layout = ObservationLayout(ObservationShapes.of(env), agent, env.num_envs, env.device)
        layout.env = env
        return layout

    def zeros(self, *shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
        """A new tensor with one row for each environment."""
        return torch.zeros(self.num_envs, *shape, dtype=dtype, device=self.device)

    def example(self) -> dict[str, Tensor]:
        """One row of each flat group, from which rsl_rl's models take their sizes."""
        return {group: torch.zeros(1, self.shapes.width(group)) for group in self.shapes.columns}

    def groups_of(self, role: Literal["actor", "critic"]) -> list[str]:
        known = [*self.shapes.columns, *self.shapes.images]
        for group in self.agent.obs_groups[role]:
            if group not in known:
                raise ConfigError(f"agent.obs_groups.{role}: {unknown_name('observation group', group, known)}")
        return self.agent.obs_groups[role]

    def frames(self, count: int | None = None) -> Columns:
        """The newest frames, as many as there are up to `count`."""
        return Columns(self.history[:count])

    def group(self, name: str) -> Columns:
        """One of the actor's groups, within its input."""
        if name not in self.groups:
            raise ConfigError(f"agent.obs_groups.actor must include '{name}', which the encoder reads")
        start = sum(self.shapes.width(group) for group in self.groups[: self.groups.index(name)])
        return Columns(start + torch.arange(self.shapes.width(name)))

    @property
    def critic_width(self) -> int:
        return sum(self.shapes.width(group) for group in self.groups_of("critic"))

    @property
    def image_shape(self) -> tuple[int, ...]:
        if self.image_group is None:
            raise ConfigError("the encoder needs a camera: add an ImageGroupCfg to agent.obs_groups.actor")
        return self.shapes.images[self.image_group]

    def frame(self, standardise: bool = True) -> ObservationSelection:
        """The newest frame of the actor's history."""
        return self.select(self.groups[:1], standardise)

    def select(self, names: Sequence[str] | None, standardise: bool = True) -> ObservationSelection:
        """The newest values of the named observations. `None` is all that the critic sees."""
        hidden_first = sorted(self.shapes.columns, key=lambda group: group in self.groups)
        known = {(g, term): ids[0] for g in hidden_first for term, ids in self.shapes.columns[g].items()}
        chosen: dict[tuple[str, str], Tensor] = {}
        for name in names or self.groups_of("critic"):
            keys = [key for key in known if key[0] == name] or [k for k in known if name in (k[1], "/".join(k))][:1]
            if not keys:
                options = [*self.shapes.columns, *dict.fromkeys(term for _, term in known)]
                raise ConfigError(f"the task does not supply an input: {unknown_name('observation', name, options)}")
            chosen |= {key: known[key] for key in keys}
        return ObservationSelection(chosen, standardise)
