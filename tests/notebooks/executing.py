"""Runs notebooks. As a script, it rewrites those in notebooks/ with fresh outputs."""

import os
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))


def executed(path):
    """Runs one in an empty folder, with this Python and no user's settings. The kernel opens no port."""
    import nbformat
    from jupyter_client import AsyncKernelManager
    from jupyter_client.kernelspec import KernelSpecManager
    from nbclient import NotebookClient

    notebook = nbformat.read(path, as_version=4)
    with tempfile.TemporaryDirectory() as folder:
        manager = AsyncKernelManager(
            kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),  # which leaves the kernel of this environment
            transport="ipc",
            ip=os.path.join(folder, "kernel"),
            connection_file=os.path.join(folder, "kernel.json"),
        )
        settings = {"IPYTHONDIR": folder, "PYTHONPATH": str(ROOT), "JAX_PLATFORMS": "cpu", "TPU_SKIP_MDS_QUERY": "1"}
        environment = {name: value for name, value in os.environ.items() if name != "MPLBACKEND"} | settings
        client = NotebookClient(
            notebook, km=manager, timeout=600, startup_timeout=300, record_timing=False, coalesce_streams=True
        )
        client.execute(cwd=folder, env=environment, cleanup_kc=True)
    notebook.metadata.language_info = {"name": "python"}
    return notebook


if __name__ == "__main__":
    import nbformat

    for path in [*map(Path, sys.argv[1:])] or NOTEBOOKS:
        nbformat.write(executed(path), path)
