"""rsl_rl's Soft Actor-Critic behind our `Algorithm` interface."""

from collections.abc import Callable
from typing import Any

import torch
from rsl_rl.algorithms import SAC
from rsl_rl.models import MLPModel, QMLPModel
from rsl_rl.storage import ReplayBuffer
from tensordict import TensorDict
from torch import Tensor, nn

from shappy_lab.envs import ManagerBasedRLEnv
from shappy_lab.errors import ConfigError
from shappy_lab.mdp.mirror import action_mirror, group_mirror
from shappy_lab.rl.algorithms.algorithm import Algorithm, Transition
from shappy_lab.rl.algorithms.on_policy import has_bfloat16
from shappy_lab.rl.algorithms.sac_cfg import SacCfg
from shappy_lab.rl.cfg import RslRlOnPolicyRunnerCfg
from shappy_lab.rl.networks.layers import mute_constant_inputs
from shappy_lab.rl.networks.layout import ObservationLayout, Observations
from shappy_lab.sim.memory import require_memory

_VALUE_BINS = 101
_LEAST_NOISE = 0.05
"""As a share of `max_noise_std`."""
_KEY = "sac_state_dict"


def _require_suitable(cfg: SacCfg, env: ManagerBasedRLEnv, agent: RslRlOnPolicyRunnerCfg) -> None:
    if not (agent.actor.is_plain() and agent.critic.is_plain()):
        raise ConfigError("SAC takes plain MLPs: no recurrent layer, encoder or experts")
    if env.constraint_manager.terms:
        raise ConfigError("rsl_rl's SAC has no soft terminations, so it would ignore env.constraints")
    if not env.cfg.compute_final_obs:
        raise ConfigError("SAC bootstraps from an episode's last observations; set env.compute_final_obs=true")
    if cfg.max_noise_std is not None and agent.init_noise_std > cfg.max_noise_std:
        raise ConfigError(f"agent.init_noise_std is above agent.algorithm.max_noise_std, which is {cfg.max_noise_std}")
    held = cfg.capacity // env.num_envs * env.num_envs
    if held < max(cfg.num_warmup_transitions, env.num_envs * max(cfg.num_return_steps, agent.num_steps_per_env)):
        raise ConfigError(f"agent.algorithm.capacity {cfg.capacity} must hold the warm-up and one iteration's steps")


class _Reflection:
    """Appends each sample's mirror image to a batch, as rsl_rl's data augmentation asks."""

    def __init__(self, env: ManagerBasedRLEnv, groups: list[str]) -> None:
        self._groups = {group: group_mirror(env, group) for group in groups}
        self._actions = action_mirror(env)

    @staticmethod
    def _doubled(values: Tensor, twins: Tensor, signs: Tensor) -> Tensor:
        return torch.cat([values, values[:, twins] * signs])

    def __call__(self, env: object, obs: TensorDict | None, actions: Tensor | None) -> tuple[Any, Tensor | None]:
        if obs is not None:
            groups = {name: self._doubled(obs[name], *mirror) for name, mirror in self._groups.items()}
            obs = TensorDict(groups, batch_size=[2 * len(obs)])
        return obs, None if actions is None else self._doubled(actions, *self._actions)


class Sac(Algorithm):
    """rsl_rl's actor also gives a standard deviation. `actor` is a copy of its mean, renewed after each update."""

    def __init__(self, cfg: SacCfg, env: ManagerBasedRLEnv, agent: RslRlOnPolicyRunnerCfg) -> None:
        _require_suitable(cfg, env, agent)
        layout = ObservationLayout.of(env, agent)
        self.actor = cfg.build_actor(layout)
        self._groups = list(dict.fromkeys([*layout.groups, *layout.groups_of("critic")]))
        width = 2 * sum(map(layout.shapes.width, self._groups)) + env.num_actions
        require_memory(env.device, 4 * cfg.capacity * width, f"a replay buffer of {cfg.capacity} transitions")

        def model(kind: Any, role: str, *sizes: int, **more: Any) -> Any:
            arguments = getattr(agent, role).to_rsl_rl()
            del arguments["class_name"]
            return kind(layout.example(), agent.obs_groups, role, *sizes, **arguments, **more)

        squashed = {
            "class_name": "SquashedGaussianDistribution",
            "init_std": agent.init_noise_std / cfg.action_range,  # before the tanh
            "action_range": (-cfg.action_range, cfg.action_range),
        }
        if cfg.max_noise_std is not None:
            widest = cfg.max_noise_std / cfg.action_range
            squashed["std_range"] = (_LEAST_NOISE * widest, widest)
        explorer = model(MLPModel, "actor", env.num_actions, distribution_cfg=squashed)
        explorer.mlp.output_layer.weight.data *= agent.actor.output_gain
        symmetry = None
        if cfg.mirror_samples:
            symmetry = {"env": env, "data_augmentation_func": _Reflection(env, self._groups)}
            symmetry |= {"use_data_augmentation": True}
        self._sac = SAC(
            explorer,
            [model(QMLPModel, "critic", _VALUE_BINS, env.num_actions) for _ in range(2)],
            ReplayBuffer(env.num_envs, cfg.capacity, device=str(env.device)),
            **{name: getattr(cfg, name) for name in ("num_updates", "batch_size", "num_return_steps", "gamma", "tau")},
            num_warmup_transitions=cfg.num_warmup_transitions,
            target_entropy_std=cfg.target_entropy_std,
            actor_learning_rate=cfg.learning_rate,
            critic_learning_rate=cfg.learning_rate,
            alpha_learning_rate=cfg.learning_rate,
            num_bins=_VALUE_BINS,
            use_mixed_precision=has_bfloat16(env.device),
            use_cuda_graph=env.device.type == "cuda" and env.cfg.sim.graphs,
            device=str(env.device),
            symmetry_cfg=symmetry,
        )
        self._sac.train_mode()
        self._copy_mean()

    @torch.no_grad()
    def _copy_mean(self) -> None:
        """The last layer's first rows give the mean, and the others the standard deviation."""
        explorer = self._sac.actor
        self.actor.obs_normalizer.load_state_dict(explorer.obs_normalizer.state_dict())
        mute_constant_inputs(self.actor.obs_normalizer)
        for source, target in zip(explorer.mlp.parameters(), self.actor.mlp.parameters(), strict=False):
            target.copy_(source[: len(target)])

    def _batch(self, observations: Observations | None) -> TensorDict:
        assert observations is not None
        groups = {name: observations[name] for name in self._groups}
        return TensorDict(groups, batch_size=[self._sac.storage.num_envs])

    def act(self, observations: Observations) -> Tensor:
        return self._sac.act(self._batch(observations))

    def record(self, transition: Transition) -> None:
        extras = {"time_outs": transition.time_outs, "final_obs": transition.final_observations}
        self._sac.process_env_step(self._batch(transition.observations), transition.rewards, transition.dones, extras)

    def update(self) -> tuple[dict[str, float], dict[str, float]]:
        losses, statistics = self._sac.update()
        self._copy_mean()
        return losses, statistics

    def modules(self) -> dict[str, nn.Module]:
        return {"actor_state_dict": self.actor}

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {_KEY: self._sac.save()}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self._sac.load(saved[_KEY], None, strict=True)
        self._copy_mean()

    def load_weights(self, saved: dict[str, Any], old_task: Callable[[int], ManagerBasedRLEnv]) -> None:
        """Also take the critics, where they have the same shapes."""
        theirs = saved[_KEY]["critic_state_dict"]
        ours = self._sac.critics.state_dict()
        alike = theirs.keys() == ours.keys() and all(theirs[name].shape == ours[name].shape for name in ours)
        self._sac.load(saved[_KEY], {"actor": True, "critic": alike}, strict=True)
        self._copy_mean()
