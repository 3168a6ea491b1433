"""How a robot compares with Shappy, whose figures the recipe is given in."""

import math
import re

from shappy_lab.managers import SceneEntityCfg
from shappy_lab.scene.layout import RobotLayout

_SHAPPY_HEIGHT = 0.175
_SHAPPY_MASS = 3.2


class Fit:
    """Factors that keep a robot dynamically similar to Shappy, and selectors for its parts."""

    def __init__(self, layout: RobotLayout) -> None:
        self.height = layout.standing_height
        self.length = round(layout.standing_height / _SHAPPY_HEIGHT, 3)
        self.pace = round(math.sqrt(self.length), 3)
        """For speeds and for times."""
        self.force = round(layout.mass / _SHAPPY_MASS, 3)
        self.torque = round(self.force * self.length, 3)

        self.foot_names = "|".join(map(re.escape, layout.foot_names))
        self.torso = SceneEntityCfg("robot", body_names=re.escape(layout.body_names[0]))
        self.feet = SceneEntityCfg("robot", body_names=self.foot_names)
        self.foot_contacts = SceneEntityCfg("contact_forces", body_names=self.foot_names)
        self.other_contacts = SceneEntityCfg("contact_forces", body_names=f"(?!({self.foot_names})$).*")
        self.has_other_contacts = layout.has_other_colliders
        self.sideways_joints = [re.escape(name) for name in layout.sideways_joints]

    def lengths(self, low: float, high: float) -> tuple[float, float]:
        return round(low * self.length, 3), round(high * self.length, 3)

    def speeds(self, low: float, high: float) -> tuple[float, float]:
        return round(low * self.pace, 3), round(high * self.pace, 3)

    seconds = speeds
