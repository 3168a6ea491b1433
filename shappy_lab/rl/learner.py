"""What PPO and distillation share: the rollout, the parts, and a descent that never waits for the device."""

import itertools
import math
from collections.abc import Iterable
from typing import Any

import torch
from rsl_rl.models import MLPModel
from rsl_rl.storage import RolloutStorage
from tensordict import TensorDict
from torch import Tensor, nn

from shappy_lab.rl import models
from shappy_lab.rl.diagnostics import diagnose_encoder
from shappy_lab.rl.encoder import EncoderPart
from shappy_lab.rl.layers import State, forget, update_normalizer
from shappy_lab.rl.part import Minibatch, Part, Pass
from shappy_lab.rl.parts import build_parts
from shappy_lab.rl.rollout import Film, Rollout
from shappy_lab.rl.wiring import Observations, Wiring
from shappy_lab.sim import ranks
from shappy_lab.sim.memory import require_memory

_ENCODER_GRAD_NORM = 10.0


def has_bfloat16(device: torch.device) -> bool:
    """Whether the processor multiplies bfloat16 in hardware. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()


def tensor_shapes(state: dict[str, Tensor]) -> dict[str, tuple[int, ...]]:
    return {name: tuple(tensor.shape) for name, tensor in state.items()}


def _require_room(wiring: Wiring) -> None:
    """A low estimate: the rollout, one minibatch's activations, and the hidden layers with Adam's copies of them."""
    env, agent = wiring.env, wiring.agent
    shapes, samples = env.observation_manager.group_obs_dim.values(), env.num_envs * agent.num_steps_per_env
    stored = samples * (sum(shape[0] for shape in shapes if len(shape) == 1) + 3 * env.num_actions)
    images = sum(math.prod(shape) for shape in shapes if len(shape) > 1) * samples / 5
    layers = [[wiring.width, *model.hidden_dims] for model in (agent.actor, agent.critic)]
    activations = samples / agent.algorithm.num_mini_batches * 2 * sum(map(sum, layers))
    weights = 4 * sum(a * b for widths in layers for a, b in itertools.pairwise(widths))
    what = f"the networks and a rollout of {env.num_envs} environments × {agent.num_steps_per_env} steps"
    require_memory(env.device, 4 * (stored + images + activations + weights), what)


class Learner:
    """It goes before one of rsl_rl's algorithms among a class's bases. That class supplies `_objective`."""

    objective_names: tuple[str, ...]
    storage: RolloutStorage
    progress = 0.0
    """The share of the run's budget that is spent. The runner sets it."""

    def _build_actor(self, wiring: Wiring, kind: str) -> RolloutStorage:
        """Build the actor and its parts, and return an empty storage of this kind."""
        self.cfg, self._wiring, env = wiring.agent.algorithm, wiring, wiring.env
        _require_room(wiring)
        self.actor = models.build_actor(wiring)
        self.parts = build_parts(wiring, self.actor)
        part = dict(self.parts.items()).get("encoder")
        self.method = part if isinstance(part, EncoderPart) else EncoderPart()
        """The encoder's part, or one that changes nothing."""
        no_observations = TensorDict({}, batch_size=[env.num_envs])
        steps = wiring.agent.num_steps_per_env
        return RolloutStorage(kind, env.num_envs, steps, no_observations, [env.num_actions], env.device)

    def _prepare(self, rate: float, critic: MLPModel | None = None) -> None:
        """Finish building, once the networks and the parts exist."""
        cfg, env, actor, storage = self.cfg, self._wiring.env, self.actor, self.storage
        self._models = [actor] if critic is None else [actor, critic]
        self._parts = [part for part in self.parts.values() if isinstance(part, Part)]
        self._states = [models.initial_state(model, env.num_envs) for model in self._models]
        self._first_states = [models.initial_state(model, env.num_envs) for model in self._models]
        self._bfloat16 = has_bfloat16(env.device) if cfg.use_mixed_precision is None else cfg.use_mixed_precision
        self._rate, self._policy_learns = torch.tensor(rate, device=env.device), torch.ones((), device=env.device)
        self._build_optimizer(critic)

        example = env.get_observations()
        flat = {name: value for name, value in example.items() if value.dim() == 2 and "@" not in name}
        recurrent = any(model.is_recurrent for model in self._models)
        self.rollout = Rollout(
            flat | self._annotations(example), storage.dones[..., 0], cfg.num_mini_batches, recurrent
        )
        with torch.inference_mode():  # as in a rollout: another kind of tensor would be compiled for again
            self._forget(torch.ones_like(env.reward_buf), env.reward_buf * 0)
        self._film, self._image_group = None, models.image_group(actor)
        if self._image_group is not None:
            camera = env.observation_manager.cameras[self._image_group]
            self._film = Film(camera, actor.encoder.see, len(storage.dones))

        self._loss_names = [*self.objective_names, *(name for part in self._parts for name in part.weights)]
        self._loss_sums = torch.zeros(len(self._loss_names), device=env.device)
        self._losses_fast = env.fused(self._losses)
        self._descend_fast = env.replayed(self._descend, capturable=ranks.count() == 1)

    def _build_optimizer(self, critic: MLPModel | None) -> None:
        """A detached encoder and its part are clipped apart, so that neither side's gradient scales the other's."""
        encoder, apart = getattr(self.actor, "encoder", None), list[nn.Parameter]()
        if encoder is not None and encoder.detached:
            own = set(self.method.policy_parameters())
            apart = [item for item in (*encoder.parameters(), *self.method.parameters()) if item not in own]

        def of_policy(parameters: Iterable[nn.Parameter]) -> list[nn.Parameter]:
            return [item for item in parameters if item.requires_grad and item not in set(apart)]

        actor, parts = of_policy(self.actor.parameters()), of_policy(self.parts.parameters())
        values, limit = [] if critic is None else list(critic.parameters()), self.cfg.max_grad_norm
        self._clipped = [
            pair for pair in ((actor + parts, limit), (values, limit), (apart, _ENCODER_GRAD_NORM)) if pair[0]
        ]
        fixed, self._policy_rate = self.cfg.encoder_learning_rate, self._rate.clone()
        encoder_rate = self._rate if fixed is None else torch.full_like(self._rate, fixed)
        groups = [(actor, self._policy_rate), (values, self._rate), (parts, self._policy_rate), (apart, encoder_rate)]
        self._rates = [rate for parameters, rate in groups if parameters]
        self.optimizer = torch.optim.Adam(
            [{"params": parameters, "lr": rate} for parameters, rate in groups if parameters],
            fused=True,
            capturable=self._rate.is_cuda,
        )

    def _precision(self) -> torch.autocast:
        return torch.autocast(self._rate.device.type, torch.bfloat16, enabled=self._bfloat16, cache_enabled=False)

    @property
    def _log_std(self) -> Tensor:
        return self.actor.distribution.log_std_param

    def _annotations(self, observations: Observations) -> dict[str, Tensor]:
        """Copies, because the compiled policy would be compiled again for a part's own kind of tensor."""
        with torch.no_grad(), self._precision():
            return {name: value.clone() for part in self._parts for name, value in part.annotate(observations).items()}

    def _take_in(self, obs: TensorDict) -> dict[str, Tensor]:
        """Store a step's observations, and return what the networks read."""
        step, observations = self.storage.step, dict(obs.items())
        if step == 0:
            for part in self._parts:
                part.start_rollout(self.progress)
            for first, current in zip(self._first_states, self._states, strict=True):
                for target, source in zip(first, current, strict=True):
                    target.copy_(source)
        observations |= self._annotations(observations)
        self.rollout.store(step, observations)
        seen = {name: observations[name] for name in self.rollout.values}
        if self._film is not None:
            with self._precision():
                seen[models.SIGHT] = self._film.store(step, observations[str(self._image_group)])
        return seen

    def _take_in_last(self, obs: TensorDict) -> dict[str, Tensor]:
        """Store what the rollout's last step led to. Its annotations are those of that step."""
        seen = {name: obs[name] if name in obs else value[-2].clone() for name, value in self.rollout.values.items()}
        self.rollout.store(-1, seen)
        return seen if self._film is None else seen | {models.SIGHT: self._film.latest()}

    def _forget(self, dones: Tensor, rewards: Tensor) -> None:
        self._states = [forget(state, dones) for state in self._states]
        for part in self._parts:
            part.after_step(rewards, dones)

    def _end_step(self, rewards: Tensor, dones: Tensor) -> dict[str, Tensor]:
        self.storage.dones[self.storage.step, :, 0] = dones
        self.storage.step += 1
        self._forget(dones, rewards)
        return {"Training/mean_reward": rewards}

    def _start_of_batch(self, role: int) -> tuple[State, Tensor | None]:
        """A model's state at the start of the minibatch, and the minibatch's dones if it has a state."""
        state = tuple(part[self.rollout.batch] for part in self._first_states[role])
        return state, self.rollout.dones[:, self.rollout.batch] if state else None

    def _replay_actor(self, observations: Observations) -> Pass:
        return models.forward(self.actor, observations, *self._start_of_batch(0), self.method.coach)[0]

    def _mean_action(self, observations: Observations) -> Tensor:
        return self._replay_actor(observations).output

    def _minibatch(self) -> Minibatch:
        rollout, observations = self.rollout, self.rollout.observations()
        if self._film is not None:
            observations[models.SIGHT] = self._film.replay(rollout.batch)
        actions, made = rollout.pick(self.storage.actions), self._replay_actor(observations)
        return Minibatch(observations, actions, self.actor, made, self._mean_action, rollout.following)

    def _objective(self, batch: Minibatch) -> tuple[Tensor, list[Tensor]]:
        """The algorithm's own loss, and the values that `objective_names` names."""
        raise NotImplementedError

    def _losses(self) -> tuple[Tensor, Tensor]:
        """The total loss of the current minibatch, and the values for the log."""
        batch = self._minibatch()
        total, report = self._objective(batch)
        for part in self._parts:
            losses = part.losses(batch)
            for name, weight in part.weights.items():
                total = total + weight * losses[name]
                report.append(losses[name])
        return total, torch.stack([value.float() for value in report]).detach()

    def _adapt_rate(self, report: Tensor) -> None:
        """Change `_rate`, in place, before a step."""

    def _descend(self) -> None:
        self.optimizer.zero_grad(set_to_none=True)
        with self._precision():
            total, report = self._losses_fast()
        total.backward()
        ranks.average([report, *(item.grad for items, _ in self._clipped for item in items if item.grad is not None)])
        self._adapt_rate(report)
        self._policy_rate.copy_(self._rate * self._policy_learns)
        for parameters, limit in self._clipped:
            nn.utils.clip_grad_norm_(parameters, limit, foreach=True)
        self.optimizer.step()
        self._loss_sums += report

    def _take_steps(self, batches: Tensor, count: int, policy_learns: bool) -> Tensor:
        """Descend on `count` minibatches, going round `batches`, and return the mean losses."""
        self._loss_sums.zero_()
        self._policy_learns.fill_(policy_learns)
        for step in range(count):
            self.rollout.batch.copy_(batches[step % len(batches)])
            self._descend_fast()
        return self._loss_sums / count

    @torch.no_grad()
    def _inspect(self, batch: Tensor) -> Minibatch:
        self.rollout.batch.copy_(batch)
        with self._precision():
            return self._minibatch()

    def _learn(self) -> tuple[Tensor, dict[str, Tensor]]:
        """The whole update but for reading its results: the mean losses, and the encoder's diagnostics."""
        cfg, batches, has_encoder = self.cfg, self.rollout.batches(), "encoder" in self.parts
        passes = [self._inspect(batches[0])] if has_encoder else []
        held = any(part.holds_policy for part in self._parts)
        losses, log = self._take_steps(batches, cfg.num_learning_epochs * len(batches), not held), {}
        if has_encoder:
            passes.append(self._inspect(batches[0]))
            if cfg.encoder_extra_steps:
                self._take_steps(batches, cfg.encoder_extra_steps, policy_learns=False)
                passes.append(self._inspect(batches[0]))
            with torch.no_grad(), self._precision():
                log = diagnose_encoder(self.method, passes)
        with torch.no_grad():
            rollout = self.rollout.everything()
            for model in self._models:
                update_normalizer(model.obs_normalizer, models.model_input(model, rollout))
            for part in self._parts:
                part.after_update(rollout)
        self.storage.clear()
        return losses, log

    def update(self) -> tuple[dict[str, float], dict[str, float]]:
        losses, log = self._learn()
        log |= {"Optimizer/learning_rate": self._rate, "Model/mean_policy_std": self._log_std.detach().exp().mean()}
        values = torch.cat([losses, torch.stack([value.float() for value in log.values()])]).tolist()
        stats = dict(zip(log, values[len(losses) :], strict=True))
        self.learning_rate = stats["Optimizer/learning_rate"]
        return dict(zip(self._loss_names, values, strict=False)), stats

    def _modules(self) -> dict[str, nn.Module]:
        """What a checkpoint holds, by key."""
        named = zip(("actor_state_dict", "critic_state_dict"), self._models, strict=False)
        return {**dict(named), "parts_state_dict": self.parts}

    def broadcast_parameters(self) -> None:
        ranks.follow_first([value for module in self._modules().values() for value in module.state_dict().values()])

    def save(self) -> dict[str, Any]:
        saved = {key: module.state_dict() for key, module in self._modules().items()}
        self._policy_rate.copy_(self._rate)  # it is 0 while the policy is held
        return saved | {"optimizer_state_dict": self.optimizer.state_dict()}

    def load_weights(self, saved: dict[str, Any]) -> None:
        """Start from another run's actor, and from its critic and each part where it has them in the same shapes."""
        self.actor.load_state_dict(saved["actor_state_dict"])
        candidates = [(model, saved.get("critic_state_dict", {})) for model in self._models[1:]]
        for name, part in self.parts.items():
            items = saved.get("parts_state_dict", {}).items()
            candidates.append(
                (part, {key[len(name) + 1 :]: value for key, value in items if key.startswith(f"{name}.")})
            )
        for module, state in candidates:
            if tensor_shapes(state) == tensor_shapes(module.state_dict()):
                module.load_state_dict(state)

    def load(self, loaded_dict: dict[str, Any], load_cfg: dict[str, bool] | None = None, strict: bool = True) -> bool:
        """Restore everything. The optimiser keeps its own settings, which suit this device."""
        for key, module in self._modules().items():
            module.load_state_dict(loaded_dict[key])
        saved = loaded_dict["optimizer_state_dict"]
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": saved["state"]})
        if self.cfg.schedule == "adaptive":
            self._rate.fill_(float(saved["param_groups"][0]["lr"]))
        self._policy_rate.copy_(self._rate)
        for group, rate in zip(self.optimizer.param_groups, self._rates, strict=True):
            group["lr"] = rate
        self.learning_rate = float(self._rate)
        self._descend_fast.forget()
        return True
