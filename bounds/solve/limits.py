"""The table of budgets. Each is for `--effort 1`, and doubles with each further round that more effort buys."""

from __future__ import annotations

from math import inf
from typing import Literal, NamedTuple

SECOND = 2_000_000  # units of work that a core does in about a second


class Share(NamedTuple):
    """The least of so many seconds of work, a part of what a budget has left, and a part of what it began with.

    An `extra` share comes on top of the budget. A `needed` one does too, and a low effort does not cut it.
    """

    seconds: float = inf
    of_left: float = 1
    of_all: float = 1
    kind: Literal["own", "extra", "needed"] = "own"


# A question, and what stops it when its own count of work is too low: seconds of processor time.
QUESTION = 30
PROCESSOR = 48

# One call of the solver
ALL, HALF, EIGHTH = Share(), Share(of_all=1 / 2), Share(of_all=1 / 8)
TINY_CHECK, QUICK_CHECK, SIMPLIFICATION, SMALL_CHECK = Share(1 / 100), Share(1 / 50), Share(1 / 40), Share(1 / 20)
ONE_TRIP, CHECK, OBLIGATION, POTENTIAL_CHECK = Share(1 / 10), Share(1 / 4), Share(1 / 2), Share(1)
LEMMA_CHECK, MODEL, LEGAL_MODEL = Share(1), Share(2), Share(4)

# One method of a bracket
FIRST_RUN = Share(1, kind="needed")
GLANCE, BRIEF_GLANCE = Share(of_all=1 / 20), Share(1 / 2, of_all=1 / 20)
LOOK, LONG_LOOK = Share(1 / 2, of_all=1 / 8), Share(1, of_all=1 / 4)
QUARTER, HALF_LEFT, MOST = Share(of_all=1 / 4), Share(of_left=1 / 2), Share(of_left=0.7)
SHORT_TRY, TRY, LAST_TRY = Share(2, of_left=1 / 4), Share(4, of_left=1 / 2), Share(5)
TABULATION, BY_COUNTS, ODOMETERS = Share(10, of_left=1 / 2), Share(14, of_left=0.6), Share(1)
LEMMAS, FIRST_SAMPLES = Share(of_left=0.8), Share(1 / 4, of_left=1 / 6)
SEARCH, ONLY_SEARCH, LEAD = Share(3, of_left=1 / 2), Share(2), Share(3, of_left=1 / 3)

# Within a method
INVARIANTS, INVARIANTS_OF_TOTALS, TERMINATION = Share(6, of_left=1 / 2), Share(8), Share(1)
SPECULATION, SIMPLER_TOTALS = Share(of_left=1 / 2), Share(5, of_left=1 / 3)
PLAIN_INVARIANTS = Share(1 / 2, of_all=1 / 4, kind="extra")
INNER_LOOPS, TRIP_BY_TRIP, TRIP_LIMITS = Share(1 / 2), Share(1, of_left=1 / 8), Share(1, of_left=1 / 3)
PLAIN_POTENTIAL, JOINT_POTENTIAL = Share(3 / 2, of_left=1 / 3), Share(3)
STARTS_EQUAL_WAITS = Share(6, of_left=0.8, kind="extra")  # where it fails, the potential needs all of its own work
PREFETCH_POTENTIAL = Share(3 / 2, kind="extra")
LEAST_FOR_POTENTIALS, LIVE_RANGES, CALLER_FACTS = SECOND // 30, 2 * SECOND, 4 * SECOND

# The brackets of a question
HUGE_TOTAL, JOINT_TOTAL, LEAST_TOTAL, LEAST_SMALL_TOTAL = Share(3), Share(5), Share(1 / 8), Share(3)
DETAILS = Share(1 / 2, kind="extra")  # all the sites, directions and buffers together
INTERCONNECT = Share(6, kind="extra")  # each of sent, received and local
ONE_QUERY, ONE_LOOP, LOOP_ENDS = Share(10), Share(4), Share(2, kind="extra")
FIRST_FAULTS, FIRST_LAPS = Share(1 / 4, of_left=1 / 30), Share(1 / 3, of_left=1 / 30)
MAKING_EXAMPLES, LAST_FAULTS = Share(1 / 2, of_left=1 / 6), Share(3 / 2, kind="extra")
PARTS_OF_VERDICTS, PART_IF_MOOT = (0.4, 0.7, 0.95), 0.6  # of what is left, for in_bounds, balanced and race_free
LONG_FAULT = Share(5, kind="extra")
INFERENCE, THINNING, ADVISED_CONTRACT = Share(12), Share(1 / 10, kind="needed"), Share(1, kind="extra")
REMEDIES = Share(1)
ANY_PAIR, MOST_SHARED, LEAST_SHARED = Share(1 / 2), Share(4, of_left=1 / 2), Share(2, of_left=1 / 2)
CURVES, ONE_CURVE, CURVE_WIDTH = Share(1), Share(1 / 2), Share(1 / 10, of_left=1 / 4)

# Around the brackets
LEGAL_INPUT, CONTRADICTION = Share(8, kind="needed"), Share(2, kind="needed")
FORMULA, BETTER_FORMULA, UNROLLED_FORMULA = Share(1 / 2, kind="needed"), Share(6, kind="extra"), Share(1 / 50)
SHORTENING, FILLED_TABLES = Share(1, kind="extra"), Share(12, kind="extra")
UPPER_FORMULA, PLAIN_FORMULA, ADVICE = Share(3, kind="extra"), Share(6, kind="extra"), Share(1, kind="extra")
TIDYING, DOMAIN, SIDE_CONDITION = Share(1), Share(2), Share(1, kind="needed")
SHRINKING, BRIEF_SHRINKING = Share(1 / 4, kind="extra"), Share(1 / 20, kind="extra")
TOTAL_SHRINKING, FAULT_SHRINKING = Share(1 / 2, of_left=1 / 8, kind="extra"), Share(1, kind="extra")
REPLAY, HARMLESS = Share(4, kind="needed"), Share(1 / 4, kind="extra")

# Symbolic work on one formula, in the units of `expr.term.effort`, of which a second has about 600,000
ALGEBRA_EFFORT, BODY_EFFORT, BRIEF_EFFORT = 600_000, 200_000, 30_000

# Terms of an unrolled program
FORMULA_TERMS, INNER_TERMS, SHORT_TERMS, MEDIUM_TERMS, LONG_TERMS = 300, 750, 1500, 4000, 60_000
CALLER_TERMS = 40_000

# Contents of one row that are tabulated, and rows
FEW_CONTENTS, MOST_CONTENTS, FEW_ROWS = 1 << 16, 1 << 19, 64

# Ops of a kernel whose contract is inferred for the sake of advice
ADVISED_OPS = 20_000

# Conditions that `contract` tries against a race or a hang, and the part of its effort that the check of each has
MOST_REMEDIES, REMEDY_EFFORT = 4, 1 / 10

# Legal inputs that are all run, in place of a proof
FEW_INPUTS = 300

# The meeting of several cores or chips: calls in a row, steps of work on one run, and events that the solver is given
CALLS, MEETING_STEPS, MEETING_EVENTS = 3, 30_000_000, 6000

# Legal inputs whose runs an invariant is first fitted to
EXAMPLES = 100

# Statements of one run. No effort raises the last, which is the limit of `bounds run`.
SHORT_STEPS, FIXED_STEPS = 50_000, 1_000_000
SAMPLE_STEPS, EXPLORING_STEPS, FAULT_STEPS, WITNESS_STEPS = 100_000, 300_000, 4_000_000, 12_000_000
MOST_STEPS, MOST_COPIES = 200_000_000, 20_000_000
