"""A generated program as MLIR text, and as a Python function that drives the oracle."""

from soundness.generator import FAR_ROWS, NEAR_ROWS, SEMAPHORES, TABLES, TESTS

_LLO = {
    "addi": "sadd.s32", "subi": "ssub.s32", "muli": "smul.u32", "divsi": "sdiv.s32", "remsi": "srem.s32",
    "divui": "sdiv.u32", "remui": "srem.u32", "floordivsi": "sfloordiv.s32", "minsi": "smin.s32", "maxsi": "smax.s32",
    "minui": "smin.u32", "maxui": "smax.u32", "shli": "shll", "shrui": "shrl", "shrsi": "shla", "andi": "sand",
    "ori": "sor", "xori": "sxor", "and": "pand", "or": "por",
    **{test: f"s{test[-2:]}.{'u' if test[0] == 'u' else 's'}32" for test in TESTS},
}  # fmt: skip
_DYNAMIC = -(2**63)


def _memref(shape, space, tiling=""):
    return f"memref<{shape}, {tiling and f'#tpu.tiled<{tiling}>, '}#tpu.memory_space<{space}>>"


def _assigned(statements):
    names = set()
    for kind, *rest in statements:
        blocks = {"if": rest[1:], "for": rest[-1:], "while": rest[::2]}.get(kind, ())
        names |= {rest[0]} if kind == "set" else {name for block in blocks for name in _assigned(block)}
    return names


class Translation:
    """`arguments` gives the MLIR name of each buffer. `copies` has the source and target of the copy on each line."""

    def __init__(self, program):
        self.program, self.type, self.llo = program, program.type, program.dialect == "llo"
        self.bits = None if program.type == "index" else int(program.type[1:])
        self.lines, self.python, self.depth, self.count = [], [], 1, 0
        self.copies, self.watched, self.tables = {}, {}, set()
        self.assumptions = []  # on values, which hold each time that those are computed
        self.types = self._types()
        self.arguments = {name: f"arg{at}" for at, name in enumerate(self.types)}
        self.indices = [name for name in self.types if name[0] == "g"]
        self.python.append(f"def step({', '.join(['run', *self.indices])}):")
        for at, window in enumerate(program.windows):
            self._index_map(at, *window)
        self._function("main", self.types, self._attributes())
        self.block(program.body)
        self.lines += ["return", "}"]
        self.text = "\n".join(self.lines) + "\n"
        scope = {}
        exec("\n".join([*self.python, " pass"]), scope)
        self.step = scope["step"]

    def _types(self):
        program, llo = self.program, self.llo
        if program.dialect == "func":
            return {name: f"memref<{size}x{self.type}>" for name, size in TABLES.items()}
        words, tiles = ("(128),[1]", "(8,128),[1,1]") if llo else ("", "")
        far = "hbm" if llo else "any"
        tables = {name: _memref(f"{size}xi32", "smem", words) for name, size in TABLES.items()}
        return {
            **{f"g{axis}": "i32" for axis in range(len(program.grid))},
            "t": tables["t"],
            "u": tables["u"],
            "words": _memref(f"{TABLES['s']}xi32", far, words),
            "far": _memref(f"{2 * FAR_ROWS}x128xf32" if llo else f"{FAR_ROWS}x2x128xf32", far, tiles),
            **{f"window{at}": _memref("8x128xf32", "vmem", tiles) for at in range(len(program.windows))},
            "near": _memref(f"{2 * NEAR_ROWS}x128xf32" if llo else f"{NEAR_ROWS}x2x128xf32", "vmem", tiles),
            "s": tables["s"],
            "semaphores": _memref(f"{SEMAPHORES}x!tpu.dma_semaphore", "semaphore_mem", ",[1]" * llo),
            "fetched": _memref("!tpu.dma_semaphore", "semaphore_mem", ",[]" * llo),
            "plain": _memref("!tpu.semaphore", "semaphore_mem", ",[]" * llo),
        }

    def _attributes(self):
        program = self.program
        if program.dialect == "func":
            return ""
        parts = ["scalar_prefetch = 2 : i64", "scratch_operands = 5 : i64", "tpu.core_type = #tpu.core_type<tc>"]
        if program.grid:
            kinds = [f"#tpu.dimension_semantics<{'parallel' if p else 'arbitrary'}>" for p in program.parallel]
            windows = [
                f"{{transform_indices = @transform_{at}, window_bounds = array<i64: 8, 128>}}"
                for at in range(len(program.windows))
            ]
            parts += [
                f"dimension_semantics = [{', '.join(kinds)}]",
                f"iteration_bounds = array<i64: {', '.join(str(n or _DYNAMIC) for n in program.grid)}>",
                f"window_params = [{', '.join(['{}', '{}', *windows])}]",
            ]
        return f"attributes {{{', '.join(parts)}}}"

    def _function(self, name, parameters, tail):
        typed = [
            f"{self.ref(name)}: " + (f"i32 {{llo.type = {self.types[name]}}}" if self.llo else self.types[name])
            for name in parameters
        ]
        self.names = {name: self.ref(name) for name in self.indices}
        return self.line(f"func.func @{name}({', '.join(typed)}) {tail} {{")

    def _index_map(self, at, output, index, rows):
        line = self._function(f"transform_{at}", [*self.indices, "t", "u"], "-> (i32, i32)")
        (name, code), (zero, _) = self.value(index), self.value(0)
        self.lines += [f"return {name}, {zero} : i32, i32", "}"]
        self.code(f"run.window({line}, {output}, {code}, {rows})")
        self.copies[line] = (f"window{at}",) * 2

    def leaves_open(self, name):
        """Whether the oracle takes this value from the input, where the machine model allows any."""
        return name not in self.watched and any(repr(name) in line for line in self.python)

    def ref(self, name):
        return "%" + self.arguments[name]

    def line(self, text):
        self.lines.append("  " * (self.depth - 1) + text)
        return len(self.lines)

    def code(self, text):
        self.python.append(" " * self.depth + text)

    def fresh(self):
        self.count += 1
        return f"%{self.count}"

    def op(self, text):
        name = self.fresh()
        self.line(f"{name} = {text}")
        return name

    # Expressions give their SSA name and their Python

    def value(self, tree):
        type = self.type
        if isinstance(tree, str):
            return (self.names[tree], tree) if tree in self.names else self.value(0)
        if isinstance(tree, int):
            text = f"llo.constant {{value = {tree} : i32}} : i32" if self.llo else f"arith.constant {tree} : {type}"
            return self.op(text), f"({tree})"
        kind, *rest = tree
        if kind == "steps":
            name = self.op(f"{'llo' if self.llo else 'tpu'}.iteration_bound {rest[0]} : i32")
            return name, f"run.given['grid'][{rest[0]}]"
        if kind == "load":
            table, (index, code) = rest[0], self.value(rest[1])
            self.tables.add(table)
            text = f"llo.sld {self.ref(table)} + {index} : i32" if self.llo else f"memref.load {self._at(table, index)}"
            name = self.op(text)
            return name, f"run.load({table!r}, {code}, {name!r})"
        if kind == "narrow":
            return self._narrow(*rest)
        names, codes = zip(*map(self.value, rest))
        operands = ", ".join(names)
        if kind == "select":
            text = f"llo.sselect {operands} : (i32, i32) -> i32" if self.llo else f"arith.select {operands} : {type}"
            return self.op(text), f"({codes[2]}, {codes[1]})[{codes[0]}]"
        if kind in ("and", "or"):
            name = self.op(f"llo.{_LLO[kind]} {operands}" if self.llo else f"arith.{kind}i {operands} : i1")
            return name, f"({codes[0]} {'&' if kind == 'and' else '|'} {codes[1]})"
        spelling = f"cmpi {kind}," if kind in TESTS else kind
        name = self.op(f"llo.{_LLO[kind]} {operands}" if self.llo else f"arith.{spelling} {operands} : {type}")
        return name, f"run.compute({kind!r}, {codes[0]}, {codes[1]}, {self.bits}, {name!r})"

    def _narrow(self, op, bits, signed, *operands):
        names, codes = zip(*map(self.value, operands))
        cut = [self.op(f"arith.trunci {name} : {self.type} to i{bits}") for name in names]
        result = self.op(f"arith.{op} {', '.join(cut)} : i{bits}")
        code = f"run.compute({op!r}, {codes[0]}, {codes[1]}, {bits}, None)"
        name = self.op(f"arith.ext{'s' if signed else 'u'}i {result} : i{bits} to {self.type}")
        return name, code if signed else f"({code} % {1 << bits})"

    def _index(self, name):
        return name if self.type == "index" else self.op(f"arith.index_cast {name} : {self.type} to index")

    def _at(self, table, index):
        return f"{self.ref(table)}[{self._index(index)}] : {self.types[table]}"

    # Statements

    def block(self, statements):
        for kind, *rest in statements:
            getattr(self, "_" + kind)(*rest)

    def _set(self, variable, tree):
        self.names[variable], code = self.value(tree)
        self.code(f"{variable} = {code}")

    def _watch(self, tree):
        (name, code), (zero, _) = self.value(tree), self.value(0)
        copy = self.op(f"llo.sadd.s32 {name}, {zero}" if self.llo else f"arith.addi {name}, {zero} : {self.type}")
        self.watched[copy] = len(self.lines)
        self.code(f"run.seen[{copy!r}].append({code})")
        return copy

    def _assume(self, tree, most):
        name = self._watch(tree)
        self.assumptions.append(f"{name} <= {most}")
        self.code(f"run.legal &= run.seen[{name!r}][-1] <= {most}")

    def _store(self, table, *trees):
        (index, value), codes = zip(*map(self.value, trees))
        if self.llo:
            address = self.op(f'"llo.saddr.smem"({self.ref(table)}, {index}) : (i32, i32) -> i32')
        self.line(
            f"llo.sst {address}, {value} : i32" if self.llo else f"memref.store {value}, {self._at(table, index)}"
        )
        self.code(f"run.store({table!r}, {', '.join(codes)})")

    def _carried(self, *blocks):
        """The variables that the blocks change, their types, and the text that names the op's results."""
        carried = sorted(_assigned([statement for block in blocks for statement in block]) & set(self.names))
        result = self.fresh()
        after = self.names | {name: f"{result}#{at}" if carried[1:] else result for at, name in enumerate(carried)}
        lead = f"{result}:{len(carried)} = " if carried[1:] else f"{result} = " if carried else ""
        return carried, ", ".join([self.type] * len(carried)), lead, after

    def _passed(self, carried):
        return f" {', '.join(self.names[v] for v in carried)} : {', '.join([self.type] * len(carried))}" * bool(carried)

    def _region(self, statements, carried, first="pass"):
        outer = dict(self.names)
        self.depth += 1
        self.code(first)
        self.block(statements)
        self.line("scf.yield" + self._passed(carried))
        self.depth -= 1
        self.names = outer

    def _rebind(self, carried):
        inits = [self.names[variable] for variable in carried]
        self.names |= {variable: self.fresh() for variable in carried}
        return ", ".join(f"{self.names[variable]} = {init}" for variable, init in zip(carried, inits))

    def _if(self, test, then, otherwise):
        name, code = self.value(test)
        carried, types, lead, after = self._carried(then, otherwise)
        self.line(f"{lead}scf.if {name} {f'-> ({types}) ' * bool(carried)}{{")
        self.code(f"if {code}:")
        self._region(then, carried)
        self.line("} else {")
        self.code("else:")
        self._region(otherwise, carried)
        self.line("}")
        self.names = after

    def _for(self, counter, lower, upper, step, body):
        (lower, upper, step), codes = zip(*map(self.value, (lower, upper, step)))
        carried, types, lead, after = self._carried(body)
        self.names[counter] = self.fresh()
        inits = f" iter_args({self._rebind(carried)}) -> ({types})" * bool(carried)
        typed = f" : {self.type}" * (self.type != "index")
        line = self.line(f"{lead}scf.for {self.names[counter]} = {lower} to {upper} step {step}{inits}{typed} {{")
        self.code(f"turns{line} = range({', '.join(codes)}); assert turns{line}.step > 0")
        self.code(f"for {counter} in turns{line}:")
        self._region(body, carried, f"run.trip({line})")
        self.code(f"run.trips[{line}].append(len(turns{line}))")
        self.line("}")
        self.names = after

    def _while(self, before, test, body):
        carried, types, lead, after = self._carried(before, body)
        outer = dict(self.names)
        line = self.line(f"{lead}scf.while {f'({self._rebind(carried)}) ' * bool(carried)}: ({types}) -> ({types}) {{")
        self.code(f"run.trips[{line}].append(0)")
        self.code("while True:")
        self.depth += 1
        self.block(before)
        name, code = self.value(test)
        self.line(f"scf.condition({name}){self._passed(carried)}")
        self.code(f"if not {code}: break")
        self.depth -= 1
        self.line("} do {")
        self.names = outer | {variable: self.fresh() for variable in carried}
        if carried:
            self.line(f"^bb0({', '.join(f'{self.names[variable]}: {self.type}' for variable in carried)}):")
        self._region(body, carried, f"run.trips[{line}][-1] += 1; run.trip({line})")
        self.line("}")
        self.names = after

    # Memory

    def _scaled(self, pointer, index, unit):
        attribute = f"<{{multiplier_in_bytes = {unit} : i32}}>"
        return self.op(f'"llo.saddr_scaled"({pointer}, {index}) {attribute} : (i32, i32) -> i32')

    def _slice(self, buffer, offsets, shape, dynamic=""):
        type = _memref(shape, self.types[buffer].rpartition("<")[2][:-2])
        name = self.op(f"tpu.memref_slice {self.ref(buffer)}[{offsets}] {dynamic}: {self.types[buffer]} -> {type}")
        return f"{name} : {type}"

    def _rows(self, buffer, first, rows, half):
        part, zero = self.value(half or 0)[0], self.value(0)[0]
        if self.llo:
            return self._scaled(self._scaled(self.ref(buffer), first, 1024), part, 512)
        return self._slice(buffer, f"{first}, {part}, {zero}", f"?x{2 if half is None else 1}x128xf32", f"<{rows}> ")

    def _semaphore(self, index):
        if self.llo:
            return self._scaled(self.ref("semaphores"), index, 4)
        one, type = self._slice("semaphores", index, "1x!tpu.dma_semaphore"), self.types["fetched"]
        return f"{self.op(f'tpu.memref_squeeze {one} -> {type}')} : {type}"

    def _times(self, name, factor):
        return self.op(f"llo.smul.u32 {name}, {self.value(factor)[0]}")

    def _enqueue(self, source, target, semaphore, size=None, steps=()):
        if not self.llo:
            return self.line(f"tpu.enqueue_dma source({source}) target({target}) target_semaphore({semaphore})")
        strides = "array<i32: 1024>" if steps[1:] else "array<i32>"
        operands = [source, size, target, semaphore, *steps]
        return self.line(
            f'"llo.enqueue_dma"({", ".join(operands)}) <{{dst_strides = {strides}, src_strides = {strides}, '
            f"operandSegmentSizes = array<i32: 1, 0, 1, 1, 1, {len(steps)}, 0, 0, 0>}}> "
            f": ({', '.join(['i32'] * len(operands))}) -> ()"
        )

    def _done(self, source, target, semaphore, size):
        llo = f'"llo.dma_done"({size}, {semaphore}) : (i32, i32) -> ()'
        self.line(llo if self.llo else f"tpu.wait_dma2 semaphore({semaphore}) src({source}) dst({target})")

    def _start(self, outward, far, near, rows, half, semaphore):
        (far, near, rows, semaphore), codes = zip(*map(self.value, (far, near, rows, semaphore)))
        ends = [self._rows("far", far, rows, half), self._rows("near", near, rows, half)][:: -1 if outward else 1]
        sizes = ()
        if self.llo:
            sizes = (
                (self._times(rows, 2), [self._times(rows, 1024)])
                if half is None
                else (rows, [rows, self.value(512)[0]])
            )
        line = self._enqueue(*ends, self._semaphore(semaphore), *sizes)
        self.copies[line] = ("near", "far") if outward else ("far", "near")
        self.code(f"run.start({line}, {outward}, {', '.join(codes[:3])}, {half}, {codes[3]})")

    def _wait(self, rows, half, semaphore):
        (rows, semaphore, zero), codes = zip(*map(self.value, (rows, semaphore, 0)))
        ends = [None if self.llo else self._rows(buffer, zero, rows, half) for buffer in ("far", "near")]
        self._done(*ends, self._semaphore(semaphore), self._times(rows, 2) if self.llo and half is None else rows)
        self.code(f"run.wait({codes[0]}, {half}, {codes[1]})")

    def _fetch(self, first):
        self.tables.add("s_in")
        if self.llo:
            first, ends, size = 0, [self.ref(name) for name in ("words", "s", "fetched")], self.value(1)[0]
            line = self._enqueue(*ends, size, [self.value(512)[0]])
        else:
            ends = [self._slice(name, self.value(first)[0], f"{TABLES['s'] - first}xi32") for name in ("words", "s")]
            ends, size = [*ends, f"{self.ref('fetched')} : {self.types['fetched']}"], None
            line = self._enqueue(*ends)
        self._done(*ends, size)
        self.copies[line] = ("words", "s")
        self.code(f"run.fetch({line}, {first})")

    def _touch(self, writes, row):
        (row, code), near, vector = self.value(row), self.ref("near"), "vector<1x1x128xf32>"
        data = self.op(f"arith.constant dense<0.0> : {'vector<8x128xf32>' if self.llo else vector}")
        if self.llo:
            at, mask = self._scaled(near, row, 1024), self.op("llo.constant {value = 1 : ui32} : ui32")
            store = f"llo.vector_store {data} into {at} masked {mask} : vector<8x128xf32> into i32"
            load = f"llo.vector_load {at} masked {mask} : i32 -> vector<8x128xf32>"
        else:
            zero = self.op("arith.constant 0 : index")
            at = f"{near}[{self._index(row)}, {zero}, {zero}]"
            store = f"tpu.vector_store {at}, {data} {{strides = array<i32>}} : {self.types['near']}, {vector}, "
            load = f"vector.load {at} : {self.types['near']}, {vector}"
        self.line(store) if writes else self.op(load)
        self.code(f"run.touch({writes}, {code})")

    def _signal(self, amount):
        (name, code), plain = self.value(["maxsi", amount, 0]), self.ref("plain")
        self.line(
            f"llo.vsync.add {plain}, {name}" if self.llo else f"tpu.sem_signal {plain}, {name} : {self.types['plain']}"
        )
        self.code(f"run.levels['plain'] += {code}")

    def _await(self, amount):
        plain = self.ref("plain")
        if self.llo:
            self.line(f"llo.vsync.add {plain}, {self.value(-amount)[0]}")
            self.line(f'"llo.vwait.ge"({plain}, {self.value(0)[0]}) : (i32, i32) -> ()')
        else:
            self.line(f"tpu.sem_wait {plain}, {self.value(amount)[0]} : {self.types['plain']}")
        self.code(f"run.take('plain', {amount})")
