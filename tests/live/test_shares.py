"""The bound admits whatever Traefik's round robin can do, and little more."""

import random

import pytest

from tests.live.support.shares import allowance, excess
from tests.support.live.load import Answer


def round_robin(percent, requests, ties):
    """Earliest deadline first, from a reload."""
    weights = {"green": percent, "blue": 100 - percent}
    turns = dict.fromkeys(weights, 1)
    for _ in range(requests):
        version = min(weights, key=lambda each: (turns[each] / weights[each], ties.random()))
        turns[version] += 1
        yield Answer(0, version)


@pytest.mark.parametrize("percent", [5, 10, 33, 50, 90])
def test_no_reloads_and_no_ties_can_break_the_bound(percent):
    chance = random.Random(percent)
    for _ in range(300):
        lengths = chance.choices([1, 2, 9, 10, 19, 55], k=chance.randint(1, 6))
        answers = [each for length in lengths for each in round_robin(percent, length, chance)]
        assert excess(answers, "green", percent) <= allowance(percent, len(lengths) - 1)


def test_ten_requests_at_the_next_weight_break_it_among_thousands():
    ties = random.Random(1)
    answers = [*round_robin(10, 1000, ties), *round_robin(50, 10, ties), *round_robin(5, 999, ties)]
    assert excess(answers, "green", 10) > allowance(10, reloads=20)


def test_one_answer_is_too_many_for_no_share():
    assert excess([Answer(0, "blue"), Answer(0, "green")], "green", 0) > allowance(0, reloads=20)
