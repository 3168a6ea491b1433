"""Draw the manual's figures: `climbing` films the shipped policy, and `curves RUN` plots a run of the blind task."""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

import shappy_tasks  # noqa: F401  (registers the tasks and the courses)
from shappy_lab.envs import ManagerBasedRLEnv
from shappy_lab.evaluation.course import Case
from shappy_lab.evaluation.evaluate import course_for
from shappy_lab.runs import Run, TrainedPolicy
from shappy_lab.viz.playback import drive
from shappy_lab.viz.referee import Referee, for_driving
from shappy_lab.viz.renderer import Renderer

HERE = Path(__file__).parent
_STEPS_PER_FRAME = 3
_PLOTTED = ("straight 4 cm", "straight 8 cm", "slanted 8 cm", "unsteered 8 cm", "release_up 8 cm", "release_down 8 cm")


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
    """The course during training. A case that was skipped, because an easier one was never crossed, counts as 0."""
    entries = Run(Path(folder)).history().entries
    figure = Figure((6.4, 3.4), layout="constrained")
    axes = figure.subplots()
    for label in _PLOTTED:
        shares = [
            [row["crossed"] / row["trials"] for row in entry["results"] if row["label"] == label] for entry in entries
        ]
        axes.plot(
            [entry["iteration"] for entry in entries], 100 * np.array(list(map(sum, shares))), marker="o", label=label
        )
    axes.set(xlabel="iteration", ylabel="crossed (%)", xlim=(0, None), ylim=(-3, 103))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(HERE / "curves.png", dpi=110)


if __name__ == "__main__":
    {"climbing": climbing, "curves": curves}[sys.argv[1]](*sys.argv[2:])
