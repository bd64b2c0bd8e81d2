"""Whatever came before, a stop ends at rest with the good gains, and no limit is exceeded."""

import pytest

from support.stop_machine import Machine


@pytest.mark.parametrize("seed", range(16))
def test_random_sequence_keeps_to_the_limits_and_ends_at_rest(seed):
    Machine(seed).run(20)


def test_a_guard_that_brakes_only_what_it_sent_fails_this_test(monkeypatch):
    monkeypatch.setattr("meta_agent_ros.guard.stop.latch.Latch.enforce", lambda *_: None)
    with pytest.raises(AssertionError, match="command_from_outside"):
        for seed in reversed(range(16)):
            Machine(seed).run(20)
