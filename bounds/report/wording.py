"""The words for reasons, faults, advice and limits."""

from __future__ import annotations

from collections.abc import Iterable

from bounds.analysis.reasons import Advice, Fault, Reason, Why, assumptions
from bounds.model.cores import described
from bounds.solve.budget import Stop

_ON_STATE = "on values that loops carry, for which no closed form was found"
_UNBROKEN = "and no input that breaks it was found"
_REASONS: dict[Why, str] = {
    "said": "{}",
    "at line": "line {}: {}",
    "approximated": "what {} on line {} does is over-approximated ({})",
    "computed": "the caller computes {}, so not every value may occur; an assumption on it makes it an input",
    "timeout": "the time ran out",
    "interrupt": "interrupted",
    "processor": "the processor time ran out",
    "effort": "the budget ran out",
    "out of work": "{}; the budget ran out, which a higher effort raises",
    "unreached": "no run reaches this point",
    "never left": "no run leaves this loop",
    "may not end": "the loop may never end",
    "unlimited": "no assumption limits {}",
    "no limit": "no limit was proved",
    "not attained": "no input was found that attains the maximum",
    "intervals": "bounded by intervals alone, to save time",
    "added": "the sum of two bounds",
    "weak invariants": "the invariants found for the loop on line {} do not imply it, " + _UNBROKEN,
    "undecided": "the solver could not decide it, " + _UNBROKEN,
    "not replayed": "no input could be replayed in time",
    "superset": "only a set that holds {} is known",
    "too many pieces": "the {} has too many pieces to count",
    "may touch more": "another input may touch more",
    "mixed layouts": "the slices see one buffer in different layouts",
    "unknown buffer": "it is not known which buffer {} is in",
    "lost layout": "the layout of {} is lost, so only a set that holds it is known",
    "different buffers": "they are in different buffers",
    "no pair": "no run has both in one iteration",
    "no pair across": "no run has both in different iterations",
    "may meet": "whether they ever overlap is open: {}",
    "may miss": "they overlap on some input, but whether always is open: {}",
    "loose pairs": "the invariants found for the loops do not settle it, and the search found no input that does",
    "undecided pairs": "the solver gave up, and the search found no input that does",
    "lacks": "{} lacks {:,} of the {} of {}",
    "guard on state": "a guard depends " + _ON_STATE,
    "trips on state": "the trips of the loop on line {} depend " + _ON_STATE,
    "slice on state": "{} depends " + _ON_STATE,
    "collision": "{} and {} both give {}",
    "no collision": "neither a proof nor two points with one result were found",
    "missed": "no point gives {}",
    "no image": "the image has no quasi-affine form, and no point that it misses was found",
    "not injective": "the mapping is not known to be injective, so its image is only bounded",
    "no inverse": "no inverse was found",
    "no inverse as": "the mapping has no inverse, as it is not injective: {}",
    "no inverse without bounds": "no inverse was found, as no bounds on the image were",
    "fault": "{}",
    "unproved": "{}: no proof to the contrary was found, and no input that shows it",
    "block index": "the block index of {} depends on inputs; give its array's --shape",
    "unfollowed semaphore": "what {} holds cannot be followed",
    "other chips": "what {} holds depends on other chips; pass --devices N",
    "unplaced": "which buffer this touches is not known",
    "parallel writes": "steps on a parallel axis may write the same part of {}",
    "handed on": "{} is an operand, so what it holds depends on other calls",
    "possibly": "{}, but perhaps on no real input: {}",
    "perhaps": "{}: {}",
    "cores meet": "whether the signals and waits between cores or chips match was not decided for every input",
    "cores share": "two cores may touch the same part of {} with nothing to order them",
    "parallel trips": "trips of a parallel loop may touch the same part of {}, one of them writing",
    "revisits": "the grid may come back to a block of {} that it has left",
    "no barrier": "the call skips the barrier between chips and has none of its own, so they may not be in the kernel",
    "parties race": "whether signals order all that the cores or chips touch was not decided for every input",
    "never written": "nothing writes {}",
    "no cover": "no proof was found, and no input that leaves out an element of {}",
    "unsure": "{} is reached only by writes that are masked, indexed by data or out of bounds",
    "read first": "{} may be read before it is written, so what is written may rest on garbage",
    "blank block": "a visit to the block of {} does not write it, and the pipeline writes the whole block back",
    "remote writes": "other chips or cores may write {} by remote DMAs",
    "unplaced write": "this may write {}, at a place that is not known",
    "no elements": "LLO has addresses and no elements; ask this of the kernel in the tpu dialect",
    "no static shape": "{} has no static shape that its window agrees with",
    "array shape": "a dump has only the blocks of {}; give its array's --shape",
    "own copies": "each core has its own {}, and which is the output has no model",
    "skipped": "not checked, as there are {:,} sites: use bounds check, or --effort {}",
}
_STOPS: dict[Stop, str] = {
    "timeout": "--timeout ran out",
    "interrupt": "Ctrl-C came",
    "processor": "the limit on processor time was reached, which --effort raises",
    "effort": "the budget that --effort sets ran out",
    "solver clock": "a solver call was stopped by its clock, so another machine may answer otherwise",
}
_PARTIES = {"source": "the DMA's source", "target": "the DMA's target", "DMA": "this DMA", "step": "this step"}
_PARTIES |= {"offsets": "the DMA's list of offsets", "scope": "whatever follows this scope"}
_HARMLESS = {
    "unused": "; the value is not used, so no result changes",
    "same data": "; both write the same data, so no result changes",
}
_RACES = {
    "written in flight": "a DMA in flight writes",
    "read in flight": "a DMA in flight reads",
    "fetched": "the pipeline is fetching",
    "written back": "the pipeline is writing back",
    "parallel write": "another step on a parallel axis writes too",
}


def reason(found: Reason | None) -> str | None:
    if found is None:
        return None
    certain = found.kind in ("fault", "possibly")
    about = [fault(part, certain) if isinstance(part, Fault) else part for part in found.about]
    about = [reason(part) if isinstance(part, Reason) else part for part in about]
    if found.kind == "unlimited":
        about = [", ".join(dict.fromkeys(part.subject for part in found.about if isinstance(part, Advice)))]
    return _REASONS[found.kind].format(*about)


def names_line(found: Reason | None, line: int | None) -> bool:
    """Whether the words for a reason already give this line."""
    return found is not None and found.kind in ("at line", "approximated", "weak invariants") and line in found.about


def fault(found: Fault, certain: bool = True) -> str:
    return (
        _fault(found, certain)
        + ", once a faster chip has called the kernel again" * found.repeats
        + _HARMLESS.get(found.harmless or "", "")
    )


def _fault(found: Fault, certain: bool) -> str:
    party = _PARTIES.get(found.party or "", f"the {found.party}")
    semaphore = f"semaphore {found.name}" if found.position is None else f"semaphore {found.position} of {found.name}"
    core = None if found.core is None else described(found.core)
    semaphore += f" on {core}" if core else ""
    if found.kind == "barrier":
        return f"{core} waits here for ever: {found.amount} of the subcores never come"
    if found.kind == "revisit":
        return f"this step comes back to a block of {found.name} that was written back, and that is not fetched again"
    if found.kind in ("other core", "other DMA"):
        own, other = ("writes", "touches") if found.writes else ("reads", "writes")
        memory = found.name if found.owner is None else f"{found.name} on {described(found.owner)}"
        rival = f"a DMA of {core}" if found.kind == "other DMA" else core
        return f"{party} {own} a part of {memory} that {rival} {other} at the same time"
    if found.kind == "not entered":
        return f"this can reach {core} before that has entered the kernel"
    if found.kind == "blocks":
        short = f"this wait blocks for ever: {semaphore} is {found.amount} short"
        return short if certain else f"this wait on {semaphore} may block"
    if found.kind == "left over":
        end = "the end of its scope" if found.party else "exit"
        left = f"this is never waited for: {semaphore} still holds {found.amount} at {end}"
        return left if certain else f"what is started on {semaphore} may never be waited for"
    if found.kind in _RACES:
        race = f"{party} {'writes' if found.writes else 'reads'} a part of {found.name} that {_RACES[found.kind]}"
        return (
            race
            if certain
            else f"{party} may {'write' if found.writes else 'read'} a part of {found.name} that a DMA is using"
        )
    text = found.name if found.kind == "check" else f"{party} is outside {found.name}"
    text += ", because 32-bit arithmetic wraps around" * found.wraps
    return text if certain else text.replace(" is ", " may be ", 1)


def advice(found: Iterable[Advice]) -> list[str]:
    return assumptions(found)


def wanted_limits(found: Iterable[Advice]) -> list[str]:
    """For the inputs that advice has no number for."""
    subjects = ", ".join(dict.fromkeys(each.subject for each in found if each.assumption is None))
    return [f"a limit of your own on {subjects}: none was found in the kernel"] if subjects else []


def stop(found: Stop, with_answer: bool = True) -> str:
    ending = "; this is what was proved by then" if with_answer else " before anything was proved"
    return _STOPS[found] + ending * (found != "solver clock")
