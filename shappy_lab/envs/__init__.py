"""The environment, its config and the task registry."""

from shappy_lab.envs.cfg import ManagerBasedRLEnvCfg
from shappy_lab.envs.env import ManagerBasedRLEnv
from shappy_lab.envs.registry import Task, get_task, list_tasks, load_task_file, register_task

__all__ = [
    "ManagerBasedRLEnv",
    "ManagerBasedRLEnvCfg",
    "Task",
    "get_task",
    "list_tasks",
    "load_task_file",
    "register_task",
]
