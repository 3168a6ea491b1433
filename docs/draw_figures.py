"""Draw the manual's figures: `climbing` films the shipped policy, and `curves RUN` plots a parkour run."""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image
from scipy.ndimage import uniform_filter1d
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import shappy_tasks  # noqa: F401  (registers the tasks and the courses)
from shappy_lab.envs import ManagerBasedRLEnv
from shappy_lab.evaluation.course import Case
from shappy_lab.evaluation.evaluate import course_for
from shappy_lab.runs import TrainedPolicy
from shappy_lab.viz.playback import drive
from shappy_lab.viz.referee import Referee, for_driving
from shappy_lab.viz.renderer import Renderer

HERE = Path(__file__).parent
_STEPS_PER_FRAME = 3
_SMOOTHED_ITERATIONS = 100


def climbing() -> None:
    """One attempt at 8 cm, in real time."""
    policy = TrainedPolicy.load("pretrained:Shappy-Stairs-Blind-v0")
    env = ManagerBasedRLEnv(for_driving(policy.env.cfg, course_for(policy, "stairs").tile(Case(0.08, 0.08), 0)))
    agent, referee, renderer = policy.as_function(), Referee(env), Renderer(env, size=(400, 256))
    frames = []
    while not referee.counts:
        frames.append(Image.fromarray(renderer.render()).quantize(48, dither=Image.Dither.NONE))
        for _ in range(_STEPS_PER_FRAME):
            drive(env, agent, referee, referee.steered(0.5))
    print(f"It {referee.last}")
    duration = 1000 * _STEPS_PER_FRAME * env.step_dt
    frames[0].save(HERE / "climbing.gif", save_all=True, append_images=frames[1:], duration=duration, loop=0)


def curves(folder: str) -> None:
    """The level that the curriculum counts as passed, for each kind of obstacle."""
    log = EventAccumulator(folder, size_guidance={"scalars": 0}).Reload()
    figure = Figure((6.4, 3.0), layout="constrained")
    axes = figure.subplots()
    for tag in log.Tags()["scalars"]:
        if tag.endswith("/passed_level"):
            iterations, levels = np.transpose([(event.step, event.value) for event in log.Scalars(tag)])
            axes.plot(iterations, uniform_filter1d(levels, _SMOOTHED_ITERATIONS), label=tag.split("/")[-2])
    axes.set(xlabel="iteration", ylabel="level passed, with noise", xlim=(0, None), ylim=(0, 9.3))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(HERE / "curves.png", dpi=110)


if __name__ == "__main__":
    {"climbing": climbing, "curves": curves}[sys.argv[1]](*sys.argv[2:])
