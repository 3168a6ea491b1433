"""A rollout's observations, and the current minibatch of them."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from shappy_lab.errors import ConfigError
from shappy_lab.rl.networks.layout import Observations
from shappy_lab.sensors.camera import BLANK, Camera


class Rollout:
    """Each stored tensor is (steps, envs, ...)."""

    def __init__(self, example: Observations, steps: int, num_actions: int, num_batches: int, whole_envs: bool) -> None:
        """Recurrent models need minibatches of `whole_envs`, with all their steps."""
        first = next(iter(example.values()))
        envs = len(first)
        self.whole_envs = whole_envs
        self._num_batches = num_batches
        self._pool = envs if whole_envs else envs * steps
        if self._pool < num_batches or envs * steps < 2:
            raise ConfigError(f"{envs} environments are too few for {num_batches} minibatches")
        self.step = 0
        self.observations = {name: value.new_zeros(steps + 1, *value.shape) for name, value in example.items()}
        """Each step's observations, and then those that the last step led to."""
        self.dones = torch.zeros(steps, envs, dtype=torch.bool, device=first.device)
        self.actions = self.zeros(num_actions)
        self.batch = torch.zeros(self._pool // num_batches, dtype=torch.long, device=first.device)
        """The current minibatch: samples, or whole environments."""

    def zeros(self, *shape: int) -> Tensor:
        """Room for one value of this shape for each step and environment."""
        return torch.zeros(*self.dones.shape, *shape, device=self.dones.device)

    def store(self, step: int, observations: Observations) -> None:
        for name, value in observations.items():
            if name in self.observations:
                self.observations[name][step] = value

    def batches(self) -> Tensor:
        """The minibatches of an epoch, one a row. Any remainder is left out."""
        draw = torch.arange if self.whole_envs else torch.randperm
        order = draw(self._pool, device=self.batch.device)
        return order[: len(self.batch) * self._num_batches].view(self._num_batches, -1)

    def pick(self, stored: Tensor) -> Tensor:
        """The current minibatch of a tensor (steps, envs, ...), with those two dimensions flattened."""
        if self.whole_envs:
            return stored.index_select(1, self.batch).flatten(0, 1)
        return stored.flatten(0, 1).index_select(0, self.batch)

    def batch_observations(self) -> dict[str, Tensor]:
        return {name: self.pick(value[:-1]) for name, value in self.observations.items()}

    def following(self) -> tuple[Observations, Tensor]:
        """The minibatch's observations one step later, and whether they belong to the same episode."""
        observations = {name: self.pick(value[1:]) for name, value in self.observations.items()}
        return observations, ~self.pick(self.dones)[:, None]

    def all_observations(self) -> dict[str, Tensor]:
        return {name: value[:-1].flatten(0, 1) for name, value in self.observations.items()}


class ImageBuffer:
    """A rollout's images, each stored and encoded once, however many steps it lasts."""

    def __init__(self, camera: Camera, encode_images: Callable[[Tensor], Tensor], steps: int) -> None:
        self._camera = camera
        self._encode_images = encode_images
        example = camera.images()
        self.images = example.new_zeros(1 + math.ceil((steps - 1) / camera.period), *example.shape)
        self._slots = torch.zeros(steps, dtype=torch.long, device=example.device)
        self._blind = camera.blind.new_zeros(steps, len(example))
        self._blank = torch.full_like(example[:1], BLANK)
        self._slot = 0
        self._captures = -1

    def _encode(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The features of `images`, and those of a blank one."""
        features = self._encode_images(torch.cat([images, self._blank])).float()
        return features[:-1], features[-1]

    def store(self, step: int, images: Tensor) -> Tensor:
        """Take in a step's images, and return their features."""
        if step == 0 or self._camera.captures != self._captures:
            self._slot = self._slot + 1 if step else 0
            self._captures = self._camera.captures
            self.images[self._slot] = images
            self._features = self._encode(images)
        self._slots[step] = self._slot
        self._blind[step] = self._camera.blind
        return self.latest()

    def latest(self) -> Tensor:
        return torch.where(self._camera.blind[:, None], self._features[1], self._features[0])

    def by_env(self) -> list[Tensor]:
        """What it stores of each environment, which is the second dimension."""
        return [self.images, self._blind]

    def replay(self, envs: Tensor) -> Tensor:
        """The features at every step of these environments, with the first two dimensions flattened."""
        features, blank = self._encode(self.images.index_select(1, envs).flatten(0, 1))
        by_step = features.unflatten(0, (len(self.images), -1)).index_select(0, self._slots)
        return torch.where(self._blind[:, envs, None], blank, by_step).flatten(0, 1)
