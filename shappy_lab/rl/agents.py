"""The agents that every task has. Each is the task's default agent with a few changes, so that they compare fairly."""

from collections.abc import Callable

from shappy_lab.config import per_device
from shappy_lab.config.classes import children
from shappy_lab.envs import ManagerBasedRLEnvCfg
from shappy_lab.envs.registry import DEFAULT_AGENT, Task
from shappy_lab.errors import ConfigError, unknown_name
from shappy_lab.managers import ObservationGroupCfg
from shappy_lab.rl.algorithms.cfg import RslRlPpoAlgorithmCfg
from shappy_lab.rl.algorithms.sac_cfg import SacCfg
from shappy_lab.rl.cfg import RslRlOnPolicyRunnerCfg
from shappy_lab.rl.methods.dreamwaq import DreamWaqCfg
from shappy_lab.rl.methods.estimator import EstimatorCfg
from shappy_lab.rl.methods.him import HimCfg
from shappy_lab.rl.methods.privileged import CtsCfg, RmaCfg
from shappy_lab.rl.methods.tcn import TcnCfg
from shappy_lab.rl.methods.transition import SlrCfg, TarCfg
from shappy_lab.rl.networks.cfg import EncoderCfg, ExpertsCfg

Agent = RslRlOnPolicyRunnerCfg
Change = Callable[[ManagerBasedRLEnvCfg, Agent], None]

# Half of the published history, and a first convolution that leaves the same 11 steps of it.
_LONG_HISTORY = 25
_CONVOLUTIONS = [(5, 2), (5, 1), (5, 1)]


def _history(env: ManagerBasedRLEnvCfg, agent: Agent) -> ObservationGroupCfg:
    name = agent.obs_groups["actor"][0]
    groups = children(env.observations)
    if not isinstance(groups.get(name), ObservationGroupCfg):
        raise ConfigError(f"agent.obs_groups.actor: {unknown_name('observation group', name, groups)}")
    return groups[name]


def _encoded(encoder: EncoderCfg, frames: int, always: bool = False, rate: float | None = None) -> Change:
    """The history becomes `frames` long if the task has none, or `always`."""

    def change(env: ManagerBasedRLEnvCfg, agent: Agent) -> None:
        group = _history(env, agent)
        if always or group.history_length in (None, 0, 1):
            group.history_length = frames
            group.history_layout = "by_frame"
        agent.actor.encoder = encoder.copy()
        agent.actor.rnn_type = None
        agent.algorithm.estimator = None
        agent.algorithm.encoder_learning_rate = rate

    return change


def _gru(env: ManagerBasedRLEnvCfg, agent: Agent) -> None:
    _history(env, agent).history_length = 1
    agent.actor.rnn_type = "gru"
    agent.actor.hidden_dims = [128, 128]
    agent.actor.rnn_hidden_dim = 128
    agent.algorithm.symmetry = None


def _experts(matched_mlp: bool) -> Change:
    def change(env: ManagerBasedRLEnvCfg, agent: Agent) -> None:
        agent.actor.hidden_dims = [256, 128]
        agent.actor.experts = ExpertsCfg(hidden_dims=[64], matched_mlp=matched_mlp)

    return change


def _sac(env: ManagerBasedRLEnvCfg, agent: Agent) -> None:
    """Fewer robots for three times the iterations, so that the task's schedules take about as many steps."""
    env.compute_final_obs = True
    env.scene.num_envs = per_device(cpu=128, cuda=1024)
    mirrors = agent.part("symmetry") is not None
    agent.algorithm = SacCfg(max_noise_std=max(0.5, agent.init_noise_std), mirror_samples=mirrors)  # type: ignore[assignment]
    agent.critic.hidden_dims, agent.critic.activation = [256, 128], "relu"
    agent.max_iterations *= 3


COMMON_AGENTS: dict[str, Change] = {
    "gru": _gru,
    "tcn": _encoded(TcnCfg(convolutions=_CONVOLUTIONS), _LONG_HISTORY, always=True),
    "estimator": _encoded(EstimatorCfg(), 5),
    "dreamwaq": _encoded(DreamWaqCfg(), 5),
    "him": _encoded(HimCfg(), 6),
    "slr": _encoded(SlrCfg(), 10),
    "tar": _encoded(TarCfg(), 10),
    "cts": _encoded(CtsCfg(hidden_dims=[128, 64]), 5, rate=1e-3),
    "rma": _encoded(RmaCfg(convolutions=_CONVOLUTIONS, factor_dims=[64, 32]), _LONG_HISTORY, True, rate=1e-3),
    "moe": _experts(matched_mlp=False),
    "moe_mlp": _experts(matched_mlp=True),
    "sac": _sac,
}


def agent_names(task: Task) -> list[str]:
    """The task's own agents, and the common ones unless its default agent has an encoder or is not PPO."""
    default = task.agent_cfg(DEFAULT_AGENT)
    if default.actor.encoder is not None or not isinstance(default.algorithm, RslRlPpoAlgorithmCfg):
        return list(task.agents)
    need_reward = ("slr", "tar", "cts", "rma", "sac")
    common = [name for name in COMMON_AGENTS if default.distillation is None or name not in need_reward]
    return list(dict.fromkeys([*task.agents, *common]))


def configs_for(task: Task, name: str) -> tuple[ManagerBasedRLEnvCfg, Agent]:
    """The environment and agent configs that `--agent NAME` trains."""
    if name not in agent_names(task):
        raise ConfigError(f"{task.id}: {unknown_name('agent', name, agent_names(task))}")
    env = task.env_cfg()
    agent = task.agent_cfg(name if name in task.agents else DEFAULT_AGENT)
    if name not in task.agents:
        COMMON_AGENTS[name](env, agent)
    return env, agent
