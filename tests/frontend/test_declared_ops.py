import pytest

import bounds.dialects  # noqa: F401  (fills the op table)
from bounds.dialects.tpu import COMPUTING
from bounds.model.registry import lookup

tpu = pytest.importorskip("jaxlib.mosaic.python.tpu")
OPS = {name: op for op in vars(tpu).values() if isinstance(name := getattr(op, "OPERATION_NAME", None), str)}


def test_every_op_of_the_installed_jaxlib_is_declared():
    assert len(OPS) > 80
    assert [name for name in sorted(OPS) if lookup(name) is None and name not in COMPUTING] == []


def test_no_op_that_only_computes_takes_memory():
    of_memory = {"base", "mem_ref", "semaphore", "target", "source_semaphore"}
    assert [name for name in sorted(COMPUTING & OPS.keys()) if of_memory & vars(OPS[name]).keys()] == []
