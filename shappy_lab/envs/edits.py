"""Live edits of `env.cfg`: noticing them at any depth, and refusing those that cannot take effect."""

import copy
import re
from collections.abc import Iterator
from typing import Any

from shappy_lab.config.classes import MISSING, children, is_config

_EDITABLE = re.compile(
    r"""env\.(
        episode_length_s | only_positive_rewards | is_finite_horizon | action_limit
        | rewards\.[^.]+\.(weight | uneven_scale | after_floor)
        | constraints\.[^.]+\.(max_p | ramp_steps | level_ground_only)
        | terminations\.[^.]+\.time_out
        | events\.[^.]+\.interval_range_s
        | (rewards | terminations | constraints | events | curriculum | observations\.[^.]+)\.[^.]+\.params(\..+)?
        | observations\.[^.]+\.(enable_corruption | [^.]+\.(clip | noise(\..+)?))
        | (commands | actions)\.[^.]+\.(?!class_type|asset_name).+
    )""",
    re.VERBOSE,
)


def is_editable(path: str) -> bool:
    """Whether a running environment can take up a change at this place. A term may still refuse it."""
    return _EDITABLE.fullmatch(path) is not None


def _containers(node: Any, path: str) -> Iterator[tuple[str, Any]]:
    """Every list, dict and config's fields under `node`."""
    if isinstance(node, list):
        yield path, node
    elif isinstance(node, dict) or is_config(node):
        yield path, children(node)
        for name, child in children(node).items():
            yield from _containers(child, f"{path}.{name}")


def _changes(old: Any, new: Any, path: str) -> Iterator[str]:
    """Where two values differ. A container that was replaced by a like one differs only where its entries do."""
    if type(old) is type(new) and (isinstance(old, dict) or is_config(old)):
        for name in children(old) | children(new):
            before, after = (children(side).get(name, MISSING) for side in (old, new))
            if before is not after:
                yield from _changes(before, after, f"{path}.{name}")
    elif repr(old) != repr(new):
        yield path


class EditWatcher:
    """Keeps a shallow copy of each container in a config, so that one comparison of two lists finds any edit."""

    not_state = ("_cfg", "_live", "_copies")

    def __init__(self, cfg: Any) -> None:
        self._cfg = cfg
        self.accept()

    def accept(self) -> None:
        """Take the config as it now stands."""
        self._paths, live = zip(*_containers(self._cfg, "env"), strict=True)
        self._live = list(live)
        self._copies = [copy.copy(container) for container in live]

    def is_edited(self) -> bool:
        try:
            return self._live != self._copies
        except (ValueError, RuntimeError):  # an array was replaced by another
            return True

    def changed_paths(self) -> list[str]:
        pairs = zip(self._paths, self._copies, self._live, strict=True)
        return [place for path, old, new in pairs for place in _changes(old, new, path)]

    def undo(self) -> None:
        for old, live in zip(self._copies, self._live, strict=True):
            live.clear()
            if isinstance(live, list):
                live.extend(old)
            else:
                live.update(old)
