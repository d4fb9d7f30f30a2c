"""Stories of kernels whose course is known, and of random ones against a simulator that lists every element."""

import json
import pickle
import random
from itertools import product
from math import prod

import pytest
from kernels.reference import COPY, DUMPS, SEMAPHORE, START, VMEM, WAIT, WHOLE, built, faults, load, repeated
from report.samples import RACY

import bounds
from bounds.analysis.safety import recorder

READ = f"%read = vector.load %buffer[%first, %first] : {VMEM}, vector<8x128xf32>\n"
SHAPE = 3, 8, 256
SEMAPHORES = "memref<2x2x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>"


def story(kernel, kind, **inputs):
    return next(finding.story for finding in kernel.run(inputs).findings if finding.kind == kind)


def course(told, *keys):
    return [tuple(event[key] for key in keys) for event in told.events]


def python_line(holder):
    return holder["python"][0]["line"]


def test_a_prefetch_into_the_slot_that_is_read():
    (finding,) = bounds.load(RACY).name(arg3="slots", arg4="done").assume("arg0[0] <= 16").check().findings
    told = finding.story
    assert course(told, "role", "action", "semaphore", "level", "until") == [
        (None, "start", "done[0]", 4096, 1),
        (None, "wait", "done[0]", 0, None),
        ("first", "start", "done[1]", 4096, 4),
        ("second", "access", None, None, None),
        ("late", "wait", "done[1]", 0, None),
    ]
    assert [python_line(event["place"]) for event in told.events] == [24, 29, 33, 35, 29]
    assert [[loop["value"] for loop in event["iteration"]] for event in told.events] == [[], [0], [0], [0], [1]]
    assert (told.shared["text"], told.shared["size"], told.shared["exact"]) == ("slots[0, :, :]", 1024, True)
    missing = {"semaphore": "done[1]", "amount": 4096, "unit": "bytes", "after": 2, "before": 3, "late": 4}
    assert told.missing_wait == missing
    assert "a wait for 4,096 bytes on done[1], between events 3 and 4" in str(finding)
    assert json.loads(json.dumps(finding.to_json()))["story"] == told.to_json()
    assert pickle.loads(pickle.dumps(finding)).story == told


@pytest.mark.parametrize("name", [name for name, dump in DUMPS if dump == "llo" and faults(name)])
def test_addresses_in_tiles_tell_the_same_as_subscripts(name):
    def gist(finding):
        told = finding.story
        if told is None:
            return finding.kind
        marked = [(event["role"], event["action"], event["amount"]) for event in told.events if event["role"]]
        return marked, told.shared, told.missing_wait and told.missing_wait["amount"]

    for finding in load(name, "mosaic").check().findings:
        assert (finding.story is None) == (finding.kind == "in_bounds")
        assert gist(finding) in map(gist, load(name, "llo").run(finding.witness).findings)


def test_a_wait_that_leaves_some_on_the_semaphore_ends_no_dma():
    other = START.replace("%buffer", "%spare")
    told = story(built(f"%spare = memref.alloca() : {VMEM}\n" + START + other + WAIT + READ + WAIT), "race_free")
    assert course(told, "role", "level") == [
        ("first", WHOLE),
        (None, 2 * WHOLE),
        ("partial", WHOLE),
        ("second", None),
        ("late", 0),
    ]
    assert (told.missing_wait["amount"], told.missing_wait["after"]) == (WHOLE, 2)


def test_the_wait_for_a_scoped_semaphore_belongs_in_its_scope():
    scope = f'"tpu.region"() ({{\n%own = tpu.sem_alloc : {SEMAPHORE}\n{START.replace("%sem", "%own")}tpu.yield\n}})'
    told = story(built(scope + " : () -> ()\n" + READ), "race_free")
    assert course(told, "role", "action", "by") == [
        ("first", "start", "DMA"),
        (None, "end", "scope"),
        ("second", "access", "core"),
    ]
    assert [told.missing_wait[key] for key in ("amount", "after", "before", "late")] == [WHOLE, 0, 1, None]


def test_a_wait_before_its_start():
    told = story(built(COPY + WAIT + START), "balanced")
    assert course(told, "role", "action") == [
        (None, "start"),
        (None, "wait"),
        ("blocks", "wait"),
        ("unreached", "start"),
    ]
    assert (told.account["holds"], told.account["needed"]) == (0, WHOLE)


def test_llo_takes_from_a_semaphore_and_then_waits_which_is_one_event():
    kernel = bounds.loads("""func.func @k() attributes {dimension_semantics = [], scalar_prefetch = 0 : i64} {
      %flag = llo.alloca_sflag 1 : i32
      %zero = llo.constant {value = 0 : i32} : i32
      %two = llo.constant {value = 2 : i32} : i32
      %less = llo.constant {value = -3 : i32} : i32
      llo.vsync.add %flag, %two
      llo.vsync.add %flag, %less
      "llo.vwait.ge"(%flag, %zero) : (i32, i32) -> ()
      return
    }""").on("v5e")
    told = story(kernel, "balanced")
    assert course(told, "action", "amount", "level", "blocks") == [("signal", 2, 2, False), ("wait", -3, 2, True)]
    assert [told.account[key] for key in ("unit", "holds", "needed", "paid_out")] == ["counts", 2, 3, []]


def test_a_long_run_keeps_its_first_party_and_its_whole_account():
    told = story(built(repeated("%n") + WAIT), "balanced", t=[5000, 0, 0, 0])
    assert len(told.events) <= 12 and told.events[0]["follows_gap"]
    assert told.events[-2]["iteration"][-1]["value"] == 4999
    for side in ("paid_in", "paid_out"):
        assert [(each["times"], each["amount"]) for each in told.account[side]] == [(5000, 5000 * WHOLE)]

    told = story(built(START + repeated("%n", READ) + WAIT), "race_free", t=[5000, 0, 0, 0])
    assert course(told, "role", "follows_gap") == [("first", False), ("second", False), ("late", True)]


def test_a_second_run_that_is_cut_claims_nothing_of_the_rest(monkeypatch):
    monkeypatch.setattr(recorder, "MOST_MOMENTS", 1000)
    kernel, inputs = built(START + repeated("%n", READ) + WAIT + WAIT), {"t": [2000, 0, 0, 0]}
    race, hang = kernel.run(inputs).findings
    assert race.story.missing_wait["late"] is None and "no later wait" not in str(race)
    assert hang.story is None and "blocks for ever" in str(hang)


def test_steps_on_a_parallel_axis_have_no_wait_between_them():
    (finding,) = load("shared_boundary_bug", "mosaic").check().findings
    first, second = finding.story.events
    assert first["iteration"] != second["iteration"] == finding.to_json()["iteration"]
    assert finding.story.missing_wait is None and "no wait can help" in str(finding)


def random_steps(choose):
    """Each is an action, a box of the buffer, and a semaphore."""
    steps = []
    for _ in range(choose.randint(3, 12)):
        rows, columns = choose.choice([(0, 8), (0, 4), (2, 6), (4, 8)]), choose.choice([(0, 256), (0, 128), (128, 256)])
        box = choose.choice([(0, 1), (1, 2), (2, 3), (1, 3)]), rows, columns
        action = choose.choice(["fill", "drain", "wait", "wait", "read"])
        started = [step for step in steps if step[0] in ("fill", "drain")]
        if action == "wait" and started:
            steps.append(("wait", *choose.choice(started)[1:]))
        else:
            steps.append((action, box, (choose.randrange(2), choose.randrange(2))))
    return steps


def kernel_of(steps):
    """Step n has the Python line n + 1. Each DMA has its own array in HBM."""

    def memref(shape, space):
        return f"memref<{'x'.join(map(str, shape))}xf32, #tpu.memory_space<{space}>>"

    whole, one = memref(SHAPE, "vmem"), SEMAPHORES.replace("2x2x", "1x1x")
    body = [f"%c{n} = arith.constant {n} : i32\n%i{n} = arith.constant {n} : index" for n in (0, 1, 2, 4, 128)]
    operands = []
    for n, (action, box, (row, column)) in enumerate(steps):
        shape = (box // 4,) if isinstance(box, int) else [high - low for low, high in box]
        operands.append(far := f"%x{n} : {memref(shape, 'hbm')}")
        near, semaphore, lows = far, f"%s{n} : {SEMAPHORE}", [] if isinstance(box, int) else [low for low, _ in box]
        body.append(f"%t{n} = tpu.memref_slice %sems[%c{row}, %c{column}] : {SEMAPHORES} -> {one}")
        body.append(f"%s{n} = tpu.memref_squeeze %t{n} : {one} -> {SEMAPHORE}")
        if action in ("fill", "drain"):
            near = f"%b{n} : {memref(shape, 'vmem')}"
            at = ", ".join(f"%c{low}" for low in lows)
            body.append(f"%b{n} = tpu.memref_slice %buffer[{at}] : {whole} -> {memref(shape, 'vmem')}")
        at, vector = ", ".join(f"%i{low}" for low in lows), f"vector<{'x'.join(map(str, shape))}xf32>"
        op = {
            "fill": f"tpu.enqueue_dma source({far}) target({near}) target_semaphore({semaphore})",
            "drain": f"tpu.enqueue_dma source({near}) target({far}) target_semaphore({semaphore})",
            "wait": f"tpu.wait_dma2 semaphore({semaphore}) src({far}) dst({far})",
            "read": f"%v{n} = vector.load %buffer[{at}] : {whole}, {vector}\n",
        }[action]
        body.append(f'{op.strip()} loc("k.py":{n + 1}:0)')
    arguments = ", ".join([*operands, f"%buffer: {whole}", f"%sems: {SEMAPHORES}"])
    attributes = "dimension_semantics = [], scalar_prefetch = 0 : i64, scratch_operands = 2 : i64"
    text = f"func.func @k({arguments}) attributes {{{attributes}}} {{\n" + "\n".join(body) + "\nreturn\n}"
    return bounds.loads(text).name({f"arg{len(steps)}": "buffer", f"arg{len(steps) + 1}": "sems"})


def elements(box):
    return set(product(*(range(*each) for each in box)))


def levels_after(steps):
    """For each step, what all semaphores hold after it. A wait that blocks empties its own."""
    levels, found = {f"sems[{row}, {column}]": 0 for row in (0, 1) for column in (0, 1)}, []
    for action, box, semaphore in steps:
        name, size = f"sems{list(semaphore)}", 4 * prod(high - low for low, high in box)
        levels[name] = max(0, levels[name] + {"wait": -size, "read": 0}.get(action, size))
        found.append(dict(levels))
    return found


def check_race(steps, told):
    levels, missing = levels_after(steps), told.missing_wait
    at = [python_line(event["place"]) - 1 if event["place"] else None for event in told.events]
    first, second = (at[[event["role"] for event in told.events].index(role)] for role in ("first", "second"))
    shared = elements(steps[first][1]) & elements(steps[second][1])
    assert told.shared["exact"] and elements(told.shared["ranges"]) == shared and told.shared["size"] == len(shared)

    semaphore = steps[first][2]
    held = [each[f"sems{list(semaphore)}"] for each in levels]
    landing = next((n for n in range(first, len(steps)) if not held[n]), None)
    assert missing["semaphore"] == f"sems{list(semaphore)}" and (landing is None or landing > second)
    assert landing == (None if missing["late"] is None else at[missing["late"]])
    assert at[missing["before"]] == second
    assert set(held[at[missing["after"]] : second]) == {missing["amount"]}

    mended = kernel_of([*steps[:second], ("wait", missing["amount"], semaphore), *steps[second:]]).run({})
    for finding in mended.findings:
        other = finding.to_json()["other"]
        assert finding.python[0].line != second + 1
        assert not other or (python_line(other), finding.python[0].line) != (first + 1, second + 2)


def check_account(steps, finding):
    account, levels = finding.story.account, levels_after(steps)
    end = len(steps) if account["needed"] is None else finding.python[0].line - 1
    held = [0, *(each[account["semaphore"]] for each in levels[:end])]
    changes = {n + 1: after - before for n, (before, after) in enumerate(zip(held, held[1:])) if after != before}
    listed = {python_line(each): each["amount"] for each in account["paid_in"]}
    assert listed | {python_line(each): -each["amount"] for each in account["paid_out"]} == changes
    assert account["holds"] == held[-1]
    assert account["needed"] in (None, 4 * len(elements(steps[min(end, len(steps) - 1)][1])))


@pytest.mark.parametrize("seed", range(4))
def test_against_a_simulator(seed):
    choose, roles = random.Random(seed), set()
    for _ in range(25):
        steps = random_steps(choose)
        for finding in kernel_of(steps).run({}).findings:
            for event in (event for event in finding.story.events if event["place"]):
                roles.add(event["role"])
                n = python_line(event["place"]) - 1
                if event["part"] and event["part"]["buffer"] == "buffer":
                    assert tuple(map(tuple, event["part"]["ranges"])) == steps[n][1]
                if event["semaphore"] and event["blocks"]:
                    assert event["level"] < -event["amount"]
                elif event["semaphore"]:
                    assert event["level"] == levels_after(steps)[n][event["semaphore"]]
            if finding.kind == "race_free":
                check_race(steps, finding.story)
            else:
                check_account(steps, finding)
    assert roles >= {"first", "second", "late", "blocks", "unawaited", "unreached"}
