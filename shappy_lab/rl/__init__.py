"""Learning, with no run folder and no command line. What needs rsl_rl loads on first use, so configs import quickly."""

from typing import Any

from shappy_lab.rl.algorithms.cfg import AlgorithmCfg, DistillationCfg, RslRlPpoAlgorithmCfg
from shappy_lab.rl.algorithms.sac_cfg import SacCfg
from shappy_lab.rl.algorithms.selector_cfg import SelectorCfg
from shappy_lab.rl.algorithms.solo_cfg import SoloCfg
from shappy_lab.rl.cfg import CourseEvaluationCfg, RslRlOnPolicyRunnerCfg
from shappy_lab.rl.methods.belief import BeliefCfg
from shappy_lab.rl.methods.depth import ConvGruCfg
from shappy_lab.rl.methods.dreamwaq import DreamWaqCfg
from shappy_lab.rl.methods.estimator import EstimatorCfg
from shappy_lab.rl.methods.him import HimCfg
from shappy_lab.rl.methods.look_ahead import LookAheadCfg
from shappy_lab.rl.methods.pie import PieCfg
from shappy_lab.rl.methods.privileged import CtsCfg, RmaCfg
from shappy_lab.rl.methods.tcn import TcnCfg
from shappy_lab.rl.methods.transition import SlrCfg, TarCfg
from shappy_lab.rl.networks.cfg import EncoderCfg, ExpertsCfg, RslRlModelCfg
from shappy_lab.rl.parts.cfg import AnchorCfg, AnnealingCfg, EstimatorHeadCfg, SymmetryCfg, ValueHeadsCfg

__all__ = [
    "AlgorithmCfg",
    "AnchorCfg",
    "AnnealingCfg",
    "BeliefCfg",
    "ConvGruCfg",
    "CourseEvaluationCfg",
    "CtsCfg",
    "DistillationCfg",
    "DreamWaqCfg",
    "EncoderCfg",
    "EstimatorCfg",
    "EstimatorHeadCfg",
    "ExpertsCfg",
    "HimCfg",
    "LookAheadCfg",
    "PieCfg",
    "RmaCfg",
    "RslRlModelCfg",
    "RslRlOnPolicyRunnerCfg",
    "RslRlPpoAlgorithmCfg",
    "SacCfg",
    "SelectorCfg",
    "SlrCfg",
    "SoloCfg",
    "SymmetryCfg",
    "TarCfg",
    "TcnCfg",
    "ValueHeadsCfg",
]


def __getattr__(name: str) -> Any:
    if name != "RslRlVecEnvWrapper":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from shappy_lab.rl.wrapper import RslRlVecEnvWrapper

    return RslRlVecEnvWrapper
