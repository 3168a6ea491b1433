"""Left-right symmetry: by tied weights, by a mirror loss, or by mirrored samples."""

import contextlib
import math
from collections.abc import Iterable

import torch
from rsl_rl.models import MLPModel
from torch import Tensor, nn

from shappy_lab.envs import ManagerBasedRLEnv
from shappy_lab.errors import ConfigError
from shappy_lab.mdp.mirror import action_mirror, group_mirror
from shappy_lab.rl.cfg import RslRlOnPolicyRunnerCfg
from shappy_lab.rl.networks.encoder import EncoderPart, squared_error
from shappy_lab.rl.networks.layers import Columns
from shappy_lab.rl.networks.layout import ObservationLayout, Observations
from shappy_lab.rl.networks.models import LatentModel
from shappy_lab.rl.networks.tied_weights import Mirror, Tie, tie_layers
from shappy_lab.rl.parts.cfg import SymmetryCfg
from shappy_lab.rl.parts.part import Minibatch, Part


class Symmetry(Part):
    def __init__(
        self, cfg: SymmetryCfg, env: ManagerBasedRLEnv, layout: ObservationLayout, privileged: list[str]
    ) -> None:
        """`privileged` names the groups that training may feed to the actor besides its own."""
        super().__init__(**({} if layout.agent.has_tied_weights() else {"symmetry": cfg.mirror_loss_coeff}))
        self.augments = cfg.use_data_augmentation
        self._share = cfg.mirror_loss_share
        self._actor_groups = list(dict.fromkeys([*layout.groups, *privileged]))
        critic_groups = layout.groups_of("critic") if self.augments else []
        self._mirrors = {group: group_mirror(env, group) for group in (*self._actor_groups, *critic_groups)}
        self._action_twins, self._action_signs = action_mirror(env)

    def reflect_actions(self, actions: Tensor) -> Tensor:
        return actions[:, self._action_twins] * self._action_signs

    def reflect_observations(self, observations: Observations) -> dict[str, Tensor]:
        """Annotations, and groups that no network reads, stay as they are."""
        reflected = dict(observations)
        for group, (twins, signs) in self._mirrors.items():
            if group in observations:
                reflected[group] = observations[group][:, twins] * signs
        return reflected

    def losses(self, batch: Minibatch) -> dict[str, Tensor]:
        if not self.weights:
            return {}
        count = math.ceil(len(batch.actions) * self._share)
        entries = batch.observations.items()
        some = {name: rows[:count] for name, rows in entries if name in self._actor_groups or "@" in name}
        wanted = self.reflect_actions(batch.actor_output.output[:count].detach())
        return {"symmetry": squared_error(batch.act(self.reflect_observations(some)), wanted)}


def _side_by_side(mirrors: Iterable[Mirror]) -> Mirror:
    twins: list[Tensor] = []
    signs = []
    for index, sign in mirrors:
        twins.append(index + sum(map(len, twins)))
        signs.append(sign)
    return torch.cat(twins), torch.cat(signs)


def _within(mirror: Mirror, columns: nn.Module) -> Mirror:
    """The mirror of some columns of a vector."""
    assert isinstance(columns, Columns)
    twins, signs = (values[columns.ids] for values in mirror)
    places = torch.full_like(mirror[0], -1)
    places[columns.ids] = torch.arange(columns.width, device=places.device)
    if (places[twins] < 0).any():
        raise ConfigError("tied weights need each of the policy's inputs to come with its mirror image")
    return places[twins], signs


def _unchanged(width: int, device: torch.device) -> Mirror:
    return torch.arange(width, device=device), torch.ones(width, device=device)


def _input_mirror(env: ManagerBasedRLEnv, model: MLPModel) -> Mirror:
    return _side_by_side(group_mirror(env, group) for group in model.obs_groups)


def _policy_mirror(env: ManagerBasedRLEnv, actor: MLPModel, encoder_part: EncoderPart) -> Mirror:
    """Of what the hidden layers read. An estimate reflects as its truth does, and the rest of a code not at all."""
    if not isinstance(actor, LatentModel):
        return _input_mirror(env, actor)
    code = {name: _unchanged(width, env.device) for name, width in actor.encoder.widths.items()}
    for name, truth in encoder_part.estimated().items():
        pieces = zip(truth.groups, truth.columns, strict=True)
        code[name] = _side_by_side(_within(group_mirror(env, group), columns) for group, columns in pieces)
    return _side_by_side([_within(_input_mirror(env, actor), actor.direct), *code.values()])


def tie_models(
    env: ManagerBasedRLEnv,
    agent: RslRlOnPolicyRunnerCfg,
    actor: MLPModel,
    critic: MLPModel | None,
    encoder_part: EncoderPart,
) -> list[Tie]:
    """Make fresh networks symmetric, if the agent asks for that, and return what keeps them so."""
    if not agent.has_tied_weights():
        return []
    twins, signs = action_mirror(env)
    ties = tie_layers(actor.mlp, _policy_mirror(env, actor, encoder_part), (twins, signs))
    ties.append(Tie(actor.distribution.log_std_param, (twins, signs.abs())))
    if critic is not None and agent.critic.is_pairable() and encoder_part.critic_width is None:
        heads = _unchanged(critic.mlp[-1].out_features, env.device)
        with contextlib.suppress(ConfigError):  # only the actor's terms are obliged to have mirror rules
            ties += tie_layers(critic.mlp, _input_mirror(env, critic), heads)
    return ties
