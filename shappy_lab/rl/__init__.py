"""Learning with rsl_rl. The classes that need rsl_rl itself load on first use, so that configs import quickly."""

from typing import Any

from shappy_lab.rl.cfg import (
    AnnealingCfg,
    CourseEvaluationCfg,
    EstimatorHeadCfg,
    RslRlModelCfg,
    RslRlOnPolicyRunnerCfg,
    RslRlPpoAlgorithmCfg,
    SymmetryCfg,
    ValueHeadsCfg,
)

__all__ = [
    "AnnealingCfg",
    "CourseEvaluationCfg",
    "EstimatorHeadCfg",
    "RslRlModelCfg",
    "RslRlOnPolicyRunnerCfg",
    "RslRlPpoAlgorithmCfg",
    "SymmetryCfg",
    "ValueHeadsCfg",
]


def __getattr__(name: str) -> Any:
    if name != "RslRlVecEnvWrapper":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from shappy_lab.rl.wrapper import RslRlVecEnvWrapper

    return RslRlVecEnvWrapper
