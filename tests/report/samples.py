"""Kernels for the tests of pages, displays and plots."""

from html.parser import HTMLParser
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"
PAGED = EXAMPLES / "paged_copy.mosaic.mlir"
RACY = EXAMPLES / "double_buffer_racy.mosaic.mlir"
FIXED = EXAMPLES / "double_buffer_fixed.mosaic.mlir"
LENGTHS = "--name", "arg1=lengths", "--assume", "0 <= lengths[i] <= 512"
HOSTILE = "<img src=x onerror=alert(1)><script>alert(2)<\\2Fscript>'&amp;$\\5Cfrac$"  # as an MLIR string


def hostile_dump():
    """The racy kernel, with markup in its name, its Python file's name and a comment."""
    text = (
        RACY.read_text()
        .replace("@double_buffer_racy", f'@"{HOSTILE}"')
        .replace("double_buffer.py", HOSTILE.replace("\\2F", ""))
    )
    comment = "    // </pre></script></title><script>alert(3)</script><!-- \x1b[2J \u202e\n"
    return text.replace("    return", f"{comment}    return", 1)


def copies(rows):
    """A kernel with one DMA for each entry, of that many rows of 512 bytes. The first is on line 3."""

    def memref(count, space):
        return f"memref<{count}x128xf32, #tpu.memory_space<{space}>>"

    semaphore = "memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>"
    sources = "".join(f"%s{n}: {memref(n, 'any')}, " for n in dict.fromkeys(rows))
    scratch = [*(f"%t{n}: {memref(n, 'vmem')}" for n in dict.fromkeys(rows)), f"%sem: {semaphore}"]
    body = "".join(
        f"    tpu.enqueue_dma source(%s{n} : {memref(n, 'any')}) target(%t{n} : {memref(n, 'vmem')})"
        f" target_semaphore(%sem : {semaphore})\n"
        for n in rows
    )
    attributes = f"dimension_semantics = [], scalar_prefetch = 0 : i64, scratch_operands = {len(scratch)} : i64"
    heading = f"func.func @copies({sources}{', '.join(scratch)}) attributes {{{attributes}}}"
    return f"module {{\n  {heading} {{\n{body}    return\n  }}\n}}\n"


class Parsed(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.elements, self.texts = [], []
        self.feed(page)
        self.text = "".join(self.texts)

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data)

    def values(self, attribute):
        return [attributes[attribute] for _, attributes in self.elements if attribute in attributes]

    def count(self, tag):
        return sum(name == tag for name, _ in self.elements)
