"""Building rsl_rl's models, and running them in a way that can be compiled and captured."""

from collections.abc import Callable
from typing import Any

import torch
from rsl_rl.models import MLPModel
from rsl_rl.utils import resolve_class, resolve_nn_activation
from torch import Tensor, nn

from shappy_lab.errors import ConfigError
from shappy_lab.managers.term import blamed_on
from shappy_lab.rl.networks.cfg import EncoderCfg, RslRlModelCfg
from shappy_lab.rl.networks.layers import Memory, Mixture, State, forget, mlp
from shappy_lab.rl.networks.layout import ObservationLayout, Observations
from shappy_lab.rl.parts.part import Code, ModelOutput

IMAGE_FEATURES = "@image"
"""Under this key, observations may bring the features of their image in place of the image."""

Substitution = Callable[[Code, Observations], Code]


class LatentModel(MLPModel):
    """An actor whose hidden layers read the newest frames and an encoder's code."""

    def attach(self, cfg: EncoderCfg, layout: ObservationLayout) -> None:
        self.encoder = cfg.encoder(layout)
        self.direct = layout.frames(cfg.direct_frames)
        self.image_group = layout.image_group
        self.is_recurrent = bool(_recurrent_layers(self))
        _resize_input(self, self.direct.width + sum(self.encoder.widths.values()))

    def join(self, inputs: Tensor, code: Code) -> Tensor:
        return torch.cat([self.direct(inputs), *(code[name] for name in self.encoder.widths)], dim=1)

    def get_latent(self, *_: object) -> Tensor:
        raise NotImplementedError("run an actor that has an encoder through shappy_lab.rl.networks.models.Policy")

    def as_jit(self) -> nn.Module:
        raise NotImplementedError("rsl_rl's exporters would drop the encoder; use shappy_lab.deploy.export")

    as_onnx = as_jit


class SteppedModel(MLPModel):
    """An actor with a step and a state of its own making. It runs one step at a time, and never a whole rollout."""

    is_recurrent = True

    def initial_state(self, num_envs: int) -> State:
        raise NotImplementedError

    def step(self, observations: Observations, state: State) -> tuple[ModelOutput, State]:
        raise NotImplementedError

    get_latent = LatentModel.get_latent
    as_jit = as_onnx = LatentModel.as_jit


def _resize_input(model: MLPModel, width: int) -> None:
    model.mlp[0] = nn.Linear(width, model.mlp[0].out_features)


def _count(module: nn.Module) -> int:
    return sum(parameter.numel() for parameter in module.parameters())


def _add_experts(model: MLPModel, cfg: RslRlModelCfg, outputs: int) -> list[nn.Module]:
    """Replace the output layer, and return the layers that take its place."""
    assert cfg.experts is not None
    inputs = cfg.hidden_dims[-1]
    hidden = cfg.experts.hidden_dims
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


def _build(
    layout: ObservationLayout, role: str, groups: list[str], outputs: int, inputs: int | None = None
) -> MLPModel:
    cfg: RslRlModelCfg = getattr(layout.agent, role)
    model_class, arguments = resolve_class(layout.agent.model_to_rsl_rl(role))
    model_class = model_class if cfg.encoder is None else LatentModel
    model = model_class(layout.example(), {role: groups}, role, outputs, **arguments)
    if cfg.encoder is not None:
        with blamed_on("agent.actor.encoder"):
            model.attach(cfg.encoder, layout)
    if inputs is not None:
        _resize_input(model, inputs)
    last_layers = [model.mlp.output_layer] if cfg.experts is None else _add_experts(model, cfg, outputs)
    with torch.no_grad():
        for parameter in nn.ModuleList(last_layers).parameters():
            parameter.mul_(cfg.output_gain)
    return model.to(layout.device)


def build_actor(layout: ObservationLayout) -> MLPModel:
    actor = _build(layout, "actor", layout.groups, layout.num_actions)
    if layout.image_group is not None and not (isinstance(actor, LatentModel) and actor.encoder.reads_images):
        raise ConfigError(f"the actor's group '{layout.image_group}' is an image, and it has no encoder that reads one")
    return actor


def build_critic(layout: ObservationLayout, outputs: int, inputs: int | None = None) -> MLPModel:
    """`inputs` is the width of what its hidden layers read, if that is not its own groups."""
    return _build(layout, "critic", layout.groups_of("critic"), outputs, inputs)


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
    if isinstance(model, SteppedModel):
        return model.initial_state(num_envs)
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
    substitute: Substitution | None = None,
) -> tuple[ModelOutput, State]:
    """Run a model for one step or for a whole rollout, and return its output and its next recurrent state.

    Args:
        model: An actor or a critic.
        observations: By group, each (samples, ...). A rollout has its steps and environments flattened together.
        state: The recurrent state before the first step.
        dones: For a rollout, (steps, envs): where the state is cleared.
        substitute: In training, replaces entries of the encoder's code by privileged values.
    """
    if isinstance(model, SteppedModel):
        return model.step(observations, state)
    memory = Memory(state, dones)
    inputs = normalised_input(model, observations)
    hidden = inputs
    code: Code = {}
    fed_code: Code = {}
    if isinstance(model, LatentModel):
        encoder = model.encoder
        image_features = observations.get(IMAGE_FEATURES)
        if image_features is None and model.image_group is not None:
            image_features = encoder.encode_images(observations[model.image_group])
        code = encoder(inputs, image_features, memory)
        fed_code = {name: code[name].detach() if encoder.detached else code[name] for name in encoder.widths}
        fed_code = fed_code if substitute is None else substitute(fed_code, observations)
        hidden = model.join(inputs, fed_code)
    elif state:
        hidden = memory(model.rnn.rnn, inputs)
    return ModelOutput(*head(model, hidden), inputs, code, fed_code), memory.state


def latent_of(result: ModelOutput) -> Tensor:
    """The encoder's code if there is one, and else the last hidden layer."""
    return torch.cat([result.code[name] for name in result.fed_code], dim=1) if result.code else result.features.float()


class Policy:
    """An actor without exploration noise, carrying the recurrent state of a batch of environments."""

    def __init__(self, actor: MLPModel) -> None:
        self.actor = actor
        self.state: State | None = None
        self._last_seen: tuple[Tensor, Tensor] | None = None
        """Images, which last several steps, and their features. On a GPU, comparing them would wait for the device."""

    @torch.no_grad()
    def run(self, observations: Observations) -> ModelOutput:
        if self.state is None:
            self.state = initial_state(self.actor, len(observations[self.actor.obs_groups[0]]))
        if (group := image_group(self.actor)) is not None and not observations[group].is_cuda:
            if self._last_seen is None or not torch.equal(self._last_seen[0], observations[group]):
                self._last_seen = observations[group].clone(), self.actor.encoder.encode_images(observations[group])
            observations = {**observations, IMAGE_FEATURES: self._last_seen[1]}
        result, self.state = forward(self.actor, observations, self.state)
        return result

    def __call__(self, observations: Observations) -> Tensor:
        return self.run(observations).output

    def reset(self, mask: Tensor | None = None) -> None:
        """Forget the past of the chosen environments, or of all."""
        self.state = None if mask is None or self.state is None else forget(self.state, mask)


def gaussian_kl(mean: Tensor, log_std: Tensor, other_mean: Tensor, other_log_std: Tensor) -> Tensor:
    """KL(the first ‖ the other), summed over actions and averaged over samples."""
    spread = ((2 * log_std).exp() + (mean - other_mean).square()) / (2 * (2 * other_log_std).exp())
    return (other_log_std - log_std + spread - 0.5).sum(dim=-1).mean()
