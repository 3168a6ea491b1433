"""Managers, which run the terms that a config lists."""

from shappy_lab.managers.action import ActionManager, ActionTerm, ActionTermCfg
from shappy_lab.managers.clock import Duration
from shappy_lab.managers.command import CommandManager, CommandTerm, CommandTermCfg
from shappy_lab.managers.constraint import ConstraintManager, ConstraintTermCfg
from shappy_lab.managers.curriculum import CurriculumManager, CurriculumTermCfg
from shappy_lab.managers.event import EventManager, EventTermCfg
from shappy_lab.managers.observation import ObservationManager
from shappy_lab.managers.observation_cfg import (
    GaussianNoiseCfg,
    ImageGroupCfg,
    ObservationGroupCfg,
    ObservationTermCfg,
    UniformNoiseCfg,
)
from shappy_lab.managers.reward import RewardManager, RewardTermCfg
from shappy_lab.managers.term import ManagerTermBase, ManagerTermBaseCfg
from shappy_lab.managers.termination import TerminationManager, TerminationTermCfg
from shappy_lab.scene import SceneEntityCfg

__all__ = [
    "ActionManager",
    "ActionTerm",
    "ActionTermCfg",
    "CommandManager",
    "CommandTerm",
    "CommandTermCfg",
    "ConstraintManager",
    "ConstraintTermCfg",
    "CurriculumManager",
    "CurriculumTermCfg",
    "Duration",
    "EventManager",
    "EventTermCfg",
    "GaussianNoiseCfg",
    "ImageGroupCfg",
    "ManagerTermBase",
    "ManagerTermBaseCfg",
    "ObservationGroupCfg",
    "ObservationManager",
    "ObservationTermCfg",
    "RewardManager",
    "RewardTermCfg",
    "SceneEntityCfg",
    "TerminationManager",
    "TerminationTermCfg",
    "UniformNoiseCfg",
]
