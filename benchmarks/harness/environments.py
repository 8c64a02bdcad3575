"""Python environments for outside programs, whose dependencies clash with ours."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path


def environment(folder: Path, packages: Sequence[str]) -> Path:
    """Installs the packages there unless that is done, and gives the interpreter."""
    python, stamp = folder / "bin/python", folder / "installed"
    if not (stamp.exists() and stamp.read_text().split() == list(packages)):
        print(f"installing {packages[0]} in {folder}", file=sys.stderr)
        uv = [sys.executable, "-m", "uv", "--quiet"]  # pip cannot resolve MLServer's dependencies
        subprocess.run([*uv, "venv", "--clear", "--python", sys.executable, folder], check=True)
        subprocess.run([*uv, "pip", "install", "--python", python, *packages], check=True)
        stamp.write_text("\n".join(packages))
    return python
