"""A short campaign. `campaign.py --seed N --count 1 --check NAME` repeats a failure, and shrinks it."""

import pytest
from soundness import campaign

PROGRAMS = 34  # for each check


@pytest.mark.parametrize("check", campaign.CHECKS)
def test_no_answer_is_wrong(check):
    tried = 0
    for seed in range(PROGRAMS):
        print("seed", seed)
        tried += campaign.attempt(campaign.trial_for(seed, (check,))) is not None
    assert tried > 0.8 * PROGRAMS
