"""How each construct is spelled, as plain text and as LaTeX. `printing` decides which constructs to use."""

from __future__ import annotations

from collections.abc import Sequence

CHOICE, OR, AND, NOT, COMPARISON, BITS, SUM, PRODUCT, POWER, ATOM = range(10)
Text = tuple[str, int]  # with how tightly its outermost operator binds
Loop = tuple[str, Text | None, Text]  # a bound variable, where it starts unless at 0, and where it ends


class Plain:
    """The language of assumptions."""

    brackets, raised = "({})", "{} ** {}"
    spellings: dict[str, str] = {}

    def word(self, word: str) -> str:
        return self.spellings.get(word, word)

    def operand(self, text: Text, level: int) -> str:
        return text[0] if text[1] >= level else self.brackets.format(text[0])

    def infix(self, word: str, operands: Sequence[Text], level: int, operand_level: int | None = None) -> Text:
        if len(operands) == 1:
            return operands[0]
        return f" {self.word(word)} ".join(self.operand(text, operand_level or level + 1) for text in operands), level

    def name(self, name: str) -> str:
        return name

    def call(self, function: str, operands: Sequence[Text]) -> Text:
        return f"{function}({', '.join(text for text, _ in operands)})", ATOM

    def quotient(self, dividend: Text, divisor: Text, of_product: bool) -> Text:
        return self.infix("//", ((dividend[0], ATOM) if of_product else dividend, divisor), PRODUCT)

    def power(self, base: Text, exponent: int) -> Text:
        return base if exponent == 1 else (self.raised.format(self.operand(base, ATOM), exponent), POWER)

    def power_of_two(self, exponent: Text) -> Text:
        return f"1 << {self.operand(exponent, ATOM)}", BITS

    def choice(self, condition: Text, then: Text, otherwise: Text) -> Text:
        return f"{self.operand(then, BITS)} if {self.operand(condition, OR)} else {otherwise[0]}", CHOICE

    def over(self, function: str, body: Text, loops: Sequence[Loop], where: Text | None) -> Text:
        clauses = "".join(
            f" for {name} in range({f'{start[0]}, ' if start else ''}{end[0]})" for name, start, end in loops
        )
        return f"{function}({body[0]}{clauses}{f' if {self.operand(where, OR)}' if where else ''})", ATOM


class Latex(Plain):
    brackets, raised = r"\left({}\right)", "{{{}}}^{{{}}}"
    spellings = {
        "*": r"\cdot",
        "<=": r"\le",
        ">=": r"\ge",
        "==": "=",
        "!=": r"\ne",
        "and": r"\land",
        "or": r"\lor",
        "not": r"\lnot",
        "&": r"\mathbin{\&}",
        "...": r"\ldots",
    }

    def name(self, name: str) -> str:
        if len(name) == 1 and name.isalpha():
            return name
        # Names come from users, so only characters that mean nothing to TeX or HTML pass as they are.
        escaped = (c if c.isalnum() or c in "(),.@-" else "\\" + c if c in "%#_$ " else "?" for c in name)
        return rf"\mathrm{{{''.join(escaped)}}}"

    def call(self, function: str, operands: Sequence[Text]) -> Text:
        if function == "cdiv":
            return rf"\left\lceil \frac{{{operands[0][0]}}}{{{operands[1][0]}}} \right\rceil", ATOM
        if function == "abs":
            return rf"\left|{operands[0][0]}\right|", ATOM
        if function == "mod":
            return self.infix(r"\bmod", operands, BITS, ATOM)
        if function == "isqrt":
            return rf"\left\lfloor \sqrt{{{operands[0][0]}}} \right\rfloor", ATOM
        name = self.name(function) if function == "bit_length" else "\\" + function
        return name + self.brackets.format(", ".join(text for text, _ in operands)), ATOM

    def quotient(self, dividend: Text, divisor: Text, of_product: bool) -> Text:
        return rf"\left\lfloor \frac{{{dividend[0]}}}{{{divisor[0]}}} \right\rfloor", ATOM

    def power_of_two(self, exponent: Text) -> Text:
        return f"2^{{{exponent[0]}}}", ATOM

    def choice(self, condition: Text, then: Text, otherwise: Text) -> Text:
        rows = rf"{then[0]} & \text{{if }} {condition[0]} \\ {otherwise[0]} & \text{{otherwise}}"
        return rf"\begin{{cases}} {rows} \end{{cases}}", CHOICE

    def over(self, function: str, body: Text, loops: Sequence[Loop], where: Text | None) -> Text:
        sign = {"sum": r"\sum", "all": r"\bigwedge", "any": r"\bigvee"}[function]
        ranges = [
            rf"{self.operand(start or ('0', ATOM), SUM)} \le {self.name(name)} < {self.operand(end, SUM)}"
            for name, start, end in loops
        ]
        if where:
            ranges[-1] += rf",\ {where[0]}"
        signs = " ".join(f"{sign}_{{{text}}}" for text in ranges)
        if function == "sum":
            return f"{signs} {self.operand(body, PRODUCT)}", SUM
        return f"{signs} {self.operand(body, COMPARISON)}", CHOICE
