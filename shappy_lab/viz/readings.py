"""What the viewer says of the drive: its outcomes, the motors' load, and the curves."""

import html
from collections import deque
from typing import Any

import numpy as np
import torch
import viser

from shappy_lab.envs import ManagerBasedRLEnv
from shappy_lab.viz.appearance import camera_picture
from shappy_lab.viz.referee import Referee
from shappy_lab.viz.stage import COLOURS, Stage

_PLOTTED_STEPS = 250
_STEPS_PER_PLOT = 5
_HEAT_SECONDS = 3.0


def _colour_key() -> str:
    marks = (f'<span style="color: rgb{colour}">■</span>&nbsp;{name}' for name, colour in COLOURS.items())
    return f'<div style="padding: 0 .7em .5em; font-size: .8em">{" &ensp; ".join(marks)}</div>'


class Verdict:
    """The lines at the top of the panel."""

    def __init__(self, gui: viser.GuiApi) -> None:
        self._panel = gui.add_html("")
        self.lines: list[str] = []

    def show(self, referee: Referee, hottest: float, rating: float | None) -> None:
        counts = ", ".join(f"{name} {count}" for name, count in referee.counts.most_common()) or "none yet"
        against = "" if rating is None else f", {'OVER' if hottest > rating else 'within'} its rating of {rating:g}"
        lines = [
            f"Last attempt: {referee.last}",
            f"At this setting: {counts}",
            f"Hottest motor: {hottest:.2f} N·m RMS{against}",
        ]
        if lines != self.lines:
            self.lines = lines
            text = "<br>".join(map(html.escape, lines))
            self._panel.content = (
                f'<div style="padding: .2em .7em .5em; font-size: .85em; min-height: 6.6em">{text}</div>'
            )


class Readings:
    def __init__(self, gui: viser.GuiApi, env: ManagerBasedRLEnv, stage: Stage) -> None:
        self._history = deque[tuple[float, float, float]](maxlen=_PLOTTED_STEPS)
        self._squares = deque[torch.Tensor](maxlen=round(_HEAT_SECONDS / env.step_dt))
        self._steps = 0
        self.hottest = 0.0
        """The largest RMS torque of any motor over the last few seconds."""
        self._rating = env.scene.robot.layout.rated_effort
        rating = [{"label": "rating", "stroke": "black", "dash": (4, 4)}] if self._rating else []
        curves: dict[str, list[Any]] = {
            "Reward per second": [{"label": "reward", "stroke": "#1d6fd1"}],
            "Hottest motor, RMS N·m": [{"label": "torque", "stroke": "#d1581d"}, *rating],
        }
        picture = camera_picture(env, 0, 192)
        with gui.add_folder("Readings"):
            gui.add_html(_colour_key())
            self._depth = None if picture is None else gui.add_image(picture, label="Depth camera", format="png")
            self._plots = [
                gui.add_uplot(
                    (np.zeros(1),) * (1 + len(lines)),
                    ({"label": "s"}, *lines),
                    title=title,
                    scales={"x": {"time": False}},
                    legend={"show": False},
                    height=130,
                )
                for title, lines in curves.items()
            ]
            self.overlays = [
                (gui.add_checkbox(label, True), overlay)
                for label, overlay in (("Height scans", stage.scans), ("Contact forces", stage.forces))
            ]

    def add_step(self, env: ManagerBasedRLEnv, reward: float) -> None:
        self._steps += 1
        self._squares.append(env.scene.robot.data.mean_square_torque[0].clone())
        hottest = float(torch.stack(list(self._squares)).mean(dim=0).max().sqrt())
        self._history.append((self._steps * env.step_dt, reward / env.step_dt, hottest))
        if self._steps % _STEPS_PER_PLOT:
            return
        self.hottest = hottest
        times, rewards, torques = np.array(self._history).T
        self._plots[0].data = times, rewards
        self._plots[1].data = (times, torques, 0 * times + self._rating) if self._rating else (times, torques)
        if self._depth is not None and (picture := camera_picture(env, 0, 192)) is not None:
            self._depth.image = picture
