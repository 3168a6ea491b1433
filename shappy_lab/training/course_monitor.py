"""The course during training: it picks the best checkpoint, and says when climbing gets worse."""

import logging

from shappy_lab.evaluation.course import Case, Selection
from shappy_lab.evaluation.evaluate import backend_for_policy, course_for, evaluate
from shappy_lab.evaluation.protocol import PROTOCOLS
from shappy_lab.evaluation.rows import DETAILS, Row
from shappy_lab.evaluation.verdicts import passes
from shappy_lab.rl.cfg import CourseEvaluationCfg
from shappy_lab.runs import Run, Setup, TrainedPolicy
from shappy_lab.runs.history import Entry
from shappy_lab.training.trainer import Trainer

logger = logging.getLogger(__name__)

_SEED = 2**31
"""Not the seed of `evaluate`, whose trials must play no part in choosing the checkpoint that they judge."""
_REFUSING_SHARE = 0.25
_MOST_LISTED = 16


def alarms(entry: Entry, earlier: list[Entry]) -> list[str]:
    """What has got worse in each case, beyond sampling error, since the best result there."""
    found = []
    for row in entry["results"]:
        place = row["label"]
        trials = row["trials"]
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


def _is_easier(row: Row, case: Case) -> bool:
    same_family = (row["kind"], row["manoeuvre"]) == (case.kind, case.manoeuvre)
    return same_family and (row["level"], row["rise"]) < (case.level, case.rise)


def headline(rows: list[Row]) -> str:
    """For the progress bar: the highest rise that the mean policy climbs, or else how many cases it passes."""
    stairs = [row for row in rows if row["rise"] and not row["kind"] and row["manoeuvre"] in ("", "straight")]
    if not stairs:
        return f"passes {sum(map(passes, rows))} of {len(rows)} cases"
    climbed = [row["rise"] for row in stairs if passes(row)]
    return f"climbs {100 * max(climbed):g} cm" if climbed else f"not yet {100 * stairs[0]['rise']:g} cm"


class CourseMonitor:
    def __init__(self, setup: Setup, cfg: CourseEvaluationCfg) -> None:
        self._cfg = cfg
        self._protocol = PROTOCOLS[cfg.protocol].for_robot(setup.env.scene.robot)
        self._setup = setup
        self._policy = TrainedPolicy(setup.copy())
        self._course = course_for(self._policy, cfg.course)
        self._cases = self._course.cases(Selection(rises=sorted(cfg.rises), levels=sorted(cfg.levels)))
        self._settings = {key: value for key, value in vars(cfg).items() if key != "interval"}
        self.headline = ""
        """Of the latest evaluation."""

    def is_due(self, iteration: int) -> bool:
        return iteration > 0 and iteration % self._cfg.interval == 0

    def _measure(self, trainer: Trainer) -> list[Row]:
        if repr(self._policy.setup.env) != repr(self._setup.env):  # it now names the run's own copies of its files
            self._policy = TrainedPolicy(self._setup.copy())
        self._policy.actor.load_state_dict(trainer.algorithm.actor.state_dict())
        backend = backend_for_policy(self._policy, self._protocol)
        rows: list[Row] = []
        # Once a kind has beaten every trial, its harder cases would only wait out the clock.
        cases = (case for case in self._cases if all(row["crossed"] for row in rows if _is_easier(row, case)))
        for row in evaluate(backend, self._course, cases, self._cfg.trials, _SEED):
            rows.append({key: row[key] for key in row if key not in DETAILS})
        return rows

    def judge(self, trainer: Trainer, run: Run) -> tuple[list[Row], str]:
        """Run the course on the checkpoint that has just been saved. Returns its rows, and a line of report."""
        iteration = trainer.iterations_done - 1
        rows = self._measure(trainer)
        entry = {
            "iteration": iteration,
            "seconds": trainer.seconds_trained,
            "settings": self._settings,
            "results": rows,
        }
        history = run.history()
        for alarm in alarms(entry, history.comparable(self._settings)):
            logger.warning(alarm)
        best = history.add(entry)
        self.headline = f"{headline(rows)} at iteration {iteration}"
        counts = ", ".join(f"{row['crossed']} at {row['label']}" for row in rows)
        found = f"crossed of {self._cfg.trials}: {counts}" if len(rows) <= _MOST_LISTED else headline(rows)
        return rows, f"Course at iteration {iteration}, {found}. Best: model_{best}.pt"

    @staticmethod
    def log(rows: list[Row]) -> dict[str, float]:
        log: dict[str, float] = {}
        for row in rows:
            values = {key: row[key] / row["trials"] for key in ("crossed", "fell", "stalled_before")}
            for key in ("hottest_joint_rms_torque", "peak_downward_speed", "front_swing_height"):
                values[key] = row[key]
            log |= {f"Course/{key}/{row['label']}": value for key, value in values.items() if value is not None}
        return log
