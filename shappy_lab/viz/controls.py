"""The viewer's panel. The server's threads only queue requests, which the simulation's single thread carries out."""

import functools
import math
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

import viser

_PUSHES = ("left", "right", "ahead", "back")
_KEYS = "Keys: **I** and **K** faster and slower, **J** and **L** turn, **U** and **O** sidestep, **space** stop."
# viser's own panel on a phone takes three fifths of the height, and so covers the middle of the scene.
_PHONE_STYLE = """<style>
@media (max-width: 600px) {
  .mantine-Paper-root[style*="position: fixed"][style*="bottom: 0"] { max-height: 34% !important; }
}
</style>"""


class Axis:
    """One axis of the stick. A slider's own number box drops a typed minus, so this is a text box."""

    def __init__(self, gui: viser.GuiApi, label: str, value: float, limit: float, step: float) -> None:
        self._limit = limit
        self._step = step
        self.box: Any = gui.add_text(label, f"{value:g}", hint=f"From {-limit:g} to {limit:g}")
        self.box.on_update(lambda _: self._read())
        self._value = value

    def _read(self) -> None:
        """What is half typed, such as a lone minus, leaves the value as it was."""
        try:
            typed = float(self.box.value.replace(",", ".").replace("−", "-"))
        except ValueError:
            return
        if abs(typed) <= self._limit:
            self._value = typed
        elif not math.isnan(typed):
            self.value = typed

    @property
    def value(self) -> float:
        return self._value

    @value.setter
    def value(self, value: float) -> None:
        self._value = round(min(max(value, -self._limit), self._limit), 3) + 0.0
        self.box.value = f"{self._value:g}"

    def nudge(self, direction: int) -> None:
        self.value += direction * self._step


class DriveControls:
    def __init__(self, gui: viser.GuiApi, size: float, push: Callable[[str], None], reset: Callable[[], None]) -> None:
        """`size` is the robot's scale."""
        self.requests = SimpleQueue[Callable[[], None]]()
        fastest = round(1.5 * size**0.5, 1)
        gui.add_html(_PHONE_STYLE)
        with gui.add_folder("Drive"):
            gui.add_button("Stop", color="red").on_click(lambda _: self.stop())
            self.forward = Axis(gui, "Forward m/s", round(fastest / 2, 1), fastest, 0.1)
            self.left = Axis(gui, "Left m/s", 0.0, fastest, 0.1)
            self.turn = Axis(gui, "Turn rad/s", 0.0, 2.0, 0.5)
            moves: dict[str, tuple[Any, Callable[[], None]]] = {
                "faster": ("I", functools.partial(self.forward.nudge, 1)),
                "slower": ("K", functools.partial(self.forward.nudge, -1)),
                "left": ("J", functools.partial(self.turn.nudge, 1)),
                "right": ("L", functools.partial(self.turn.nudge, -1)),
                "sidestep left": ("U", functools.partial(self.left.nudge, 1)),
                "sidestep right": ("O", functools.partial(self.left.nudge, -1)),
                "stop": ("space", self.stop),
            }
            for label, names in (("Speed", ("slower", "faster")), ("Turn", ("left", "right"))):
                gui.add_button_group(label, names).on_click(lambda event: moves[event.target.value][1]())
            for name, (key, move) in moves.items():
                gui.add_command(name.capitalize(), hotkey=key).on_trigger(functools.partial(_call, move))
            gui.add_markdown(_KEYS)
            self.steer = gui.add_checkbox("Keep to the lane", True, hint="Steers along the drawn lane while Turn is 0")
            gui.add_button_group("Push", _PUSHES).on_click(
                lambda event: self.requests.put(functools.partial(push, event.target.value))
            )
            self.paused = gui.add_checkbox("Pause", False)
            gui.add_button("Reset").on_click(lambda _: self.requests.put(reset))

    def stop(self) -> None:
        """As when the stick is released."""
        self.forward.value = self.left.value = self.turn.value = 0.0


def _call(action: Callable[[], None], event: object) -> None:
    action()
