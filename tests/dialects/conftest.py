import pytest
from dialects import running


@pytest.fixture(params=["as written", "generic"])
def load(request):
    """Loads a function as the test writes it, and again as `mlir-opt` verifies it and prints it in generic form."""
    if request.param == "as written":
        return running.load
    return lambda text: running.load(running.mlir_opt(text, "-allow-unregistered-dialect", "-mlir-print-op-generic"))
