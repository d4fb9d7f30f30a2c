"""Kernels over a batch of sequences, as MLIR text and as Python twins that count the rows they copy."""

import bounds

ROW = 512  # bytes
_HBM, _VMEM = "memref<100000x128xf32, #tpu.memory_space<any>>", "memref<100000x128xf32, #tpu.memory_space<vmem>>"
_SEMAPHORE = "memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>"


class Writer:
    """Each method writes an op, and gives the name of its result."""

    def __init__(self, **tables):
        self.types = {name: f"memref<{size}xi32, #tpu.memory_space<smem>>" for name, size in tables.items()}
        self.lines = []

    def op(self, text, results=1):
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name}{f':{results}' * (results > 1)} = {text}")
        return name

    def value(self, operand):
        return self.op(f"arith.constant {operand} : i32") if isinstance(operand, int) else operand

    def __getattr__(self, name):
        return lambda a, b: self.op(f"arith.{name} {self.value(a)}, {self.value(b)} : i32")

    def test(self, predicate, a, b):
        return self.op(f"arith.cmpi {predicate}, {self.value(a)}, {self.value(b)} : i32")

    def select(self, test, a, b):
        return self.op(f"arith.select {test}, {self.value(a)}, {self.value(b)} : i32")

    def cdiv(self, a, b):
        return self.floordivsi(self.addi(a, b - 1), b)

    def _place(self, table, at):
        return f"%{table}[{self.op(f'arith.index_cast {self.value(at)} : i32 to index')}] : {self.types[table]}"

    def load(self, table, at):
        return self.op(f"memref.load {self._place(table, at)}")

    def store(self, table, at, value):
        text = f"memref.store {self.value(value)}, {self._place(table, at)}"
        self.lines.append(text)

    def copy(self, rows):
        zero, rows, ends = self.value(0), self.value(rows), []
        for name, whole in (("%x", _HBM), ("%y", _VMEM)):
            part = whole.replace("100000", "?")
            ends.append(f"{self.op(f'tpu.memref_slice {name}[{zero}, {zero}] <{rows}> : {whole} -> {part}')} : {part}")
        self.lines.append(f"tpu.enqueue_dma source({ends[0]}) target({ends[1]}) target_semaphore(%s : {_SEMAPHORE})")

    def when(self, test, body):
        self.lines.append(f"scf.if {test} {{")
        body()
        self.lines.append("}")

    def loop(self, count, body, *initial):
        """`body` takes the counter and what is carried, and gives the next values of that."""
        zero, count, one, *initial = map(self.value, (0, count, 1, *initial))
        counter, *carried = (f"%i{len(self.lines)}_{at}" for at in range(len(initial) + 1))
        header, types = f"scf.for {counter} = {zero} to {count} step {one}", ", ".join(["i32"] * len(initial))
        if not initial:
            self.lines.append(f"{header} : i32 {{")
            body(counter)
            self.lines.append("}")
            return None
        pairs = ", ".join(map("{} = {}".format, carried, initial))
        name = self.op(f"{header} iter_args({pairs}) -> ({types}) : i32 {{", len(initial))
        self.lines += [f"scf.yield {', '.join(map(self.value, body(counter, *carried)))} : {types}", "}"]
        return [f"{name}#{at}" for at in range(len(initial))] if initial[1:] else [name]

    def kernel(self, *facts, scratch=0):
        """The last tables are `scratch`."""
        tables = [f"%{name}: {type}" for name, type in self.types.items()]
        given = len(tables) - scratch
        arguments = ", ".join([*tables[:given], f"%x: {_HBM}", f"%y: {_VMEM}", f"%s: {_SEMAPHORE}", *tables[given:]])
        attributes = f"scalar_prefetch = {given} : i64, scratch_operands = {2 + scratch} : i64"
        text = "\n".join([f"func.func @k({arguments}) attributes {{{attributes}}} {{", *self.lines, "return", "}"])
        return bounds.loads(text).assume(*facts)


def cdiv(a, b):
    return -(-a // b)


def windowed_attention(sequences, block, window, alignment):
    """Each block of queries reads the blocks of keys in its window, and prefetches the next block of queries."""
    w = Writer(n=1, cu=sequences + 1, kv=sequences)
    live = w.load("n", 0)

    def fetch(sequence, at):
        start, end = w.load("cu", sequence), w.load("cu", w.addi(sequence, 1))
        rows = w.minsi(w.subi(w.subi(end, start), w.muli(at, block)), block)
        w.copy(w.addi(rows, w.remsi(start, alignment)))

    def sequence(s):
        queries, keys = w.subi(w.load("cu", w.addi(s, 1)), w.load("cu", s)), w.load("kv", s)
        blocks = w.cdiv(queries, block)

        def query_block(j):
            is_last = w.test("eq", w.addi(j, 1), blocks)
            following = w.select(is_last, w.addi(s, 1), s)
            w.when(w.test("slt", following, live), lambda: fetch(following, w.select(is_last, 0, w.addi(j, 1))))
            end = w.minsi(w.addi(w.subi(keys, queries), w.muli(w.addi(j, 1), block)), keys)
            first = w.floordivsi(w.maxsi(w.subi(end, window), 0), block)
            w.loop(w.subi(w.cdiv(end, block), first), lambda _: w.copy(block))

        w.loop(blocks, query_block)

    w.when(w.test("sgt", live, 0), lambda: fetch(0, 0))
    w.loop(live, sequence)

    def rows(start, queries, keys):
        ends = [min(keys - queries + (j + 1) * block, keys) for j in range(cdiv(queries, block))]
        read = sum(block * (cdiv(end, block) - max(end - window, 0) // block) for end in ends)
        return queries + start % alignment * len(ends) + read

    return w, rows


def grouped_tiles(groups, tile, alignment, most_tiles, columns):
    """One loop writes each tile's group and offsets, and a flat pipeline over columns and tiles follows them."""
    w = Writer(sizes=groups, owner=most_tiles, offset=most_tiles + 1)
    w.store("offset", 0, 0)

    def group(g, count, start):
        size = w.load("sizes", g)
        tiles = w.select(w.test("sgt", size, 0), w.cdiv(w.addi(size, w.remsi(start, alignment)), tile), 0)
        end = w.addi(start, size)

        def write(t, at):
            onward = w.addi(at, w.minsi(w.subi(tile, w.remsi(at, alignment)), w.subi(end, at)))
            w.store("owner", w.addi(count, t), g)
            w.store("offset", w.addi(count, t), at)
            w.store("offset", w.addi(w.addi(count, t), 1), onward)
            return [onward]

        w.loop(tiles, write, start)
        return w.addi(count, tiles), end

    count, _ = w.loop(groups, group, 0, 0)

    def step(_, column, t):
        first, last = w.floordivsi(w.load("offset", t), alignment), w.cdiv(w.load("offset", w.addi(t, 1)), alignment)
        w.copy(w.muli(w.subi(last, first), alignment))
        is_new = w.test("ne", w.load("owner", t), w.load("owner", w.maxsi(w.subi(t, 1), 0)))
        w.when(is_new, lambda: w.copy(tile))
        wraps = w.test("eq", w.addi(t, 1), count)
        return w.select(wraps, w.addi(column, 1), column), w.select(wraps, 0, w.addi(t, 1))

    w.loop(w.muli(count, columns), step, 0, 0)

    def rows(sizes):
        starts = [sum(sizes[:at]) for at in range(groups)]
        spans = [cdiv(at + size, alignment) - at // alignment for at, size in zip(starts, sizes) if size]
        return columns * (alignment * sum(spans) + tile * max(len(spans) - 1, 0))

    return w, rows
