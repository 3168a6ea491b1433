"""Running a policy in its task, and filming it."""

import contextlib
from collections import Counter
from pathlib import Path
from typing import Any

from torch import Tensor
from tqdm import trange

from shappy_lab.envs import ManagerBasedRLEnv
from shappy_lab.files import atomic_path
from shappy_lab.rl.networks.models import Policy
from shappy_lab.tensors import uniform
from shappy_lab.viz.referee import Referee

Agent = Policy | float
"""A policy, or the size of uniformly random actions."""
_STEPS_PER_FRAME = 2


def advance(env: ManagerBasedRLEnv, agent: Agent) -> Tensor:
    """One step. Returns the reward."""
    if not isinstance(agent, Policy):
        return env.step(uniform((-agent, agent), env.num_envs, env.num_actions, device=env.device))[1]
    _, reward, terminated, time_outs, _ = env.step(agent(env.get_observations()))
    agent.reset(terminated | time_outs)
    return reward


def drive(env: ManagerBasedRLEnv, agent: Agent, referee: Referee, command: Tensor) -> Tensor:
    """One step under a command, judged. Returns the reward."""
    env.command_manager.drive(command)
    reward = advance(env, agent)
    restarted = referee.judge(command)
    if isinstance(agent, Policy):
        agent.reset(restarted)
    return reward


def play(
    env: ManagerBasedRLEnv, agent: Agent, seconds: float, video: Path | None = None, speed: float | None = None
) -> Counter[str]:
    """Count how episodes end, and film the first environment if there is a `video` to write.

    With a `speed`, the robots are steered along their lane, in an environment that `for_driving` has made.
    """
    referee = None if speed is None else Referee(env)
    endings, ended = Counter[str](), env.termination_manager
    with contextlib.ExitStack() as stack:
        if video is not None:
            import imageio.v2 as imageio

            from shappy_lab.viz.renderer import Renderer

            renderer, scratch = Renderer(env), stack.enter_context(atomic_path(video)).resolve()
            writer: Any = stack.enter_context(imageio.get_writer(scratch, fps=1 / (_STEPS_PER_FRAME * env.step_dt)))
        for step in trange(max(1, round(seconds / env.step_dt)), unit="step", leave=False, disable=None):
            if video is not None and step % _STEPS_PER_FRAME == 0:
                writer.append_data(renderer.render())
            if referee is not None and speed is not None:
                drive(env, agent, referee, referee.steered(speed))
            else:
                advance(env, agent)
                endings.update({name: int(ended.get_term(name).sum()) for name in ended.terms})
    env.pop_log()
    return endings if referee is None else referee.counts
