"""List the registered tasks with their agents."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(args: argparse.Namespace) -> None:
    from tabulate import tabulate

    from shappy_lab.envs import list_tasks
    from shappy_lab.rl.agents import agent_names

    rows = [(task.id, task.description, " ".join(agent_names(task))) for task in list_tasks()]
    print(tabulate(rows, headers=("task", "description", "agents")))
