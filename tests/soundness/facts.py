"""Checks the solver by itself: the maximum of a random term under random assumptions, against enumeration."""

from soundness.answers import check_formula
from soundness.case import LANGUAGE

from bounds import expr as e
from bounds.expr.parsing import parse
from bounds.solve.budget import Budget
from bounds.solve.smt.prover import Prover, Theory
from bounds.solve.smt.simplify import Simplifier
from bounds.solve.summation import summed


def _text(chance, depth, names=()):
    """An expression that means the same in Python and in the assumption language."""

    def part():
        return _text(chance, depth - 1, names)

    if depth <= 0:
        return chance.choice([*names, *names, "t[0]", "t[1]", "t[2]", "u[0]", "u[1]", "1", "2", "3", "(-2)"])
    forms = [
        "({} + {})", "({} - {})", "({} - 2 * {})", "({} * {})", "min({}, {})", "max({}, {})", "({} // 2)",
        "cdiv({}, 3)", "mod({}, 3)", "({} // (abs({}) + 1))", "mod({}, -1 - abs({}))", "({} if {} <= {} else 0)",
        "({} == {})", "t[max(0, min({}, 2))]", "t[mod({}, 3)]", "min(max({} - 2 * {}, 0), 2)", "sum", "sum", "all",
    ]  # fmt: skip
    form = chance.choice(forms)
    if form in ("sum", "all") and "q" not in names:
        name = "q" if "p" in names else "p"
        body = chance.choice([f"t[{name}]", f"cdiv(t[{name}], 2)", _text(chance, depth - 1, (*names, name))])
        return f"{form}({body}{' >= 1' * (form == 'all')} for {name} in range(min({part()}, 3)))"
    return form.format(*[part() for _ in range(form.count("{}"))]) if "{}" in form else part()


def _term(case, text, **variables):
    inputs = case.subject.inputs
    return parse(text, lambda name: variables[name] if name in variables else inputs.tables[case.keys[name]].term)


def _measure(text):
    code = compile(text, "<term>", "eval")
    return lambda run: [eval(code, {**LANGUAGE, **run.given})]


def check_maximum(case, work):
    chance, facts = case.chance, case.subject.inputs.facts
    for _ in range(2):
        text = f"{_text(chance, chance.choice([1, 2]))} - {_text(chance, chance.choice([1, 2]))}"
        term, measure = _term(case, text), _measure(text)
        theory = Theory(facts, pairwise=chance.random() < 0.5, widest=chance.choice([0, 64, 4096]))
        found = Prover(theory, Budget(work)).maximum(term)
        for run in case.runs:
            assert measure(run)[0] <= found, f"maximum: {found} for {text}, but {measure(run)} on {run.given}"
    check_formula(case, f"simplified: {text}", Simplifier(Prover(theory, Budget(work)))(term), measure)
    return []


def check_summation(case, work):
    for _ in range(3):
        count = case.chance.choice(["5", "1", "max(min(t[0], 9), 0)", "max(min(2 * t[1] - u[0], 7), 0)"])
        body, trips = _text(case.chance, case.chance.choice([1, 2, 2, 3]), ("n", "n")), _term(case, count)
        counter = e.var("n", 0, max(trips.hi - 1, 0))
        closed = summed(counter, trips, _term(case, body, n=counter))
        text = f"sum({body} for n in range({count}))"
        check_formula(case, f"summed: {text}", closed, _measure(text))
    return []
