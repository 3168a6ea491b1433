"""Pointing a term at part of the scene."""

from typing import TYPE_CHECKING, Any

from shappy_lab.config import MISSING, Cfg, configclass, match_names
from shappy_lab.errors import ConfigError
from shappy_lab.tensors import Index, as_index

if TYPE_CHECKING:
    from shappy_lab.scene.interactive_scene import InteractiveScene


@configclass
class SceneEntityCfg(Cfg):
    """An entity, and optionally some of its joints or bodies, chosen by regular expressions."""

    name: str = MISSING
    joint_names: str | list[str] | None = None
    body_names: str | list[str] | None = None
    preserve_order: bool = False
    """Order the selection as the patterns are ordered, not as the model is."""

    @property
    def joint_ids(self) -> Index:
        """What to index joint tensors with. Set on the copy that a term receives."""
        return vars(self).get("_joint_ids", slice(None))

    @property
    def body_ids(self) -> Index:
        return vars(self).get("_body_ids", slice(None))

    def resolved(self, scene: "InteractiveScene") -> "SceneEntityCfg":
        """A copy that knows its ids."""
        entity: Any = scene[self.name]
        twin = self.copy()
        for kind, patterns in (("joint", self.joint_names), ("body", self.body_names)):
            if patterns is not None:
                if not hasattr(entity, f"{kind}_names"):
                    raise ConfigError(f"'{self.name}' has no {kind}_names to select from")
                ids = match_names(patterns, getattr(entity, f"{kind}_names"), kind, self.preserve_order)
                vars(twin)[f"_{kind}_ids"] = as_index(ids, scene.device)
        return twin
