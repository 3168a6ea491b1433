"""Building rsl_rl's models, and running them in a way that can be compiled and captured."""

from collections.abc import Callable
from typing import Any

import torch
from rsl_rl.models import MLPModel
from rsl_rl.utils import resolve_class, resolve_nn_activation
from torch import Tensor, nn

from shappy_lab.errors import ConfigError
from shappy_lab.managers.term import blamed_on
from shappy_lab.rl.cfg import EncoderCfg, RslRlModelCfg
from shappy_lab.rl.layers import Memory, Mixture, State, forget, mlp
from shappy_lab.rl.part import Code, Pass
from shappy_lab.rl.wiring import Observations, Wiring

SIGHT = "@sight"
"""Under this key, observations may bring the features of their image in place of the image."""

Coach = Callable[[Code, Observations], Code]


class LatentModel(MLPModel):
    """An actor whose hidden layers read the newest frames and an encoder's code."""

    def attach(self, cfg: EncoderCfg, wiring: Wiring) -> None:
        self.encoder, self.direct = cfg.encoder(wiring), wiring.frames(cfg.direct_frames)
        self.image_group = wiring.image_group
        self.is_recurrent = bool(_recurrent_layers(self))
        _resize_input(self, self.direct.width + sum(self.encoder.widths.values()))

    def join(self, inputs: Tensor, code: Code) -> Tensor:
        return torch.cat([self.direct(inputs), *(code[name] for name in self.encoder.widths)], dim=1)

    def get_latent(self, *_: object) -> Tensor:
        raise NotImplementedError("run an actor that has an encoder through shappy_lab.rl.models.Policy")

    def as_jit(self) -> nn.Module:
        raise NotImplementedError("rsl_rl's exporters would drop the encoder; use shappy_lab.deploy.export")

    as_onnx = as_jit


def _resize_input(model: MLPModel, width: int) -> None:
    model.mlp[0] = nn.Linear(width, model.mlp[0].out_features)


def _count(module: nn.Module) -> int:
    return sum(parameter.numel() for parameter in module.parameters())


def _add_experts(model: MLPModel, cfg: RslRlModelCfg, outputs: int) -> list[nn.Module]:
    """Replace the output layer, and return the layers that take its place."""
    assert cfg.experts is not None
    inputs, hidden = cfg.hidden_dims[-1], cfg.experts.hidden_dims
    experts = [mlp(inputs, hidden, outputs, cfg.activation) for _ in range(cfg.experts.count)]
    model.mlp[-1] = mixture = Mixture(inputs, experts)
    if not cfg.experts.matched_mlp:
        return [expert[-1] for expert in experts]

    def size(width: int) -> int:
        return (inputs + 1) * width + (len(hidden) - 1) * (width + 1) * width + (width + 1) * outputs

    wanted = _count(mixture)
    width = min(range(1, 2 * cfg.experts.count * max(hidden) + inputs), key=lambda width: abs(size(width) - wanted))
    del model.mlp[-1]
    for before in [inputs] + [width] * (len(hidden) - 1):
        model.mlp.extend([nn.Linear(before, width), resolve_nn_activation(cfg.activation)])
    return [model.mlp.append(nn.Linear(width, outputs))[-1]]


def _build(wiring: Wiring, role: str, groups: list[str], outputs: int, inputs: int | None = None) -> MLPModel:
    cfg: RslRlModelCfg = getattr(wiring.agent, role)
    model_class, arguments = resolve_class(wiring.agent.to_rsl_rl()[role])
    model_class = model_class if cfg.encoder is None else LatentModel
    model = model_class(wiring.env.get_observations(), {role: groups}, role, outputs, **arguments)
    if cfg.encoder is not None:
        with blamed_on("agent.actor.encoder"):
            model.attach(cfg.encoder, wiring)
    if inputs is not None:
        _resize_input(model, inputs)
    last_layers = [model.mlp.output_layer] if cfg.experts is None else _add_experts(model, cfg, outputs)
    with torch.no_grad():
        for parameter in nn.ModuleList(last_layers).parameters():
            parameter.mul_(cfg.output_gain)
    return model.to(wiring.env.device)


def build_actor(wiring: Wiring) -> MLPModel:
    actor = _build(wiring, "actor", wiring.groups, wiring.env.num_actions)
    if wiring.image_group is not None and not (isinstance(actor, LatentModel) and actor.encoder.sees):
        raise ConfigError(f"the actor's group '{wiring.image_group}' is an image, and it has no encoder that reads one")
    return actor


def build_critic(wiring: Wiring, outputs: int, inputs: int | None = None) -> MLPModel:
    """`inputs` is the width of what its hidden layers read, if that is not its own groups."""
    return _build(wiring, "critic", wiring.groups_of("critic"), outputs, inputs)


def image_group(model: MLPModel) -> str | None:
    return model.image_group if isinstance(model, LatentModel) else None


def groups_read(model: MLPModel) -> list[str]:
    return [*model.obs_groups, *filter(None, [image_group(model)])]


def model_input(model: MLPModel, observations: Observations) -> Tensor:
    parts = [observations[group] for group in model.obs_groups]
    return parts[0] if len(parts) == 1 else torch.cat(parts, dim=-1)


def normalised_input(model: MLPModel, observations: Observations) -> Tensor:
    return model.obs_normalizer(model_input(model, observations))


def _recurrent_layers(model: nn.Module) -> list[Any]:
    return [module for module in model.modules() if isinstance(module, nn.RNNBase)]


def initial_state(model: MLPModel, num_envs: int) -> State:
    return tuple(
        rnn.weight_hh_l0.new_zeros(num_envs, rnn.hidden_size)
        for rnn in _recurrent_layers(model)
        for _ in range(1 + (rnn.mode == "LSTM"))
    )


def head(model: MLPModel, hidden: Tensor) -> tuple[Tensor, Tensor]:
    """Run the hidden layers and the output layer. Returns the output and the last hidden layer."""
    *trunk, last = model.mlp
    for layer in trunk:
        hidden = layer(hidden)
    return last(hidden).float(), hidden


def forward(
    model: MLPModel,
    observations: Observations,
    state: State = (),
    dones: Tensor | None = None,
    coach: Coach | None = None,
) -> tuple[Pass, State]:
    """One step, or with `dones` (steps, envs) a whole rollout from the state at its start."""
    memory, inputs = Memory(state, dones), normalised_input(model, observations)
    hidden = inputs
    code: Code = {}
    fed: Code = {}
    if isinstance(model, LatentModel):
        encoder, sight = model.encoder, observations.get(SIGHT)
        if sight is None and model.image_group is not None:
            sight = encoder.see(observations[model.image_group])
        code = encoder(inputs, sight, memory)
        fed = {name: code[name].detach() if encoder.detached else code[name] for name in encoder.widths}
        fed = fed if coach is None else coach(fed, observations)
        hidden = model.join(inputs, fed)
    elif state:
        hidden = memory(model.rnn.rnn, inputs)
    return Pass(*head(model, hidden), inputs, code, fed), memory.state


def latent_of(made: Pass) -> Tensor:
    """The encoder's code if there is one, and else the last hidden layer."""
    return torch.cat([made.code[name] for name in made.fed], dim=1) if made.code else made.features.float()


class Policy:
    """An actor without exploration noise, carrying the recurrent state of a batch of environments."""

    def __init__(self, actor: MLPModel) -> None:
        self.actor = actor
        self.state: State | None = None
        self._last_seen: tuple[Tensor, Tensor] | None = None
        """Images, which last several steps, and their features. On a GPU, comparing them would wait for the device."""

    @torch.no_grad()
    def run(self, observations: Observations) -> Pass:
        if self.state is None:
            self.state = initial_state(self.actor, len(observations[self.actor.obs_groups[0]]))
        if (group := image_group(self.actor)) is not None and not observations[group].is_cuda:
            if self._last_seen is None or not torch.equal(self._last_seen[0], observations[group]):
                self._last_seen = observations[group].clone(), self.actor.encoder.see(observations[group])
            observations = {**observations, SIGHT: self._last_seen[1]}
        made, self.state = forward(self.actor, observations, self.state)
        return made

    def __call__(self, observations: Observations) -> Tensor:
        return self.run(observations).output

    def reset(self, mask: Tensor | None = None) -> None:
        """Forget the past of the chosen environments, or of all."""
        self.state = None if mask is None or self.state is None else forget(self.state, mask)


def gaussian_kl(mean: Tensor, log_std: Tensor, other_mean: Tensor, other_log_std: Tensor) -> Tensor:
    """KL(the first ‖ the other), summed over actions and averaged over samples."""
    spread = ((2 * log_std).exp() + (mean - other_mean).square()) / (2 * (2 * other_log_std).exp())
    return (other_log_std - log_std + spread - 0.5).sum(dim=-1).mean()
