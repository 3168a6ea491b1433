"""A real motor, as fitted to recordings, relative to the gains that its controller was given."""

from dataclasses import dataclass

from shappy_lab.scene.actuators import ActuatorCfg


def _scaled(gain: float | dict[str, float], factor: float) -> float | dict[str, float]:
    return {name: factor * value for name, value in gain.items()} if isinstance(gain, dict) else factor * gain


@dataclass(frozen=True)
class MotorModel:
    delay: float
    """From a target to its first effect, in s."""
    stiffness_scale: float
    """The true stiffness over the commanded one."""
    damping_scale: float
    armature: float
    friction: float
    effort_limit: float

    def apply_to(self, cfg: ActuatorCfg) -> ActuatorCfg:
        """This motor under the gains of `cfg`. The delay belongs to the action, and is not applied."""
        return cfg.replace(
            stiffness=_scaled(cfg.stiffness, self.stiffness_scale),
            damping=_scaled(cfg.damping, self.damping_scale),
            armature=self.armature,
            friction=self.friction,
            effort_limit=self.effort_limit,
        )
