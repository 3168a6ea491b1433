"""The course during training: it picks the best checkpoint, and says when climbing gets worse."""

import logging
import math
from typing import Any

from tqdm import tqdm

from shappy_lab.evaluation.course import PROTOCOLS, Selection, get_course
from shappy_lab.evaluation.evaluate import evaluate, rig_for_policy
from shappy_lab.evaluation.table import cells
from shappy_lab.files import write_json
from shappy_lab.rl.cfg import CourseEvaluationCfg
from shappy_lab.rl.runner import Runner
from shappy_lab.rl.runs import Run, Setup
from shappy_lab.rl.trained import TrainedPolicy

logger = logging.getLogger(__name__)

Entry = dict[str, Any]
_SEED = 2**31
"""Not the seed of `evaluate`, whose trials must play no part in choosing the checkpoint that they judge."""
_REFUSING_SHARE = 0.25


def _crossings(entry: Entry) -> int:
    return sum(row["crossed"] for row in entry["results"])


def is_best(entry: Entry, earlier: list[Entry]) -> bool:
    """Whether `entry` is within one standard error of the most crossings so far.

    Among equals the later one wins, because it has had more training on all that the course does not count.
    """
    variance = sum(row["crossed"] * (1 - row["crossed"] / row["trials"]) for row in entry["results"])
    return _crossings(entry) + math.sqrt(max(variance, 1.0)) >= max(map(_crossings, earlier), default=0)


def alarms(entry: Entry, earlier: list[Entry]) -> list[str]:
    """What has got worse in each case, beyond sampling error, since the best result there."""
    found = []
    for row in entry["results"]:
        place, trials = row["label"], row["trials"]
        past = [(old, item["iteration"]) for item in earlier for old in item["results"] if old["label"] == place]
        if not past:
            continue
        best, when = max(past, key=lambda pair: pair[0]["crossed"])
        if row["crossed_interval"][1] < best["crossed_interval"][0]:
            found.append(
                f"climbing has regressed at {place}: {row['crossed']} of {trials} crossed, "
                f"against {best['crossed']} at iteration {when}"
            )
        if min(row["stalled_before"] - best["stalled_before"], best["crossed"]) >= _REFUSING_SHARE * trials:
            found.append(
                f"the robot has started refusing the first riser at {place}: {row['stalled_before']} of {trials}"
            )
    return found


class CourseMonitor:
    def __init__(self, setup: Setup, cfg: CourseEvaluationCfg) -> None:
        self._cfg, self._protocol, self._policy = cfg, PROTOCOLS[cfg.protocol], TrainedPolicy.untrained(setup)
        self._course = get_course(cfg.course)(self._policy.env.scene.robot.layout, setup.env.scene.terrain)
        self._cases = self._course.cases(Selection(rises=sorted(cfg.rises), levels=sorted(cfg.levels)))
        self._settings = {key: value for key, value in vars(cfg).items() if key != "interval"}

    def _measure(self, runner: Runner) -> list[dict[str, Any]]:
        self._policy.actor.load_state_dict(runner.alg.actor.state_dict())
        rig, rows = rig_for_policy(self._policy, self._protocol), list[dict[str, Any]]()
        # Once a kind has beaten every trial, its harder cases would only wait out the clock.
        cases = (c for c in self._cases if all(row["crossed"] for row in rows if row["kind"] == c.kind))
        for row in evaluate(rig, self._course, cases, self._protocol, self._cfg.trials, _SEED):
            rows.append({key: row[key] for key in row if key not in ("gait", "outcomes", "joint_rms_torque")})
        return rows

    def __call__(self, runner: Runner, run: Run, last: bool) -> dict[str, float]:
        iteration = runner.iterations_done - 1
        if not last and (iteration == 0 or iteration % self._cfg.interval):
            return {}
        runner.save(run.checkpoint_path(iteration))
        history, rows = run.history(), self._measure(runner)
        earlier = [entry for entry in history["evaluations"] if entry["settings"] == self._settings]
        entry = {"iteration": iteration, "seconds": runner.seconds_trained, "settings": self._settings, "results": rows}
        entry["best"] = best = iteration if is_best(entry, earlier) else earlier[-1]["best"]
        write_json(run.history_path, {"best": best, "evaluations": [*history["evaluations"], entry]})

        counts = ", ".join(f"{row['crossed']} at {row['label']}" for row in rows)
        tqdm.write(f"Course at iteration {iteration}, crossed of {self._cfg.trials}: {counts}. Best: model_{best}.pt")
        for alarm in alarms(entry, earlier):
            logger.warning(alarm)
        runner.log_table("Course/results", *cells(rows))
        log: dict[str, float] = {}
        for row in rows:
            values = {key: row[key] / row["trials"] for key in ("crossed", "stalled_before")}
            values |= {
                key: row[key] for key in ("hottest_joint_rms_torque", "peak_downward_speed", "front_swing_height")
            }
            log |= {f"Course/{key}/{row['label']}": value for key, value in values.items() if value is not None}
        return log
