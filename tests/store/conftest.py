import pytest

from fastrl import Study, agents, envs
from fastrl.execution.runner import Runner


@pytest.fixture
def study():
    agent = agents.EpsilonGreedy(epsilon=[0.1, 0.3], alpha=[0.1, 0.5])
    return Study(env=envs.Bandit(arms=10), agent=agent, steps=100, trials=64, checkpoints=5)


@pytest.fixture
def computed(monkeypatch):
    """The (setting, trial) pairs that have been run since it was last cleared."""
    pairs, tasks = [], Runner.tasks

    def watched(runner, rectangles):
        for task in tasks(runner, rectangles):
            pairs.extend((int(setting), trial) for setting in task.settings for trial in task.trials)
            yield task

    monkeypatch.setattr(Runner, "tasks", watched)
    return pairs
