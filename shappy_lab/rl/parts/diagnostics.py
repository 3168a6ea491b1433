"""Whether an encoder is doing its job: measures for the log, and alarms for the console."""

from collections import Counter
from collections.abc import Mapping

from torch import Tensor

from shappy_lab.rl.networks import models
from shappy_lab.rl.networks.encoder import EncoderPart, of_other_robots
from shappy_lab.rl.parts.part import Code, Minibatch

PATIENCE = 50
"""An alarm goes off once its condition has held for this many iterations in a row."""
_USELESS = 0.95


def diagnose_encoder(part: EncoderPart, snapshots: list[Minibatch]) -> dict[str, Tensor]:
    """From one minibatch as it was before the update, after it, and after any extra steps of the encoder.

    Each change of the policy is given as a KL divergence at the present action noise.
    """
    before = snapshots[0]
    after = snapshots[1]
    last = snapshots[-1]
    actor = last.actor
    log_std = last.actor.distribution.log_std_param

    def moved(other: Tensor, to: Minibatch = last) -> Tensor:
        return models.gaussian_kl(other, log_std, to.actor_output.output, log_std)

    def acting_on(code: Code) -> Tensor:
        fed = part.substitute({name: code[name] for name in last.actor_output.fed_code}, last.observations)
        return models.head(actor, actor.join(last.actor_output.inputs, fed))[0]

    log = part.diagnose(last) | {"policy_kl": moved(before.actor_output.output)}
    if actor.encoder.detached:
        log["policy_drift"] = moved(acting_on(before.actor_output.code))
    if last is not after:
        log["policy_kl_before_extra_steps"] = moved(before.actor_output.output, after)
    if "latent" in last.actor_output.fed_code:
        shuffled = last.actor_output.fed_code | {"latent": of_other_robots(last.actor_output.fed_code["latent"])}
        log["shuffled_action_kl"] = moved(models.head(actor, actor.join(last.actor_output.inputs, shuffled))[0])
    return {f"Encoder/{name}": value for name, value in log.items()}


class Alarms:
    def __init__(self, desired_kl: float | None) -> None:
        """`desired_kl` is PPO's, or `None` where nothing limits the policy's steps."""
        self._limit = 2 * (desired_kl or float("inf"))
        self._streaks = Counter[str]()

    def _conditions(self, log: Mapping[str, float]) -> dict[str, str | None]:
        unexplained = log.get("Encoder/unexplained", log.get("Loss/estimator", 0.0))
        drift = log.get("Encoder/policy_drift", 0.0)
        found = {
            "collapse": (
                log.get("Encoder/active_units") == 0,
                "the latent has collapsed: none of its units varies between robots. For a VAE, lower "
                "agent.actor.encoder.kl_weight or raise free_bits",
            ),
            "error": (
                unexplained > _USELESS,
                f"the estimator is no better than a constant: its error is {unexplained:.0%} of its targets' variance",
            ),
            "drift": (
                drift > self._limit,
                f"the encoder's updates move the policy by a KL of {drift:.3f} an iteration, over twice desired_kl. "
                "Lower agent.algorithm.encoder_learning_rate or encoder_extra_steps",
            ),
        }
        return {name: message if holds else None for name, (holds, message) in found.items()}

    def review(self, log: Mapping[str, float]) -> list[str]:
        """Take in an iteration's losses and statistics, and return the alarms that go off now."""
        alarms = []
        for name, message in self._conditions(log).items():
            self._streaks[name] = self._streaks[name] + 1 if message else 0
            if self._streaks[name] == PATIENCE:
                alarms.append(f"for {PATIENCE} iterations, {message}")
        return alarms
