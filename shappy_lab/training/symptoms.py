"""How training is going, from its log: how episodes end, and the usual ways of not learning."""

from collections import Counter
from collections.abc import Mapping

_MEMORY = 0.9
_PATIENCE = 15
"""A warning comes once its condition has held for this many iterations in a row."""
_SLOW_STEPS = 2_000_000
"""By so many steps, a robot that learns has begun to follow its commands and to cross the easiest tiles."""
_ENDINGS = "Episode_Termination/"
_REWARDS = "Episode_Reward/"


class Symptoms:
    def __init__(self, failures: set[str], step_dt: float) -> None:
        """`failures` are the terminations that are no time-outs."""
        self._failures = failures | {"diverged"}
        self._step_dt = step_dt
        self._recent: dict[str, float] = {}
        self._peak: dict[str, float] = {}
        self._streaks = Counter[str]()
        self._said: set[str] = set()

    def _under(self, prefix: str) -> dict[str, float]:
        return {key.removeprefix(prefix): value for key, value in self._recent.items() if key.startswith(prefix)}

    def summary(self) -> str:
        """Of the recent episodes: their reward and length, and how most of them ended."""
        if "Training/mean_reward" not in self._recent:
            return ""
        seconds = self._recent["Training/mean_episode_length"] * self._step_dt
        endings = [
            f"{name} {share:.0%}" for name, share in Counter(self._under(_ENDINGS)).most_common(3) if share >= 0.02
        ]
        return f"reward {self._recent['Training/mean_reward']:.1f} in {seconds:.1f} s ({', '.join(endings)})"

    def _costliest(self) -> str:
        rewards = self._under(_REWARDS)
        return f"env.rewards.{min(rewards, key=rewards.__getitem__)}" if rewards else "none"

    def _ends_on_purpose(self) -> str | None:
        failed = sum(share for name, share in self._under(_ENDINGS).items() if name in self._failures)
        length = self._recent.get("Training/mean_episode_length", 0.0)
        is_short = length < 0.5 * self._peak.get("Training/mean_episode_length", 0.0) or length * self._step_dt < 1
        if failed > 0.9 and is_short and self._recent.get("Training/mean_reward", 0.0) < 0:
            return (
                f"{failed:.0%} of episodes fail, after {length * self._step_dt:.1f} s. Staying up earns less than "
                "nothing, so the robot is learning to fail at once, and the reward rises as it does. The largest "
                f"penalty is {self._costliest()}; lower it, or penalise failure"
            )
        return None

    def _floored(self) -> str | None:
        if self._recent.get("Metrics/floored_reward_share", 0.0) > 0.97:
            return (
                "nearly every step's reward is floored at 0, so all behaviours tie and nothing is learned. The largest "
                f"penalty is {self._costliest()}"
            )
        return None

    def _noise_grows(self) -> str | None:
        noise = self._recent.get("Model/mean_policy_std", 0.0)
        if noise > 2 * self._peak.setdefault("first noise", noise):
            return f"the exploration noise has doubled, to {noise:.2f}; lower agent.algorithm.entropy_coef"
        return None

    def _stands_still(self) -> str | None:
        for key, error in self._recent.items():
            if key.endswith("/error_vel_xy") and error > 0.93 * self._peak[key] and not self._crosses():
                return (
                    f"the robot follows its commands no better than at first, with an error of {error:.2f} m/s. It may "
                    f"have learned to stand still; the largest penalty is {self._costliest()}"
                )
        return None

    def _crosses(self) -> bool:
        return any(level >= 0 for key, level in self._recent.items() if key.endswith("/passed_level"))

    def _passes_nothing(self) -> str | None:
        if any(key.endswith("/passed_level") for key in self._recent) and not self._crosses():
            return "the robot does not cross even the lowest level of any terrain kind; make that level easier"
        return None

    def review(self, log: Mapping[str, float], total_steps: int) -> list[str]:
        """Take in an iteration's log, and return the warnings that are due. Each comes once."""
        for key, value in log.items():
            self._recent[key] = _MEMORY * self._recent.get(key, value) + (1 - _MEMORY) * value
            self._peak[key] = max(self._peak.get(key, value), self._recent[key])
        checks = [self._ends_on_purpose, self._floored, self._noise_grows]
        due = []
        for check in checks + [self._stands_still, self._passes_nothing] * (total_steps > _SLOW_STEPS):
            name = check.__name__
            message = check()
            self._streaks[name] = self._streaks[name] + 1 if message else 0
            if message and self._streaks[name] >= _PATIENCE and name not in self._said:
                self._said.add(name)
                due.append(message)
        return due
