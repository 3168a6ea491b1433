"""A quick look at whether a policy overloads its motors, for when it is about to go on a robot."""

from shappy_lab.evaluation.course import Selection
from shappy_lab.evaluation.evaluate import backend_for_policy, course_for, evaluate
from shappy_lab.evaluation.protocol import PROTOCOLS
from shappy_lab.evaluation.verdicts import motor_verdict
from shappy_lab.runs.policy import TrainedPolicy

_TRIALS = 4


def motor_load(policy: TrainedPolicy) -> str | None:
    """A sentence on a few stair trials, at a low and a high rise on narrow and wide treads. `None` without a rating."""
    if policy.env.scene.robot.layout.rated_effort is None:
        return None
    course = course_for(policy, "stairs")
    usual = course.cases(Selection())
    tread = usual[0].tread
    cases = course.cases(Selection([usual[1].rise, usual[-2].rise], sorted({tread, max(tread, min(3 * tread, 0.3))})))
    rows = list(evaluate(backend_for_policy(policy, PROTOCOLS["strict"]), course, cases, _TRIALS, seed=0))
    return f"In {_TRIALS * len(rows)} strict trials on stairs: {motor_verdict(rows)}"
