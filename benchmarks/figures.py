"""`python -m benchmarks.figures TITLE BENCHMARK ARGUMENT...`: run a benchmark, and put its tables in the manual."""

import platform
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from arrayx._config.settings import current

PAGE = Path(__file__).parents[1] / "docs" / "reference" / "figures.md"


def machine() -> str:
    details = Path("/proc/cpuinfo").read_text()
    processor = re.findall(r"model name\s*: (.*)", details)[0] + " without AVX-512" * ("avx512f" not in details)
    return f"{processor}, {current().threads} cores; Python {platform.python_version()}, NumPy {version('numpy')}."


def with_section(page: str, title: str, body: str) -> str:
    """In place of the one with that title, or else at the end."""
    head, *sections = re.split(r"(?m)^## ", page)
    bodies = dict([section.split("\n", 1) for section in sections]) | {title: f"\n{body.strip()}\n\n"}
    return (head + "".join([f"## {name}\n{text.rstrip()}\n\n" for name, text in bodies.items()])).rstrip() + "\n"


def main() -> None:
    if len(sys.argv) < 3:
        raise SystemExit(__doc__)
    title, name, *args = sys.argv[1:]
    tables = subprocess.check_output([sys.executable, "-m", f"benchmarks.{name}", *args], text=True)
    command = " ".join([f"python -m benchmarks.{name}", *["FOLDER" if Path(arg).is_dir() else arg for arg in args]])
    body = f"{machine()}\n\n```sh\n{command}\n```\n\n{tables}"
    PAGE.write_text(with_section(PAGE.read_text("utf-8"), title, body), "utf-8")


if __name__ == "__main__":
    main()
