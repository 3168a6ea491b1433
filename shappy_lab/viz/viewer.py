"""The browser viewer: drive and push the robot, change its ground, and watch what it senses and earns."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any

import numpy as np
import torch
import viser

from shappy_lab import mdp
from shappy_lab.envs import ManagerBasedRLEnv, ManagerBasedRLEnvCfg
from shappy_lab.envs.side import field_of_tiles, no_terms, side_cfg
from shappy_lab.mdp.commands import lane_yaw_rate
from shappy_lab.rl.networks.models import Policy
from shappy_lab.rotations import rotate_xy
from shappy_lab.scene import Tile
from shappy_lab.scene.layout import RobotLayout
from shappy_lab.viz.appearance import depth_picture
from shappy_lab.viz.playback import Agent, advance
from shappy_lab.viz.stage import Stage

STAIRS = "stair course"
_PLOTTED_STEPS, _STEPS_PER_PLOT = 250, 5
_IN_THE_WAY = (mdp.time_out, mdp.left_lane, mdp.stuck_in_lane)
"""Terminations that would end a drive for no fault of the robot's."""


@dataclass
class Stairs:
    """The stair course, in m."""

    tile: Callable[[float, float], Tile]
    """For a rise and a tread."""
    rise: float
    tread: float


class Viewer:
    """The server's threads only queue requests. `step` carries them out, so the simulation has a single thread."""

    def __init__(self, cfg: ManagerBasedRLEnvCfg, agent: Agent, stairs: Stairs, port: int) -> None:
        self._cfg, self._agent, self._stairs = _for_driving(cfg), agent, stairs
        self._size, self._requests = RobotLayout.of(cfg.scene.robot).scale, SimpleQueue[Callable[[], None]]()
        self._history, self._steps = deque[tuple[float, ...]](maxlen=_PLOTTED_STEPS), 0
        self.server = viser.ViserServer("127.0.0.1", port, "Shappy Lab", verbose=False)
        # Any page in the browser can reach this port, and could ask viser for a public tunnel to it.
        self.server.request_share_url = lambda verbose=True: None  # type: ignore[method-assign]
        self.server.gui.configure_theme(show_share_button=False, show_logo=False)
        self.server.gui.main_panel.dock_right()
        self._add_controls()
        self._built: tuple[Any, ...] = ()
        self._build()
        self._stage = Stage(self.server, self.env)
        self._add_readings()

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server.get_port()}"

    def _add_controls(self) -> None:
        gui, size, field = self.server.gui, self._size, self._cfg.scene.terrain
        fastest = round(1.5 * size**0.5, 1)
        with gui.add_folder("Drive"):
            self.forward = gui.add_slider("Forward m/s", -fastest, fastest, 0.05, round(fastest / 2, 1))
            self.left = gui.add_slider("Left m/s", -fastest, fastest, 0.05, 0.0)
            self.turn = gui.add_slider("Turn rad/s", -2.0, 2.0, 0.1, 0.0)
            self.steer = gui.add_checkbox("Keep to the lane", True, hint="While Turn is 0")
            pushes = gui.add_button_group("Push", ("left", "right", "ahead", "back"))
            pushes.on_click(lambda _: self._requests.put(lambda: self.push(pushes.value)))
            self.paused = gui.add_checkbox("Pause", False)
            gui.add_button("Reset").on_click(lambda _: self._requests.put(self._reset))
        with gui.add_folder("Ground"):
            self.kind = gui.add_dropdown("Kind", (STAIRS, *field.kinds()))
            rise, tread = 100 * self._stairs.rise, 1000 * self._stairs.tread
            self.rise = gui.add_slider("Rise cm", 0.0, float(max(round(35 * size), rise)), 0.5, rise)
            self.tread = gui.add_slider("Tread mm", 50.0, float(max(round(700 * size, -1), tread)), 5.0, tread)
            self.level = gui.add_slider("Level", 0, max(1, field.num_rows - 1), 1, 0)

    def _add_readings(self) -> None:
        gui, picture = self.server.gui, depth_picture(self.env, 0, 192)
        with gui.add_folder("Readings"):
            self.outcome: Any = gui.add_text("Last episode", "running", disabled=True)
            self._depth = None if picture is None else gui.add_image(picture, label="Depth camera", format="png")
            self._plots = [
                gui.add_uplot(
                    (np.zeros(1), np.zeros(1)),
                    ({"label": "s"}, {"label": title, "stroke": colour}),
                    title=title,
                    scales={"x": {"time": False}},
                    legend={"show": False},
                    height=130,
                )
                for title, colour in (("Reward per second", "#1d6fd1"), ("Largest torque, N·m", "#d1581d"))
            ]
            self._overlays = [
                (gui.add_checkbox(label, True), overlay)
                for label, overlay in (("Height scans", self._stage.scans), ("Contact forces", self._stage.forces))
            ]

    def _build(self) -> None:
        """Make the environment anew if the ground's controls have changed. It holds that one tile."""
        wanted = self.kind.value, self.rise.value / 100, self.tread.value / 1000, self.level.value
        if wanted == self._built:
            return
        self._built, (kind, rise, tread, level) = wanted, wanted
        cfg, field = self._cfg.copy(), self._cfg.scene.terrain
        self.rise.visible = self.tread.visible = kind == STAIRS
        self.level.visible = kind != STAIRS
        if kind == STAIRS:
            tile = self._stairs.tile(rise, tread)
        else:
            tile = field.build_tile(field.kinds()[kind], min(level, field.num_rows - 1), np.random.default_rng())
        cfg.scene.terrain = field_of_tiles(field, [tile])
        if hasattr(self, "env"):
            self.env.close()
        self.env: ManagerBasedRLEnv = ManagerBasedRLEnv(cfg)
        self._reset()

    def _reset(self) -> None:
        self.env.reset()
        if isinstance(self._agent, Policy):
            self._agent.reset()

    def push(self, direction: str) -> None:
        along = {"ahead": (1.0, 0.0), "back": (-1.0, 0.0), "left": (0.0, 1.0), "right": (0.0, -1.0)}[direction]
        kick = torch.tensor(along, device=self.env.device) * 1.2 * self._size**0.5
        self.env.sim.qvel[:, :2] += rotate_xy(self.env.scene.robot.data.heading_w, kick)

    def _command(self) -> torch.Tensor:
        data = self.env.scene.robot.data
        command = data.heading_w.new_tensor([[self.forward.value, self.left.value, self.turn.value]])
        if self.steer.value and not self.turn.value and self.forward.value > 0:
            command[:, 2] = lane_yaw_rate(data.root_pos_w[:, 1], data.heading_w, 1.2 * self._size, 2.0, 1.0)
        return command

    def step(self) -> None:
        self._build()
        while not self._requests.empty():
            self._requests.get()()
        env = self.env
        if not self.paused.value:
            env.command_manager.drive(self._command())
            reward, ended = float(advance(env, self._agent)) / env.step_dt, env.termination_manager
            self._steps += 1
            self._history.append(
                (self._steps * env.step_dt, reward, float(env.scene.robot.data.applied_torque.abs().max()))
            )
            if env.reset_buf.any():
                self.outcome.value = ", ".join(name for name in ended.terms if ended.get_term(name).any())
            if self._steps % _STEPS_PER_PLOT == 0:
                times, *curves = np.array(self._history).T
                for plot, curve in zip(self._plots, curves, strict=True):
                    plot.data = times, curve
                if self._depth is not None and (picture := depth_picture(env, 0, 192)) is not None:
                    self._depth.image = picture
        for checkbox, overlay in self._overlays:
            overlay.visible = checkbox.value
        self._stage.show(env)

    def run(self, seconds: float) -> None:
        """Step in real time, or as near to it as this computer manages."""
        end = time.monotonic() + seconds
        try:
            while (start := time.monotonic()) < end:
                self.step()
                time.sleep(max(0.0, start + self.env.step_dt - time.monotonic()))
        finally:
            self.server.stop()


def _for_driving(cfg: ManagerBasedRLEnvCfg) -> ManagerBasedRLEnvCfg:
    """One robot that starts facing along x, with no curriculum and no pushes but the user's."""
    cfg = side_cfg(
        cfg,
        num_envs=1,
        curriculum=no_terms,
        events=lambda term: term.mode != "interval",
        terminations=lambda term: term.func not in _IN_THE_WAY,
    ).replace(sim=cfg.sim)
    for term in cfg.events.values():
        term.params.get("pose_range", {}).pop("yaw", None)
    return cfg
