"""The ops with which MLIR's own tests ask questions and keep values alive."""

from __future__ import annotations

from bounds.model.registry import declare

declare("test.reify_bound test.compare", "operands*", "a question for `bounds queries`, with no effect")(
    lambda op: None
)
declare("test.some_use", "operands*", "no effect; its results are any values")
