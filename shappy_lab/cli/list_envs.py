"""List the registered tasks with their agents."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(args: argparse.Namespace) -> None:
    from tabulate import tabulate

    from shappy_lab.envs import list_tasks
    from shappy_lab.rl.agents import agent_names

    rows = [(task.id, " ".join(agent_names(task)), task.description) for task in list_tasks()]
    print(tabulate(rows, headers=("task", "agents", "description")))
