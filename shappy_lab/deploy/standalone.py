"""An actor that has an encoder, as modules for ONNX and TorchScript. rsl_rl's own would silently drop the encoder."""

import copy

import torch
from torch import Tensor, nn

from shappy_lab.rl.networks import models
from shappy_lab.runs.policy import TrainedPolicy


class Stateless(nn.Module):
    """(obs, depth or image, h_in) → (actions, h_out), without the tensors that the actor has no use for."""

    def __init__(self, policy: TrainedPolicy) -> None:
        super().__init__()
        self.actor, self._image_group = copy.deepcopy(policy.actor), models.image_group(policy.actor)
        seen = {name: value[:1] for name, value in policy.env.get_observations().items()}
        self._widths = [seen[group].shape[1] for group in self.actor.obs_groups]
        self._examples = {"obs": models.model_input(self.actor, seen)}
        self.image_name = ""
        if self._image_group is not None:
            self.image_name = policy.env.observation_manager.cameras[self._image_group].cfg.input_name
            self._examples[self.image_name] = seen[self._image_group]
        self._examples |= dict(zip(["h_in"], models.initial_state(self.actor, 1), strict=False))
        self.input_names = list(self._examples)
        self.output_names = ["actions", "h_out"][: 1 + self.actor.is_recurrent]

    def get_dummy_inputs(self) -> tuple[Tensor, ...]:
        return tuple(self._examples.values())

    def forward(self, obs: Tensor, *others: Tensor) -> tuple[Tensor, ...]:
        seen = dict(zip(self.actor.obs_groups, obs.split(self._widths, dim=1), strict=True))
        if self._image_group is not None:
            seen[self._image_group], others = others[0], others[1:]
        made, state = models.forward(self.actor, seen, others)
        return made.output, *state


class _Padded(nn.Module):
    """Gives every actor the same three inputs and two outputs, which TorchScript needs to know."""

    def __init__(self, module: Stateless) -> None:
        super().__init__()
        self.module = module

    def forward(self, obs: Tensor, depth: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        given = {"obs": obs, self.module.image_name: depth, "h_in": state}
        actions, *following = self.module(*(given[name] for name in self.module.input_names))
        return actions, following[0] if following else state


class Stateful(nn.Module):
    """`module(obs)`, or `module(obs, image)`. It keeps its recurrent state, and `reset()` clears it."""

    state: Tensor

    def __init__(self, module: Stateless) -> None:
        super().__init__()
        examples = dict(zip(module.input_names, module.get_dummy_inputs(), strict=True))
        inputs = tuple(examples.get(name, torch.zeros(1)) for name in ("obs", module.image_name, "h_in"))
        self.step = torch.jit.trace(_Padded(module).eval(), inputs, check_trace=False)
        self.sees = bool(module.image_name)
        self.register_buffer("state", inputs[2].clone())

    def forward(self, obs: Tensor, depth: Tensor | None = None) -> Tensor:
        if depth is None:
            assert not self.sees, "this policy needs its camera's image as its second argument"
            depth = obs
        actions, state = self.step(obs, depth, self.state)
        self.state.copy_(state.detach())
        return actions

    @torch.jit.export
    def reset(self) -> None:
        self.state.zero_()
