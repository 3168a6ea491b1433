"""Running a policy in its task, and filming it."""

import contextlib
import copy
from collections import Counter
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from tqdm import trange

from shappy_lab.envs import ManagerBasedRLEnv
from shappy_lab.files import atomic_path
from shappy_lab.rl.models import Policy
from shappy_lab.rl.runner import Runner
from shappy_lab.rl.runs import Run, Setup
from shappy_lab.tensors import uniform

Agent = Policy | float
"""A policy, or the size of uniformly random actions."""
_STEPS_PER_FRAME = 2
_TRAINING_CLIP_SECONDS = 4.0


def advance(env: ManagerBasedRLEnv, agent: Agent) -> Tensor:
    """One step. Returns the reward."""
    if not isinstance(agent, Policy):
        return env.step(uniform((-agent, agent), env.num_envs, env.num_actions, device=env.device))[1]
    _, reward, terminated, time_outs, _ = env.step(agent(env.get_observations()))
    agent.reset(terminated | time_outs)
    return reward


def play(env: ManagerBasedRLEnv, agent: Agent, seconds: float, video: Path | None = None) -> Counter[str]:
    """Count how episodes end, and film the first environment if there is a `video` to write."""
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
            advance(env, agent)
            endings.update({name: int(ended.get_term(name).sum()) for name in ended.terms})
    env.pop_log()
    return endings


class VideoMonitor:
    """Films the policy at each checkpoint, on the terrain that training has reached, in an environment of its own."""

    def __init__(self, setup: Setup) -> None:
        self._cfg, self._interval = setup.env.copy(), setup.agent.save_interval
        self._cfg.scene.num_envs, self._cfg.sim.compile = 16, False

    def __call__(self, runner: Runner, run: Run, last: bool) -> dict[str, float]:
        iteration = runner.iterations_done - 1
        if last or (iteration and iteration % self._interval == 0):
            with torch.random.fork_rng():
                env = ManagerBasedRLEnv(self._cfg)
                env.load_state_dict(runner.task_env.state_dict())
                path = run.folder / "videos" / f"iteration_{iteration}.mp4"
                play(env, Policy(copy.deepcopy(runner.alg.actor)), _TRAINING_CLIP_SECONDS, path)
        return {}
