"""Kickstarting and behaviour cloning: keeping a fine-tuned policy near the one that it started from."""

import copy
import math

import torch
from rsl_rl.models import MLPModel
from torch import Tensor

from shappy_lab.envs import ManagerBasedRLEnv
from shappy_lab.errors import ConfigError
from shappy_lab.rl.networks import models
from shappy_lab.rl.networks.layout import Observations
from shappy_lab.rl.parts.cfg import AnchorCfg
from shappy_lab.rl.parts.part import Minibatch, Part

CLONING_ENVS = 64
_STORED = 128 * CLONING_ENVS
_STEPS_APART = 3
_REHEARSED = 256


class Anchor(Part):
    iterations: Tensor
    weight: Tensor
    stored: Tensor
    """For cloning: rows of the old policy's flat input, its recurrent state and its action."""

    def __init__(self, cfg: AnchorCfg, actor: MLPModel) -> None:
        super().__init__(anchor=cfg.weight)
        self.cfg = cfg
        self.old = copy.deepcopy(actor).requires_grad_(False)
        self._policy = models.Policy(self.old)
        self._widths = [actor.obs_dim, *(part.shape[1] for part in models.initial_state(actor, 1))]
        if cfg.kind == "cloning" and models.image_group(actor):
            raise ConfigError("agent.algorithm.anchor: cloning stores no images, so use kind=kickstarting")
        rows = _STORED if cfg.kind == "cloning" else 0
        width = sum(self._widths) + len(actor.distribution.log_std_param)
        self.register_buffer("stored", torch.zeros(rows, width, dtype=torch.float16))
        self.register_buffer("iterations", torch.tensor(0))
        self.register_buffer("weight", torch.tensor(cfg.weight), persistent=False)

    @torch.no_grad()
    def hold(self, actor: MLPModel) -> None:
        """Take `actor` as the policy to stay near."""
        self.old.load_state_dict(actor.state_dict())
        self.iterations.zero_()

    @torch.no_grad()
    def remember(self, env: ManagerBasedRLEnv) -> None:
        """Store states that the old policy visits in `env`."""
        policy = models.Policy(self.old)
        observations = env.get_observations()
        rows = []
        policy.state = models.initial_state(self.old, env.num_envs)
        for step in range(math.ceil(_STORED / env.num_envs) * _STEPS_APART):
            seen = [models.model_input(self.old, observations), *policy.state]
            actions = policy(observations)
            if step % _STEPS_APART == 0:
                rows.append(torch.cat([*seen, actions], dim=1))
            noise = self.old.distribution.log_std_param.exp() * torch.randn_like(actions)
            observations, _, terminated, time_outs, _ = env.step(actions + noise)
            policy.reset(terminated | time_outs)
        self.stored.copy_(torch.cat(rows)[:_STORED])

    def start_rollout(self, progress: float) -> None:
        self.holds_policy = int(self.iterations) < self.cfg.critic_warmup
        self.iterations += 1
        self.weights["anchor"] = self.weight.fill_(self.cfg.weight * (1 if len(self.stored) else 1 - progress))

    def annotate(self, observations: Observations) -> dict[str, Tensor]:
        return {} if len(self.stored) else {"@anchor": self._policy(observations)}

    def after_step(self, rewards: Tensor, dones: Tensor) -> None:
        self._policy.reset(dones)

    def losses(self, batch: Minibatch) -> dict[str, Tensor]:
        if len(self.stored):
            rows = self.stored[torch.randint(len(self.stored), (_REHEARSED,), device=self.stored.device)].float()
            inputs, *state, old = rows.split([*self._widths, batch.actions.shape[1]], dim=1)
            widths = [batch.observations[group].shape[1] for group in self.old.obs_groups]
            seen = dict(zip(self.old.obs_groups, inputs.split(widths, dim=1), strict=True))
            new = models.forward(batch.actor, seen, tuple(state))[0].output
        else:
            old = batch.observations["@anchor"]
            new = batch.actor_output.output
        old_log_std = self.old.distribution.log_std_param
        log_std = batch.actor.distribution.log_std_param
        return {"anchor": models.gaussian_kl(old, old_log_std, new, log_std)}
