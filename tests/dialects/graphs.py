"""Random functions whose blocks branch to each other, with calls and memory. Each ends: going back uses up fuel."""

import random

INPUTS = range(6)
HELPER = """
func.func @helper(%x: i32, %m: memref<2xi32>) -> i32 {
  %zero = arith.constant 0 : index
  %three = arith.constant 3 : i32
  %old = memref.load %m[%zero] : memref<2xi32>
  %large = arith.cmpi sgt, %x, %three : i32
  cf.cond_br %large, ^early, ^store
^early:
  return %old : i32
^store:
  memref.store %x, %m[%zero] : memref<2xi32>
  return %three : i32
}
"""


def reached(edges, without=None):
    seen, waiting = set(), [0]
    while waiting:
        if (block := waiting.pop()) not in seen and block != without:
            seen.add(block)
            waiting += edges[block]
    return seen


def is_reducible(edges):
    """By the definition: without the edges to dominators, no cycle is left."""
    left = {block: {to for to in edges[block] if block in reached(edges, to)} for block in reached(edges)}
    while ends := [block for block, targets in left.items() if targets.isdisjoint(left)]:
        del left[ends[0]]
    return not left


def random_function(name, seed):
    """Its text, and its edges. It returns the sum of what its blocks compute."""
    pick = random.Random(seed)
    count = pick.randint(3, 7)
    edges = [[1]]
    for block in range(1, count):
        ahead = [pick.randint(block + 1, count) for _ in range(2)]
        back = pick.randint(1, block)
        edges.append(
            pick.choice([[block + 1], [block + 1, ahead[0]], [back, ahead[0]], [back, block + 1], [block + 1, *ahead]])
        )
    edges.append([])
    if pick.random() < 0.3:
        edges[pick.randint(2, count)] = []
    lines = [f"func.func @{name}(%a: i32) -> i32 {{", *[f"%c{n} = arith.constant {n} : i32" for n in range(5)]]
    lines += ["%i = arith.constant 0 : index", "%m = memref.alloca() : memref<2xi32>"]
    lines += ["memref.store %a, %m[%i] : memref<2xi32>", "cf.br ^b1(%c0, %c4 : i32, i32)"]
    for block in range(1, count + 1):
        above = [each for each in range(1, block) if block in reached(edges) - reached(edges, each)]
        known = ["%a", "%c1", f"%x{block}", *[f"%{kind}{each}" for each in above for kind in "xvw"]]
        lines += [f"^b{block}(%x{block}: i32, %fuel{block}: i32):", *_statements(pick, block, known)]
        lines += _terminator(pick, block, edges[block])
    return "\n".join([*lines, "}\n"]), edges


def _statements(pick, n, known):
    a, b = pick.choice(known), pick.choice(known)
    own = f"%own{n} = memref.alloca() : memref<2xi32>\nmemref.store {a}, %own{n}[%i] : memref<2xi32>\n"
    value = pick.choice(
        [
            f"%v{n} = arith.addi {a}, {b} : i32",
            f"%v{n} = arith.subi {a}, %c2 : i32",
            f"%v{n} = memref.load %m[%i] : memref<2xi32>\nmemref.store {a}, %m[%i] : memref<2xi32>",
            f"{own}%v{n} = memref.load %own{n}[%i] : memref<2xi32>",
            f"%v{n} = func.call @helper({a}, %m) : (i32, memref<2xi32>) -> i32",
        ]
    )
    return [value, f"%w{n} = arith.addi %x{n}, %v{n} : i32", f"%less{n} = arith.subi %fuel{n}, %c1 : i32"]


def _terminator(pick, n, targets):
    to = [f"^b{target}(%w{n}, %{'less' if target <= n else 'fuel'}{n} : i32, i32)" for target in targets]
    if len(to) < 2:
        return [f"cf.br {to[0]}" if to else f"return %w{n} : i32"]
    if len(to) == 3:
        return [f"cf.switch %v{n} : i32, [default: {to[0]}, 1: {to[1]}, 3: {to[2]}]"]
    test = f"sgt, %fuel{n}, %c{pick.randint(0, 2)}" if targets[0] <= n else f"slt, %v{n}, %c{pick.randint(1, 4)}"
    return [f"%t{n} = arith.cmpi {test} : i32", f"cf.cond_br %t{n}, {to[0]}, {to[1]}"]


def driver(names):
    calls = (
        f"%a{at}_{a} = arith.constant {a} : i32\n%r{at}_{a} = func.call @{name}(%a{at}_{a}) : (i32) -> i32\n"
        f"vector.print %r{at}_{a} : i32\n"
        for at, name in enumerate(names)
        for a in INPUTS
    )
    return f"func.func @main() {{\n{''.join(calls)}return\n}}\n"


def caller(name):
    """A function with one result to ask about, whichever `return` gives it."""
    return f"func.func @of_{name}(%a: i32) {{\n%r = func.call @{name}(%a) : (i32) -> i32\nreturn\n}}\n"
