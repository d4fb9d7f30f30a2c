"""Proved bounds on what an accelerator kernel does, for every input.

    kernel = bounds.load("llo.mlir").name(arg3="lengths").assume("0 <= lengths[i] <= 512")
    kernel.dma().total.max

Each name is imported on first use, so that importing the package costs nothing.
"""

from __future__ import annotations

TYPE_CHECKING = False  # type checkers read this as true, and `typing` stays unloaded
if TYPE_CHECKING:
    from bounds.api.bound import Bound
    from bounds.api.constraint_set import ConstraintSet
    from bounds.api.domains import Domain, Mapping
    from bounds.api.formula import Formula
    from bounds.api.kernel import Kernel
    from bounds.api.loading import from_jax, load, load_all, loads
    from bounds.api.op_model import OpModel, register_op
    from bounds.api.slices import Slice
    from bounds.api.sweeps import Sweep, sweep
    from bounds.api.testing import assert_max_bytes
    from bounds.api.traffic import Traffic
    from bounds.api.verdicts import Finding, Verdict
    from bounds.errors import InputError

__version__ = "0.1.0"

__all__ = [
    "Bound",
    "Domain",
    "ConstraintSet",
    "Finding",
    "Formula",
    "InputError",
    "Kernel",
    "OpModel",
    "Mapping",
    "Slice",
    "Sweep",
    "Traffic",
    "Verdict",
    "assert_max_bytes",
    "from_jax",
    "load",
    "load_all",
    "loads",
    "register_op",
    "sweep",
]

_HOMES = {
    "errors": "InputError", "api.bound": "Bound", "api.constraint_set": "ConstraintSet",
    "api.domains": "Domain Mapping", "api.formula": "Formula", "api.kernel": "Kernel",
    "api.loading": "from_jax load load_all loads", "api.op_model": "OpModel register_op", "api.slices": "Slice",
    "api.testing": "assert_max_bytes", "api.traffic": "Traffic", "api.verdicts": "Finding Verdict",
    "api.sweeps": "Sweep sweep",
}  # fmt: skip

if not TYPE_CHECKING:  # or a type checker would accept any misspelt name

    def __getattr__(name: str) -> object:
        home = next((module for module, names in _HOMES.items() if name in names.split()), None)
        if home is None:
            raise AttributeError(f"module 'bounds' has no attribute {name!r}")
        found = globals()[name] = getattr(__import__(f"bounds.{home}", fromlist=[name]), name)
        return found

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
