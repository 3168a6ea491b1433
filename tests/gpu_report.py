"""Settle on a GPU what a CPU cannot show, and write one report. `--device cpu` rehearses it."""

import argparse
import os
import shlex
import subprocess
import sys
import time
from datetime import datetime
from pathlib import Path

import psutil

ROOT = Path(__file__).parent.parent
TASK = "Shappy-Stairs-Blind-v0"
SHAPPY = [sys.executable, "-m", "shappy_lab"]


class Report:
    """It is written anew after each stage, so whatever ends the run leaves what was found until then."""

    def __init__(self, folder, device, seconds):
        self.folder = folder
        self.device = device
        self.deadline = time.monotonic() + seconds
        self.stages = []

    def start(self, name, command):
        log = self.folder / f"{name}.log"
        environment = os.environ | {"SHAPPY_TEST_DEVICE": self.device}
        with log.open("w") as file:
            process = subprocess.Popen(map(str, command), cwd=ROOT, env=environment, stdout=file, stderr=file)
        return name, command, process, log, time.monotonic()

    def finish(self, name, command, process, log, began):
        try:
            verdict = "failed" if process.wait(max(0.1, self.deadline - time.monotonic())) else "passed"
        except subprocess.TimeoutExpired:
            for child in psutil.Process(process.pid).children(recursive=True):
                child.kill()
            process.kill()
            verdict = "out of time"
        lines = [line.rpartition("\r")[2] for line in log.read_bytes().decode(errors="replace").split("\n")]
        shown = shlex.join(["python", *map(str, command[1:])])
        self.stages.append((name, verdict, time.monotonic() - began, "\n".join([f"$ {shown}", *lines[-40:]])))
        print(f"{name}: {verdict}", flush=True)
        table = [f"| {name} | {verdict} | {seconds:.0f} |" for name, verdict, seconds, _ in self.stages]
        details = [f"\n## {name}\n\n```\n{text}```" for name, _, _, text in self.stages]
        head = [f"# Shappy Lab on {self.device}\n", "| Stage | Verdict | Seconds |", "|---|---|---|"]
        (self.folder / "report.md").write_text("\n".join([*head, *table, *details]) + "\n", encoding="utf-8")

    def run(self, name, command):
        self.finish(*self.start(name, command))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--out", type=Path, default=ROOT / "logs" / f"gpu_report_{datetime.now():%Y-%m-%d_%H-%M-%S}")
    parser.add_argument("--train_seconds", type=float, default=30)
    parser.add_argument("--limit", type=float, default=470, help="seconds after which whatever is left is cut off")
    parser.add_argument("--tests", default="", metavar="EXPRESSION", help="pytest's -k")
    args = parser.parse_args()
    out = args.out.resolve()
    out.mkdir(parents=True)
    report = Report(out, args.device, args.limit)
    task = ["--task", TASK, "--device", args.device]

    # `check` fills the caches. The tests come last, because they take longest and would disturb the timings.
    report.run("check", [*SHAPPY, "check", *task, "--json", out / "check.json"])
    report.run("benchmark", [*SHAPPY, "benchmark", *task, "--skip_cold", "--json", out / "benchmark.json"])
    report.run("train", [*SHAPPY, "train", *task, "--max_seconds", args.train_seconds, "--log_dir", out / "run"])
    course = ["--protocol", "strict", "--rise", 0.04, 0.08, "--trials", 100, "--json", out / "course.json"]
    judging = report.start("evaluate", [*SHAPPY, "evaluate", "--checkpoint", out / "run", *course])
    processes = min(12, psutil.cpu_count())
    report.run("tests", [sys.executable, "-m", "pytest", "-q", "tests/test_gpu.py", "-k", args.tests, "-n", processes])
    report.finish(*judging)
    print(f"Wrote {out / 'report.md'}")
    return any(verdict != "passed" for _, verdict, _, _ in report.stages)


if __name__ == "__main__":
    sys.exit(main())
