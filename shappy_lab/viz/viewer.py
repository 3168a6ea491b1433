"""The browser viewer: drive and push the robot, change its ground, and watch what it senses and earns."""

import html
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
import viser

from shappy_lab.envs import ManagerBasedRLEnv, ManagerBasedRLEnvCfg
from shappy_lab.rl.networks.models import Policy
from shappy_lab.rotations import rotate_xy
from shappy_lab.scene import Tile
from shappy_lab.scene.layout import RobotLayout
from shappy_lab.viz.controls import DriveControls
from shappy_lab.viz.playback import Agent, drive
from shappy_lab.viz.readings import Readings, Verdict
from shappy_lab.viz.referee import Referee, for_driving
from shappy_lab.viz.stage import Stage

STAIRS = "stair course"
OWN_GROUND = "your ground"
_PUSHES = {"ahead": (1.0, 0.0), "back": (-1.0, 0.0), "left": (0.0, 1.0), "right": (0.0, -1.0)}


@dataclass
class Stairs:
    """The stair course, in m."""

    tile: Callable[[float, float], Tile]
    """For a rise and a tread."""
    rise: float
    tread: float


def _in_centimetres(tile: Tile) -> str:
    sizes = {"Steps or obstacles of": tile.rise, "on treads of": tile.tread}
    return " ".join(f"{words} {100 * size:.3g} cm" for words, size in sizes.items() if size) or "No steps"


class Viewer:
    def __init__(
        self, cfg: ManagerBasedRLEnvCfg, agent: Agent, stairs: Stairs, port: int, own_ground: Tile | None = None
    ) -> None:
        self._cfg = cfg.copy()
        self._cfg.scene.num_envs = 1
        self._agent = agent
        self._stairs = stairs
        self._own_ground = own_ground
        self._size = RobotLayout.of(cfg.scene.robot).scale
        self._push: str | None = None
        self.server = viser.ViserServer("127.0.0.1", port, "Shappy Lab", verbose=False)
        # Any page in the browser can reach this port, and could ask viser for a public tunnel to it.
        self.server.request_share_url = lambda verbose=True: None  # type: ignore[method-assign]
        gui = self.server.gui
        gui.configure_theme(show_share_button=False, show_logo=False)
        gui.main_panel.dock_right()
        self.verdict = Verdict(gui)
        self.controls = DriveControls(gui, self._size, self.push, self._reset)
        self._add_ground_controls()
        self._built: tuple[object, ...] = ()
        self._build()
        self._stage = Stage(self.server, self.env)
        self._readings = Readings(gui, self.env, self._stage)

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server.get_port()}"

    def _add_ground_controls(self) -> None:
        gui, field = self.server.gui, self._cfg.scene.terrain
        rise, tread = 100 * self._stairs.rise, 1000 * self._stairs.tread
        own = [OWN_GROUND] if self._own_ground else []
        with gui.add_folder("Ground"):
            self.kind = gui.add_dropdown("Kind", (*own, STAIRS, *field.kinds()))
            self.rise = gui.add_slider("Rise cm", 0.0, float(max(round(25 + 10 * self._size), rise)), 0.5, rise)
            self.tread = gui.add_slider(
                "Tread mm", 50.0, float(max(round(350 + 350 * self._size, -1), tread)), 5.0, tread
            )
            self.level = gui.add_slider("Level", 0, max(1, field.num_rows - 1), 1, 0)
            self.sizes = gui.add_html("")

    def _tile(self) -> Tile:
        if self._own_ground is not None and self.kind.value == OWN_GROUND:
            return self._own_ground
        if self.kind.value == STAIRS:
            return self._stairs.tile(self.rise.value / 100, self.tread.value / 1000)
        field = self._cfg.scene.terrain
        level = min(self.level.value, field.num_rows - 1)
        return field.build_tile(field.kinds()[self.kind.value], level, np.random.default_rng())

    def _build(self) -> None:
        """Make the environment anew if the ground's controls have changed. It holds that one tile."""
        wanted = self.kind.value, self.rise.value, self.tread.value, self.level.value
        if wanted == self._built:
            return
        self._built = wanted
        tile = self._tile()
        if hasattr(self, "env"):
            self.env.close()
        self.env: ManagerBasedRLEnv = ManagerBasedRLEnv(for_driving(self._cfg, tile))
        self.referee = Referee(self.env)
        self.rise.visible = self.tread.visible = self.kind.value == STAIRS
        self.level.visible = self.kind.value not in (STAIRS, OWN_GROUND)
        self.controls.steer.visible = self.referee.has_lane
        self.sizes.content = (
            f'<div style="padding: 0 .7em .5em; font-size: .8em">{html.escape(_in_centimetres(tile))}</div>'
        )
        self._reset()

    def _reset(self) -> None:
        self._push = None
        self.env.reset()
        self.referee.restart(np.ones(1, dtype=bool))
        if isinstance(self._agent, Policy):
            self._agent.reset()

    def push(self, direction: str) -> None:
        """It acts in the next step. Of several before that, as during a pause, only the last does."""
        self._push = direction

    def _command(self) -> torch.Tensor:
        controls = self.controls
        forward, left, turn = controls.forward.value, controls.left.value, controls.turn.value
        if self.referee.has_lane and controls.steer.value and forward > 0 and not turn:
            command = self.referee.steered(forward)
            command[:, 1] = left
            return command
        return torch.tensor([[forward, left, turn]], device=self.env.device)

    def _advance(self) -> None:
        env = self.env
        if self._push is not None:
            kick = torch.tensor(_PUSHES[self._push], device=env.device) * 1.2 * self._size**0.5
            env.sim.qvel[:, :2] += rotate_xy(env.scene.robot.data.heading_w, kick)
            self._push = None
        self._readings.add_step(env, float(drive(env, self._agent, self.referee, self._command())))

    def step(self) -> None:
        self._build()
        while not self.controls.requests.empty():
            self.controls.requests.get()()
        if not self.controls.paused.value:
            self._advance()
        for checkbox, overlay in self._readings.overlays:
            overlay.visible = checkbox.value
        self.verdict.show(self.referee, self._readings.hottest, self.env.scene.robot.layout.rated_effort)
        self._stage.show(self.env)

    def run(self, seconds: float) -> None:
        """Step in real time, or as near to it as this computer manages."""
        end = time.monotonic() + seconds
        try:
            while (start := time.monotonic()) < end:
                self.step()
                time.sleep(max(0.0, start + self.env.step_dt - time.monotonic()))
        finally:
            self.server.stop()
