"""What PPO and distillation share: a rollout, optional parts, and epochs of minibatch gradient steps.

An update reads nothing back from the device until it has ended, so on a GPU each gradient step is one recorded graph.
"""

import itertools
import math
from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import torch
from rsl_rl.models import MLPModel
from torch import Tensor, nn

from shappy_lab.envs import ManagerBasedRLEnv
from shappy_lab.rl.algorithms.algorithm import Algorithm, Transition
from shappy_lab.rl.algorithms.optimizer import Optimizer
from shappy_lab.rl.algorithms.rollout import ImageBuffer, Rollout
from shappy_lab.rl.cfg import RslRlOnPolicyRunnerCfg
from shappy_lab.rl.networks import models
from shappy_lab.rl.networks.encoder import EncoderPart
from shappy_lab.rl.networks.layers import State, forget, update_normalizer
from shappy_lab.rl.networks.layout import ObservationLayout, Observations
from shappy_lab.rl.parts.anchor import CLONING_ENVS, Anchor
from shappy_lab.rl.parts.build import build_parts
from shappy_lab.rl.parts.diagnostics import Alarms, diagnose_encoder
from shappy_lab.rl.parts.part import Code, Minibatch, ModelOutput, Part
from shappy_lab.rl.parts.symmetry import tie_models
from shappy_lab.sim import ranks
from shappy_lab.sim.memory import require_memory

ACTOR, CRITIC = range(2)


def has_bfloat16(device: torch.device) -> bool:
    """Whether the processor multiplies bfloat16 in hardware. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()


def _shapes(state: dict[str, Tensor]) -> dict[str, tuple[int, ...]]:
    return {name: tuple(tensor.shape) for name, tensor in state.items()}


def _require_room(layout: ObservationLayout) -> None:
    """A low estimate: the rollout, one minibatch's activations, and the hidden layers with Adam's copies of them."""
    agent = layout.agent
    samples = layout.num_envs * agent.num_steps_per_env
    stored = samples * (sum(map(layout.shapes.width, layout.shapes.columns)) + 3 * layout.num_actions)
    images = sum(map(math.prod, layout.shapes.images.values())) * samples / 5
    layers = [[layout.width, *model.hidden_dims] for model in (agent.actor, agent.critic)]
    activations = samples / agent.algorithm.num_mini_batches * 2 * sum(map(sum, layers))
    weights = 4 * sum(a * b for widths in layers for a, b in itertools.pairwise(widths))
    what = f"the networks and a rollout of {layout.num_envs} environments × {agent.num_steps_per_env} steps"
    require_memory(layout.device, 4 * (stored + images + activations + weights), what)


class OnPolicyAlgorithm(Algorithm):
    """A subclass builds its own networks and parts after this constructor, and then calls `_finish_building`."""

    objective_names: tuple[str, ...]
    """Of the values that `_objective` reports."""

    def __init__(self, env: ManagerBasedRLEnv, agent: RslRlOnPolicyRunnerCfg) -> None:
        self.cfg = agent.algorithm
        self._env = env
        self._layout = ObservationLayout.of(env, agent)
        _require_room(self._layout)
        self.actor = models.build_actor(self._layout)
        self.parts = build_parts(env, self._layout, self.actor)
        part = self._part("encoder")
        self.encoder_part = part if isinstance(part, EncoderPart) else EncoderPart()
        """The encoder's part, or one that changes nothing."""
        precision = self.cfg.use_mixed_precision
        self._bfloat16 = has_bfloat16(env.device) if precision is None else precision

    def _part(self, name: str) -> nn.Module | None:
        return dict(self.parts.items()).get(name)

    def _finish_building(self, learning_rate: float, critic: MLPModel | None, desired_kl: float | None) -> None:
        env = self._env
        self._models = [self.actor] if critic is None else [self.actor, critic]
        self._parts = [part for part in self.parts.values() if isinstance(part, Part)]
        self._states = [models.initial_state(model, env.num_envs) for model in self._models]
        self._first_states = [models.initial_state(model, env.num_envs) for model in self._models]
        self._alarms = Alarms(desired_kl)
        self.optimizer = Optimizer(
            self.cfg,
            rate=torch.tensor(learning_rate, device=env.device),
            actor=self.actor,
            critic=critic,
            parts=self.parts,
            encoder_part=self.encoder_part,
            ties=tie_models(env, self._layout.agent, self.actor, critic, self.encoder_part),
            muon_dtype=torch.bfloat16 if self._bfloat16 else torch.float32,
        )

        example = env.get_observations()
        flat = {name: value for name, value in example.items() if value.dim() == 2 and "@" not in name}
        steps = self._layout.agent.num_steps_per_env
        self._image_group = models.image_group(self.actor)
        self._replays_images = self._image_group is not None and not self.actor.encoder.stores_features
        if self._image_group is not None and not self._replays_images:
            flat[models.IMAGE_FEATURES] = self.actor.encoder.encode_images(example[self._image_group]).detach()
        whole_envs = self._replays_images or any(model.is_recurrent for model in self._models)
        self.rollout = Rollout(
            flat | self._annotations(example), steps, env.num_actions, self.cfg.num_mini_batches, whole_envs
        )
        with torch.inference_mode():  # as in a rollout: another kind of tensor would be compiled for again
            self._after_step(torch.zeros_like(env.reward_buf), torch.ones_like(env.reset_buf))
        self._images = None
        if self._image_group is not None:
            camera = env.observation_manager.cameras[self._image_group]
            self._images = ImageBuffer(camera, self.actor.encoder.encode_images, steps)

        self._loss_names = [*self.objective_names, *(name for part in self._parts for name in part.weights)]
        self._loss_sums = torch.zeros(len(self._loss_names), device=env.device)
        self._fused_losses = env.fused(self._losses, "the loss")
        self.replayed_step = env.replayed(
            self._gradient_step, "the gradient step", state_of=self, capturable=ranks.count() == 1
        )

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self._layout.device.type, torch.bfloat16, enabled=self._bfloat16, cache_enabled=False)

    @property
    def _log_std(self) -> Tensor:
        return self.actor.distribution.log_std_param

    # Collecting

    def _annotations(self, observations: Observations) -> dict[str, Tensor]:
        """Copies, because the compiled policy would be compiled again for a part's own kind of tensor."""
        with torch.no_grad(), self._autocast():
            return {name: value.clone() for part in self._parts for name, value in part.annotate(observations).items()}

    def _start_rollout(self) -> None:
        for part in self._parts:
            part.start_rollout(self.progress)
        for first, current in zip(self._first_states, self._states, strict=True):
            for target, source in zip(first, current, strict=True):
                target.copy_(source)

    def _store_observations(self, observations: Observations) -> dict[str, Tensor]:
        """Store a step's observations, and return the networks' inputs."""
        step = self.rollout.step
        if step == 0:
            self._start_rollout()
        observations = {**observations, **self._annotations(observations)}
        inputs = {name: observations[name] for name in self.rollout.observations if name in observations}
        if self._images is not None:
            with self._autocast():
                inputs[models.IMAGE_FEATURES] = self._images.store(step, observations[str(self._image_group)])
        self.rollout.store(step, inputs)
        return inputs

    def _store_last_observations(self, observations: Observations) -> dict[str, Tensor]:
        """Store what the rollout's last step led to. Its annotations are those of that step."""
        inputs = {
            name: observations[name] if name in observations else stored[-2].clone()
            for name, stored in self.rollout.observations.items()
        }
        self.rollout.store(-1, inputs)
        if self._images is not None:
            inputs[models.IMAGE_FEATURES] = self._images.latest()
        return inputs

    def _after_step(self, rewards: Tensor, dones: Tensor) -> None:
        self._states = [forget(state, dones) for state in self._states]
        for part in self._parts:
            part.after_step(rewards, dones)

    def record(self, transition: Transition) -> None:
        self.rollout.dones[self.rollout.step] = transition.dones
        self.rollout.step += 1
        self._after_step(transition.rewards, transition.dones)

    def finish_rollout(self, observations: Observations) -> None:
        self._store_last_observations(observations)

    # Learning

    def _start_of_batch(self, role: int) -> tuple[State, Tensor | None]:
        """A model's recurrent state at the start of the minibatch, and the minibatch's dones if it has a state."""
        state = tuple(part[self.rollout.batch] for part in self._first_states[role])
        return state, self.rollout.dones[:, self.rollout.batch] if state else None

    def _replayed_code(self, code: Code, observations: Observations) -> Code:
        """What the policy is given for the minibatch, in place of the encoder's present code."""
        return self.encoder_part.substitute(code, observations)

    def _replay_actor(self, observations: Observations, substitute: models.Substitution | None = None) -> ModelOutput:
        state, dones = self._start_of_batch(ACTOR)
        output, _ = models.forward(self.actor, observations, state, dones, substitute or self.encoder_part.substitute)
        return output

    def _mean_action(self, observations: Observations) -> Tensor:
        return self._replay_actor(observations).output

    def _minibatch(self) -> Minibatch:
        observations = self.rollout.batch_observations()
        if self._images is not None and self._replays_images:
            observations[models.IMAGE_FEATURES] = self._images.replay(self.rollout.batch)
        return Minibatch(
            observations=observations,
            actions=self.rollout.pick(self.rollout.actions),
            actor=self.actor,
            actor_output=self._replay_actor(observations, self._replayed_code),
            act=self._mean_action,
            following=self.rollout.following,
        )

    @abstractmethod
    def _objective(self, batch: Minibatch) -> tuple[Tensor, list[Tensor]]:
        """The algorithm's own loss, and the values that `objective_names` names."""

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
        """Change `optimizer.rate`, in place, before a gradient step."""

    def _gradient_step(self) -> None:
        self.optimizer.zero_grad()
        with self._autocast():
            total, report = self._fused_losses()
        total.backward()
        ranks.average([report, *self.optimizer.gradients()])
        self._adapt_rate(report)
        self.optimizer.step()
        self._loss_sums += report

    def _take_steps(self, batches: Tensor, count: int, policy_learns: bool) -> Tensor:
        """Take `count` gradient steps, going round `batches`, and return the mean losses."""
        self._loss_sums.zero_()
        self.optimizer.policy_learns.fill_(policy_learns)
        for step in range(count):
            self.rollout.batch.copy_(batches[step % len(batches)])
            self.replayed_step()
        return self._loss_sums / count

    @torch.no_grad()
    def _inspect(self, batch: Tensor) -> Minibatch:
        self.rollout.batch.copy_(batch)
        with self._autocast():
            return self._minibatch()

    def _learn(self) -> tuple[Tensor, dict[str, Tensor]]:
        """The whole update but for reading its results: the mean losses, and the encoder's diagnostics."""
        batches = self.rollout.batches()
        has_encoder = "encoder" in self.parts
        snapshots = [self._inspect(batches[0])] if has_encoder else []
        policy_learns = not any(part.holds_policy for part in self._parts)
        losses = self._take_steps(batches, self.cfg.num_learning_epochs * len(batches), policy_learns)
        self.optimizer.retie()
        log = {}
        if has_encoder:
            snapshots.append(self._inspect(batches[0]))
            if self.cfg.encoder_extra_steps:
                self._take_steps(batches, self.cfg.encoder_extra_steps, policy_learns=False)
                snapshots.append(self._inspect(batches[0]))
            with torch.no_grad(), self._autocast():
                log = diagnose_encoder(self.encoder_part, snapshots)
        with torch.no_grad():
            observations = self.rollout.all_observations()
            for model in self._models:
                update_normalizer(model.obs_normalizer, models.model_input(model, observations))
            for part in self._parts:
                part.after_update(observations)
        self.rollout.step = 0
        return losses, log

    def update(self) -> tuple[dict[str, float], dict[str, float]]:
        losses, log = self._learn()
        log["Optimizer/learning_rate"] = self.optimizer.rate
        log["Model/mean_policy_std"] = self._log_std.detach().exp().mean()
        values = torch.cat([losses, torch.stack([value.float() for value in log.values()])]).tolist()
        statistics = dict(zip(log, values[len(losses) :], strict=True))
        return dict(zip(self._loss_names, values[: len(losses)], strict=True)), statistics

    def warnings(self, log: dict[str, float]) -> list[str]:
        return self._alarms.review(log)

    # Checkpoints

    def modules(self) -> dict[str, nn.Module]:
        named = zip(("actor_state_dict", "critic_state_dict"), self._models, strict=False)
        return {**dict(named), "parts_state_dict": self.parts}

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | self.optimizer.state_dict()

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        super().load_state_dict(saved)
        self.optimizer.load_state_dict(saved)
        if self.cfg.schedule == "adaptive":
            self.optimizer.rate.fill_(float(saved["optimizer_state_dict"]["param_groups"][0]["lr"]))
        self.replayed_step.forget()

    def load_weights(self, saved: dict[str, Any], old_task: Callable[[int], ManagerBasedRLEnv]) -> None:
        """Also take the critic and each part, where the checkpoint has them in the same shapes."""
        super().load_weights(saved, old_task)
        candidates = [(model, saved.get("critic_state_dict", {})) for model in self._models[CRITIC:]]
        for name, part in self.parts.items():
            prefix = f"{name}."
            entries = saved.get("parts_state_dict", {}).items()
            candidates.append((part, {key.removeprefix(prefix): v for key, v in entries if key.startswith(prefix)}))
        for module, state in candidates:
            if _shapes(state) == _shapes(module.state_dict()):
                module.load_state_dict(state)
        anchor = self._part("anchor")
        if isinstance(anchor, Anchor):
            anchor.hold(self.actor)
            if anchor.cfg.kind == "cloning":
                anchor.remember(old_task(CLONING_ENVS))

    @torch.no_grad()
    def _set_noise(self, std: float) -> None:
        self._log_std.fill_(math.log(std))
