"""Pupper v3: the model, and the file format and behaviour of its on-board controller."""

import json
from typing import TYPE_CHECKING

from shappy_lab.deploy.controllers import Controller, Files, Replica, register_controller
from shappy_lab.files import parse_json
from shappy_robots.pupper.replica import PupperReplica
from shappy_robots.pupper.robot import PUPPER_V3_CFG, PUPPER_V3_HARDWARE

if TYPE_CHECKING:
    from shappy_lab.runs.policy import TrainedPolicy

__all__ = ["PUPPER_V3_CFG", "PupperController"]


class PupperController(Controller):
    name = "pupper"
    robot = PUPPER_V3_CFG
    hardware = PUPPER_V3_HARDWARE
    filenames = ("policy.json",)

    def export(self, policy: "TrainedPolicy") -> Files:
        from shappy_robots.pupper.export import policy_document  # loads rsl_rl, which listing tasks does not need

        return {"policy.json": json.dumps(policy_document(policy), allow_nan=False).encode()}

    def load(self, files: Files) -> Replica:
        return PupperReplica(parse_json(files["policy.json"], "it"))


register_controller(PupperController())
