"""Unitree Go2: the model, and the file format and behaviour of Unitree's controller."""

from typing import TYPE_CHECKING

from shappy_lab.deploy.controllers import Controller, Files, Replica, register_controller
from shappy_robots.go2.replica import NETWORK_FILE, SETTINGS_FILE, UnitreeReplica
from shappy_robots.go2.robot import GO2_CFG

if TYPE_CHECKING:
    from shappy_lab.runs.policy import TrainedPolicy

__all__ = ["GO2_CFG", "UnitreeController"]


class UnitreeController(Controller):
    name = "unitree"
    robot = GO2_CFG
    filenames = (SETTINGS_FILE, NETWORK_FILE)

    def export(self, policy: "TrainedPolicy") -> Files:
        from shappy_robots.go2.export import policy_files  # loads rsl_rl, which listing tasks does not need

        return policy_files(policy)

    def load(self, files: Files) -> Replica:
        return UnitreeReplica(files)


register_controller(UnitreeController())
