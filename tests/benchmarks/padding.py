"""Holds the sizes that `memory` gives for the `tpu` dialect against the tiles that the compiler chose in LLO.

    python tests/benchmarks/padding.py FOLDER...

Each folder has `mosaic.mlir`, `llo.mlir`, and `answers.json` with the chip as `tpu`.
"""

import json
import sys
from collections import Counter
from pathlib import Path

import bounds


def one_copy(buffer):
    most = buffer.max_bytes // buffer.copies[1]
    return (buffer.min_bytes // buffer.copies[0] if buffer.copies[0] else None), most


def compare(folder, tally):
    chip = json.loads((folder / "answers.json").read_text()).get("tpu")
    ours, theirs = (bounds.load(folder / name).on(chip).memory().spaces for name in ("mosaic.mlir", "llo.mlir"))
    for name, space in ours.items():
        compiled = theirs[name]
        inside = space.bytes.min <= compiled.bytes.min and compiled.bytes.max <= space.bytes.max
        tally[name, "one number" if space.bytes.min == space.bytes.max else "range", inside] += 1
        if not inside or space.fits in ("refuted", "unknown"):
            print(folder, name, repr(space.bytes), repr(compiled.bytes), space.fits)
        tally["widest"] = max(tally["widest"], (name == "vmem") * space.bytes.max / (space.bytes.min or 1e30))
        for kinds in (("window", "prefetch", "scratch"), ("scoped",)) if name != "semaphore" else ():
            pair = [[buffer for buffer in each.buffers if buffer.kind in kinds] for each in (space, compiled)]
            if len(pair[0]) != len(pair[1]):
                print(folder, name, kinds, "has", *map(len, pair), "buffers")
                continue
            for buffer, chosen in zip(*pair):
                (least, most), size = one_copy(buffer), one_copy(chosen)[1]
                least = least or (0 if "tiles" in buffer.doubts else most)
                tally["buffers", "one number" if least == most else "range", least <= size <= most] += 1
                tally["padded buffers"] += bool(chosen.padding)
                if not least <= size <= most:
                    print(folder, buffer.name, buffer.shape, least, most, size)
    tally["kernels"] += 1


if __name__ == "__main__":
    counts = Counter()
    for path in map(Path, sys.argv[1:]):
        if all((path / name).exists() for name in ("mosaic.mlir", "llo.mlir", "answers.json")):
            compare(path, counts)
    for key in sorted(counts, key=str):
        print(key, counts[key])
