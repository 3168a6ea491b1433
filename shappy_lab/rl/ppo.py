"""The one PPO: rsl_rl's, with optional parts and an update that never waits for the device."""

import math
from typing import Any

import torch
from rsl_rl import algorithms
from rsl_rl.storage import RolloutStorage
from tensordict import TensorDict
from torch import Tensor, nn

from shappy_lab.envs import ManagerBasedRLEnv
from shappy_lab.errors import ConfigError
from shappy_lab.rl import models
from shappy_lab.rl.cfg import RslRlOnPolicyRunnerCfg
from shappy_lab.rl.models import Observations, State
from shappy_lab.rl.parts import ActorPass, LossPart, Symmetry, ValueHeads, build_loss_parts
from shappy_lab.rl.wrapper import RslRlVecEnvWrapper
from shappy_lab.sim.graphs import Replay, fuse, record_cuda_graph

_LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)
_MAX_LOG_RATIO = 10.0


def has_bfloat16(device: torch.device) -> bool:
    """Whether the processor multiplies bfloat16 in hardware. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()


def _log_prob(actions: Tensor, mean: Tensor, log_std: Tensor) -> Tensor:
    return (-0.5 * ((actions - mean) / log_std.exp()).square() - log_std - _LOG_SQRT_2PI).sum(dim=-1)


class PPO(algorithms.PPO):
    """With no parts it computes what rsl_rl's PPO computes, in rsl_rl's storage and checkpoint layout."""

    @staticmethod
    def construct_algorithm(obs: TensorDict, env: RslRlVecEnvWrapper, cfg: dict[str, Any], device: str) -> "PPO":
        return PPO(cfg["algorithm"]["agent"], env.unwrapped, obs)

    def __init__(self, agent: RslRlOnPolicyRunnerCfg, env: ManagerBasedRLEnv, obs: TensorDict) -> None:
        self.cfg = cfg = agent.algorithm
        steps, device, on_gpu = agent.num_steps_per_env, env.device, env.device.type == "cuda"
        self.heads = ValueHeads(cfg.value_heads, env)
        actor = models.build_model(agent, "actor", dict(obs), env.num_actions)
        critic = models.build_model(agent, "critic", dict(obs), self.heads.num_kinds * self.heads.num_groups)
        storage = RolloutStorage("rl", env.num_envs, steps, obs, [env.num_actions], device)
        for name in ("rewards", "values", "returns"):
            setattr(storage, name, torch.zeros(steps, env.num_envs, self.heads.num_groups, device=device))
        storage.distribution_params = (torch.zeros_like(storage.actions), torch.zeros_like(storage.actions))
        super().__init__(actor, critic, storage, learning_rate=cfg.learning_rate, device=str(device))

        self.parts = build_loss_parts(agent, env)
        self._loss_parts = [part for part in self.parts.values() if isinstance(part, LossPart)]
        symmetry = dict(self.parts.items()).get("symmetry")
        self._augmenter = symmetry if isinstance(symmetry, Symmetry) and symmetry.augments else None
        self._rate = torch.tensor(cfg.learning_rate, device=device)
        self._total_steps, self._annealed = env.total_steps, torch.ones((), device=device)
        self._clipped_together = [[*actor.parameters(), *self.parts.parameters()], list(critic.parameters())]
        parameters = [*actor.parameters(), *critic.parameters(), *self.parts.parameters()]
        self.optimizer = torch.optim.Adam(parameters, lr=self._rate, fused=True, capturable=on_gpu)
        self._bfloat16 = has_bfloat16(device) if cfg.use_mixed_precision is None else cfg.use_mixed_precision

        self._states = [models.initial_state(model, env.num_envs) for model in (actor, critic)]
        self._first_states = [models.initial_state(model, env.num_envs) for model in (actor, critic)]
        self._recurrent = actor.is_recurrent or critic.is_recurrent
        self._pool = env.num_envs if self._recurrent else env.num_envs * steps
        if self._pool < cfg.num_mini_batches or env.num_envs * steps < 2:
            raise ConfigError(f"{env.num_envs} environments are too few for {cfg.num_mini_batches} minibatches")
        self._batch = torch.zeros(self._pool // cfg.num_mini_batches, dtype=torch.long, device=device)
        """The current minibatch: samples, or for recurrent models whole environments."""
        self._survival = torch.ones_like(storage.advantages)
        """1 − δ of soft terminations. rsl_rl keeps `dones` as bytes, in which a probability would become 0."""
        self._observations = dict(storage.observations)
        self._loss_sums = torch.zeros(4 + len(self.parts), device=device)

        compiled = on_gpu if env.cfg.sim.compile is None else env.cfg.sim.compile
        self._decide_fast = fuse(self._decide) if compiled else self._decide
        self._losses_fast = fuse(self._losses) if compiled else self._losses
        self._descend_fast = Replay(self._descend, record_cuda_graph if on_gpu and env.cfg.sim.graphs else None)

    def _precision(self) -> torch.autocast:
        return torch.autocast(self._rate.device.type, torch.bfloat16, enabled=self._bfloat16, cache_enabled=False)

    @property
    def _log_std(self) -> Tensor:
        return self.actor.distribution.log_std_param

    def _decide(self, obs: Observations, noise: Tensor, states: list[State]) -> tuple[tuple[Tensor, ...], list[State]]:
        with self._precision():
            mean, _, actor_state = models.forward_step(self.actor, obs, states[0])
            values, _, critic_state = models.forward_step(self.critic, obs, states[1])
        actions = mean + self._log_std.exp() * noise
        values = self.heads.select(values, self.heads.kinds)
        return (actions, mean, values, _log_prob(actions, mean, self._log_std)), [actor_state, critic_state]

    @torch.no_grad()
    def act(self, obs: TensorDict) -> Tensor:
        """Sample actions, and store them with the observations that they answer."""
        storage, step, groups = self.storage, self.storage.step, dict(obs.items())
        if step == 0:
            for first, current in zip(self._first_states, self._states, strict=True):
                for target, source in zip(first, current, strict=True):
                    target.copy_(source)
        noise = torch.randn_like(storage.actions[0])
        (actions, mean, values, log_prob), self._states = self._decide_fast(groups, noise, self._states)
        for group, value in groups.items():
            self._observations[group][step] = value
        storage.actions[step], storage.values[step], storage.actions_log_prob[step, :, 0] = actions, values, log_prob
        storage.distribution_params[0][step], storage.distribution_params[1][step] = mean, self._log_std.exp()
        return actions

    def process_env_step(
        self, obs: TensorDict, rewards: Tensor, dones: Tensor, extras: dict[str, Any]
    ) -> dict[str, Tensor]:
        storage, step = self.storage, self.storage.step
        if "termination_probability" in extras:
            self._survival[step, :, 0] = 1 - extras["termination_probability"]
        bootstrap = self.cfg.gamma * self._survival[step] * storage.values[step] * extras["time_outs"][:, None]
        storage.rewards[step], storage.dones[step, :, 0] = self.heads.rewards(rewards) + bootstrap, dones
        self._states = [tuple(part * (dones[:, None] == 0) for part in state) for state in self._states]
        storage.step += 1
        return {"Training/mean_reward": rewards}

    @torch.no_grad()
    def compute_returns(self, obs: TensorDict) -> None:
        storage, gamma = self.storage, self.cfg.gamma
        last = self._decide_fast(dict(obs.items()), torch.zeros_like(storage.actions[0]), self._states)[0][2]
        goes_on = gamma * self._survival * (1.0 - storage.dones.float())
        errors = storage.rewards + goes_on * torch.cat([storage.values[1:], last[None]]) - storage.values
        for step in reversed(range(len(errors) - 1)):
            errors[step].addcmul_(goes_on[step], errors[step + 1], value=self.cfg.lam)
        storage.returns.copy_(errors + storage.values)
        storage.advantages.copy_(self.heads.combine(errors))

    def _pick(self, stored: Tensor) -> Tensor:
        return stored[:, self._batch].flatten(0, 1) if self._recurrent else stored.flatten(0, 1)[self._batch]

    def _replay(self, role: int, obs: Observations) -> tuple[Tensor, Tensor]:
        model = (self.actor, self.critic)[role]
        if not model.is_recurrent:
            return models.forward_step(model, obs)[:2]
        state = tuple(part[self._batch] for part in self._first_states[role])
        return models.forward_sequence(model, obs, state, self.storage.dones[:, self._batch, 0])

    def _objectives(self, mean: Tensor, actions: Tensor, outputs: Tensor) -> Tensor:
        """The clipped surrogate and the value loss of the current minibatch."""
        storage, clip = self.storage, self.cfg.clip_param
        advantage, old_log_prob = self._pick(storage.advantages)[:, 0], self._pick(storage.actions_log_prob)[:, 0]
        ratio = (_log_prob(actions, mean, self._log_std) - old_log_prob).clamp(max=_MAX_LOG_RATIO).exp()
        surrogate = -torch.minimum(advantage * ratio, advantage * ratio.clamp(1 - clip, 1 + clip)).mean()
        values = self.heads.select(outputs, self._pick(self.heads.kinds.expand(len(storage.values), -1)))
        returns, old_values = self._pick(storage.returns), self._pick(storage.values)
        error = (values - returns).square()
        if self.cfg.use_clipped_value_loss:
            error = torch.maximum(error, (old_values + (values - old_values).clamp(-clip, clip) - returns).square())
        return torch.stack([surrogate, error.mean()])

    def _losses(self) -> tuple[Tensor, Tensor]:
        """The total loss, and for the log: KL, surrogate, value loss, entropy loss and each part's loss."""
        cfg, storage, log_std = self.cfg, self.storage, self._log_std
        obs = {group: self._pick(value) for group, value in self._observations.items()}
        actions = self._pick(storage.actions)
        with self._precision():
            mean, features = self._replay(0, obs)
            objectives = self._objectives(mean, actions, self._replay(1, obs)[0])
            if self._augmenter is not None:
                twins, twin_actions = (
                    self._augmenter.reflect_observations(obs),
                    self._augmenter.reflect_actions(actions),
                )
                reflected = self._objectives(self._replay(0, twins)[0], twin_actions, self._replay(1, twins)[0])
                objectives = (objectives + reflected) / 2
            extra = [part.loss(self.actor, ActorPass(obs, mean, features)) for part in self._loss_parts]
        entropy_loss = -(log_std + 0.5 + _LOG_SQRT_2PI).sum()
        total = objectives[0] + cfg.value_loss_coef * objectives[1] + cfg.entropy_coef * self._annealed * entropy_loss
        for part, loss in zip(self._loss_parts, extra, strict=True):
            total = total + part.weight * loss
        old_mean, old_std = self._pick(storage.distribution_params[0]), storage.distribution_params[1][0, 0]
        kl = log_std - old_std.log() + (old_std.square() + (old_mean - mean).square()) / (2 * (2 * log_std).exp()) - 0.5
        return total, torch.stack([kl.sum(dim=-1).mean(), *objectives, entropy_loss, *extra]).detach()

    def _descend(self) -> None:
        cfg = self.cfg
        self.optimizer.zero_grad(set_to_none=True)
        total, report = self._losses_fast()
        total.backward()
        if cfg.schedule == "adaptive":
            kl, rate, (down, up) = report[0] / self._annealed, self._rate, cfg.learning_rate_steps
            # The floor on the KL tells an unchanged policy, whose KL is rounding error, from one that moves too little.
            raised = torch.where((kl < cfg.desired_kl / 2) & (kl > 1e-7), rate * up, rate)
            rate.copy_(torch.where(kl > 2 * cfg.desired_kl, rate / down, raised).clamp(*cfg.learning_rate_bounds))
        for parameters in self._clipped_together:
            nn.utils.clip_grad_norm_(parameters, cfg.max_grad_norm, foreach=True)
        self.optimizer.step()
        self._loss_sums += report

    def update(self) -> tuple[dict[str, float], dict[str, float]]:
        cfg, device = self.cfg, self._rate.device
        order = (
            torch.arange(self._pool, device=device) if self._recurrent else torch.randperm(self._pool, device=device)
        )
        self._loss_sums.zero_()
        if cfg.annealing is not None:
            self._annealed.copy_(cfg.annealing.share(self._total_steps))
        for _ in range(cfg.num_learning_epochs):
            for batch in order[: len(self._batch) * cfg.num_mini_batches].view(cfg.num_mini_batches, -1):
                self._batch.copy_(batch)
                self._descend_fast()
        with torch.no_grad():
            rollout = {group: value.flatten(0, 1) for group, value in self._observations.items()}
            for model in (self.actor, self.critic):
                models.update_normalizer(model.obs_normalizer, models.model_input(model, rollout))
            for part in self._loss_parts:
                part.observe_rollout(rollout)
            means = self._loss_sums / (cfg.num_learning_epochs * cfg.num_mini_batches)
            self.learning_rate, std, kl, *losses = torch.stack(
                [self._rate, self._log_std.exp().mean(), *means]
            ).tolist()
        self.storage.clear()
        stats = {"Optimizer/learning_rate": self.learning_rate, "Optimizer/kl": kl, "Model/mean_policy_std": std}
        return dict(zip(("surrogate", "value", "entropy", *self.parts), losses, strict=True)), stats

    def save(self) -> dict[str, Any]:
        return super().save() | {"parts_state_dict": self.parts.state_dict()}

    def load_weights(self, saved: dict[str, Any]) -> None:
        """Start from another run's actor, and from its critic and parts where it has them in the same shapes."""
        self.actor.load_state_dict(saved["actor_state_dict"])
        for module, key in ((self.critic, "critic_state_dict"), (self.parts, "parts_state_dict")):
            if tensor_shapes(saved.get(key, {})) == tensor_shapes(module.state_dict()):
                module.load_state_dict(saved.get(key, {}))

    def load(self, loaded_dict: dict[str, Any], load_cfg: dict[str, bool] | None = None, strict: bool = True) -> bool:
        """Restore everything. The optimiser keeps its own settings, which suit this device."""
        self.actor.load_state_dict(loaded_dict["actor_state_dict"])
        self.critic.load_state_dict(loaded_dict["critic_state_dict"])
        self.parts.load_state_dict(loaded_dict["parts_state_dict"])
        saved = loaded_dict["optimizer_state_dict"]
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": saved["state"]})
        if self.cfg.schedule == "adaptive":
            self._rate.fill_(float(saved["param_groups"][0]["lr"]))
        self.optimizer.param_groups[0]["lr"], self.learning_rate = self._rate, float(self._rate)
        self._descend_fast.forget()
        return True


def tensor_shapes(state: dict[str, Tensor]) -> dict[str, tuple[int, ...]]:
    return {name: tuple(tensor.shape) for name, tensor in state.items()}
