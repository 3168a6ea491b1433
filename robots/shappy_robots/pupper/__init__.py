"""Pupper v3: the model, and the file format and behaviour of its on-board controller."""

from typing import TYPE_CHECKING, Any

from shappy_lab.deploy.controllers import Controller, Replica, register_controller
from shappy_robots.pupper.replica import PupperReplica
from shappy_robots.pupper.robot import PUPPER_V3_CFG, PUPPER_V3_HARDWARE

if TYPE_CHECKING:
    from shappy_lab.runs.policy import TrainedPolicy

__all__ = ["PUPPER_V3_CFG", "PupperController"]


class PupperController(Controller):
    name = "pupper"
    robot = PUPPER_V3_CFG
    hardware = PUPPER_V3_HARDWARE

    def export(self, policy: "TrainedPolicy") -> dict[str, Any]:
        from shappy_robots.pupper.export import policy_document  # loads rsl_rl, which listing tasks does not need

        return policy_document(policy)

    def load(self, document: dict[str, Any]) -> Replica:
        return PupperReplica(document)


register_controller(PupperController())
