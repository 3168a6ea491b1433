"""A recording is used only while it gives what the plain code gives."""

import gc
import weakref

import pytest
import torch

from helpers import make, plain_cfg, run
from shappy_lab.errors import ShappyError
from shappy_lab.sim import graphs, warp_backend
from shappy_lab.sim.graphs import Replay, record_trace


class Counter:
    def __init__(self, record):
        self.total, self.increment = torch.zeros(2), 1.0
        self.replay = Replay(self.add, "the counter", record, lambda: {"total": self.total}, torch.device("cpu"))

    def add(self):
        self.total += self.increment

    def call(self, count):
        for _ in range(count):
            self.replay()
        return self.total[0].item()


def test_recording_and_verifying_neither_skip_nor_repeat_a_call():
    counter = Counter(record_trace)
    assert counter.call(10) == 10 and counter.replay.is_recorded


def fails(action):
    action()
    raise RuntimeError("operation not permitted when stream is capturing")


@pytest.mark.parametrize(
    ("record", "words"), [(fails, "not permitted"), (lambda action: lambda: None, "its replay gives another total")]
)
def test_a_recording_that_fails_or_differs_is_named_once_and_never_counts(record, words, caplog):
    counter = Counter(record)
    assert counter.call(10) == 10 and not counter.replay.is_recorded
    [line] = caplog.messages
    assert line.startswith("the counter cannot be recorded") and words in line


def test_a_replay_that_goes_stale_later_is_dropped_at_its_next_verification(monkeypatch):
    monkeypatch.setattr(graphs, "_VERIFIED_EVERY", 10)
    counter = Counter(record_trace)
    counter.call(12)
    counter.increment = 2.0
    assert counter.call(3) == 18 and not counter.replay.is_recorded


def test_no_garbage_is_collected_during_a_capture():
    enabled = []
    Counter(lambda action: enabled.append(gc.isenabled()) or action).call(3)
    assert enabled == [False] and gc.isenabled()


def test_a_driven_command_follows_each_new_value_under_replay():
    env = make(plain_cfg(1), record_trace)
    for speed in range(8):
        env.command_manager.drive(torch.tensor([[speed / 10, 0.0, 0.0]]))
        run(env, 1)
        assert env.command_manager.get_command("base_velocity")[0, 0] == pytest.approx(speed / 10)
    assert env.stages[2].is_recorded


def test_closing_lets_go_of_the_simulator(backend):
    env = make(plain_cfg(backend=backend))
    simulator = weakref.ref(env.sim)
    env.close()
    env.close()
    gc.collect()
    assert simulator() is None
    with pytest.raises(ShappyError, match="closed"):
        env.step(torch.zeros(2, 12))


def test_every_simulator_on_a_gpu_shares_warps_own_stream(monkeypatch):
    wrapped = []
    monkeypatch.setattr(torch.cuda, "synchronize", lambda device: None)
    monkeypatch.setattr(warp_backend.wp, "get_device", lambda name: type("Device", (), {"stream": f"{name} stream"}))
    monkeypatch.setattr(warp_backend.wp, "stream_to_torch", lambda stream: wrapped.append(stream) or object())
    device = torch.device("cuda:7")
    assert warp_backend.shared_stream(device) is warp_backend.shared_stream(device) and wrapped == ["cuda:7 stream"]
