"""The table of commands. To add one, add a row here and a function of its name in `questions`."""

from __future__ import annotations

from typing import Any

Option = tuple[tuple[str, ...], dict[str, Any]]  # what `add_argument` takes


def option(*flags: str, **settings: Any) -> Option:
    return flags, settings


class Command:
    """`operands` follow the files."""

    def __init__(self, summary: str, *options: Option, operands: tuple[str, ...] = (), files: str = "FILE...") -> None:
        self.summary, self.options, self.operands = summary, options, operands
        self.files = files  # with an ellipsis, the command is answered for each file in turn


_EXPLAIN = option("--explain", action="store_true", help="show the slice, loop summaries and methods behind it")
_AT = option("--at", metavar="LINE", type=int, help="ask about the executions that reach this line")

COMMANDS = {
    "dma": Command(
        "the most bytes that a kernel moves, for any input",
        option("--max-bytes", metavar="N", help="fail unless the total is proved to be at most N, such as 4MiB"),
        option("--all", action="store_true", help="list every site and buffer, not only the heaviest"),
        option("--reuse", action="store_true", help="count the different bytes that each site touches"),
        _EXPLAIN,
    ),
    "flops": Command("the most matrix FLOPs that a kernel does, for any input", _EXPLAIN),
    "trips": Command("how often each loop runs", _EXPLAIN),
    "memory": Command(
        "the VMEM, SMEM and semaphores that the buffers take, and whether they fit",
        option("--all", action="store_true", help="list every buffer, not only the largest"),
    ),
    "check": Command("whether every input is in bounds, free of races and balanced", _EXPLAIN),
    "contract": Command(
        "what a caller must guarantee for the kernel to stay in bounds",
        option("-o", dest="page", metavar="F", help="write the conditions as an assumption file"),
        files="FILE",
    ),
    "covers": Command("whether every element of an output is written", _EXPLAIN, operands=("ARG",)),
    "overlap": Command(
        "whether two slices share an element: views, DMA ends such as 40:source, or pages@kernel.py:42",
        option("--across", action="store_true", help="compare different iterations and grid steps, not the same one"),
        option("--loop", metavar="NAME", help="compare different trips of this loop alone, such as %%i or grid[0]"),
        _EXPLAIN,
        operands=("A", "B"),
    ),
    "run": Command(
        "what one input does",
        option("--input", metavar="F.json", help="the input, or a result whose witness to replay (default: all zero)"),
    ),
    "value": Command(
        "the range of an expression",
        _AT,
        _EXPLAIN,
        option("--in", dest="in_terms_of", metavar="NAME,...", help="give bounds in terms of these names"),
        operands=("EXPR",),
    ),
    "prove": Command("whether a condition always holds", _AT, _EXPLAIN, operands=("CONDITION",)),
    "queries": Command("answer MLIR's test.reify_bound and test.compare ops", _EXPLAIN),
    "diff": Command(
        "what a change did to the worst case",
        option("--max-growth", metavar="PERCENT", help="fail unless it is proved to grow by at most this, such as 5"),
        files="OLD NEW",
    ),
    "report": Command(
        "traffic, loops and safety as one HTML page",
        option("-o", dest="destination", metavar="F.html", help="the file to write"),
        files="FILE",
    ),
    "save": Command(
        "a kernel with its names, facts and assumptions, as one file that every command reads",
        option("-o", dest="destination", metavar="F.json", help="the file to write"),
        files="FILE",
    ),
}

COMMON = (
    option("--assume", action="append", default=[], metavar="EXPR", help='a fact, such as "0 <= arg3[i] <= 512"'),
    option("--assume-file", action="append", default=[], metavar="F", help="a file with one fact on each line"),
    option("--arg", action="append", default=[], metavar="NAME=N", help="fix an input, or replace any SSA value"),
    option("--default-sld-value", metavar="N", help="the value of every SMEM cell that is not fixed"),
    option("--name", action="append", default=[], metavar="ARG=NAME", help="name an argument, as in arg3=lengths"),
    option("--func", metavar="NAME", help="which kernel or function; NAME#2 is the second of that name"),
    option("--tpu", metavar="CHIP", help="the chip, such as v4, v5e, v5p, v6e or tpu7x"),
    option("--cores", type=int, metavar="N", help="how many cores share the grid"),
    option("--devices", metavar="N", type=int, help="how many chips run the kernel together"),
    option(
        "--per-device", metavar="ARG", action="append", default=[], help="an argument that may differ between chips"
    ),
    option("--single-call", action="store_true", help="no chip calls the kernel again while another is still in it"),
    option("--shape", action="append", default=[], metavar="ARG=AxB", help="the full array behind a BlockSpec window"),
    option("--output", action="append", default=[], metavar="ARG", help="an argument that is an output"),
    option("--json", action="store_true", help="print one JSON object"),
    option("--timeout", type=float, metavar="SECONDS", help="stop by then, with the best answer so far"),
    option("--effort", type=float, default=1.0, metavar="X", help="scale the solvers' budget of work (default: 1)"),
    option("--jobs", type=int, default=1, metavar="N", help="work on N files at a time"),
)
