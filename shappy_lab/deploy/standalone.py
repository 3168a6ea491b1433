"""An actor as a module of plain tensors, for the exporters. rsl_rl's own would silently drop an encoder."""

import copy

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
        if self._image_group is not None:
            name = policy.env.observation_manager.cameras[self._image_group].cfg.input_name
            self._examples[name] = seen[self._image_group]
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


class Outputs(nn.Module):
    """Returns a tuple whatever the actor is: the actions, and then any recurrent state."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        outputs = self.module(*inputs)
        return (outputs,) if isinstance(outputs, Tensor) else tuple(item for item in outputs if item is not None)
