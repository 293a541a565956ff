"""`python -m conformance SUITE --device D`: run an outside suite in parallel and count its results by chapter."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree

SCIPY_PACKAGES = [
    "stats",
    "special",
    "fft",
    "signal",
    "cluster",
    "integrate",
    "differentiate",
    "optimize",
    "spatial.transform",
]
NUMPY_FILES = {
    "_core": ["einsum", "function_base", "indexing", "numeric", "shape_base", "umath"],
    "lib": ["arraypad", "arraysetops", "function_base", "index_tricks", "nanfunctions", "shape_base", "twodim_base"],
    "linalg": ["linalg"],
    "fft": ["pocketfft"],
}
PACKAGES = {"sklearn": "sklearn", "scipy": "scipy", "array-api-extra": "array_api_extra"}
OUTCOMES = ("passed", "failed", "skipped")


def parse() -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(
        prog="python -m conformance", description=__doc__, epilog="Other options go to pytest.", allow_abbrev=False
    )
    parser.add_argument("suite", choices=["array-api", "numpy", *PACKAGES])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--fuse", choices=["auto", "always", "never"], default="auto")
    parser.add_argument("--module", default="arrayx", help="array-api: a peer, such as array_api_compat.numpy")
    parser.add_argument("--examples", type=int, default=100, help="array-api: Hypothesis examples for each test")
    parser.add_argument("--only", nargs="+", help="test files of array-api or numpy, or subpackages of a consumer")
    parser.add_argument("--workers", default="auto", help="processes")
    return parser.parse_known_args()


def official_suite(args: argparse.Namespace) -> list[str]:
    checkout = Path(os.environ.get("ARRAY_API_TESTS_DIR") or "-").expanduser().resolve()
    if not (checkout / "array-api" / "src").is_dir():
        raise SystemExit(
            "ARRAY_API_TESTS_DIR must name a checkout of https://github.com/data-apis/array-api-tests "
            "(commit 55fcc60), with its array-api submodule."
        )
    targets = [str(checkout / "array_api_tests" / name) for name in args.only or [""]]
    # A first call may compile, which a deadline for each example would count as a failure.
    return [*targets, f"--rootdir={checkout}", f"--max-examples={args.examples}", "--disable-deadline"]


def numpy_suite(args: argparse.Namespace) -> list[str]:
    folder = Path(find_spec("numpy").origin).parent
    files = args.only or [f"{part}/tests/test_{name}.py" for part, names in NUMPY_FILES.items() for name in names]
    options = [
        f"--rootdir={folder.parent}",
        "--import-mode=importlib",
        "-p",
        "conformance.numpy_plugin",
        "-m",
        "not slow",
    ]
    return [*[str(folder / file) for file in files], *options]


def consumer_suite(args: argparse.Namespace) -> list[str]:
    package = PACKAGES[args.suite]
    if find_spec(package) is None:
        raise SystemExit(f"{package} is not installed; run `pip install --group conformance` in the checkout")
    parts = args.only or {"scipy": SCIPY_PACKAGES, "array_api_extra": ["tests.main"]}.get(package, [])
    return ["--pyargs", *([f"{package}.{part}" for part in parts] or [package]), "-p", "conformance.plugin"]


def tally(report: Path, depth: int) -> dict[str, Counter[str]]:
    """Outcomes by chapter: the part at `depth` of each test's dotted path."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for case in ElementTree.parse(report).iter("testcase"):
        path = (case.get("classname") or case.get("name") or "").split(".")
        tags = {child.tag for child in case}
        outcome = "failed" if tags & {"failure", "error"} else "skipped" if "skipped" in tags else "passed"
        counts[path[min(depth, len(path) - 1)].removeprefix("test_")][outcome] += 1
    return counts


def main() -> int:
    args, extra = parse()
    env = os.environ | {
        "ARRAYX_DEVICE": args.device,
        "ARRAYX_FUSE": args.fuse,
        "ARRAY_API_TESTS_MODULE": args.module,
        "CONFORMANCE_SUITE": args.suite,
        "SCIPY_ARRAY_API": "1",
        "PYTHONPATH": os.pathsep.join([str(Path(__file__).resolve().parent.parent), *sys.path[1:]]),
    }
    # The workers share one GPU and the cores.
    env = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"} | env
    if args.device.startswith("mesh:"):
        env.setdefault("ARRAYX_CPU_DEVICES", args.device.removeprefix("mesh:"))
    if args.suite == "array-api":
        options, depth = official_suite(args), 1
    elif args.suite == "numpy":
        options, depth = numpy_suite(args), 3
    else:
        options, depth = consumer_suite(args), 3 if args.suite == "array-api-extra" else 1
        options.append(f"--rootdir={Path(find_spec(PACKAGES[args.suite]).origin).parent.parent}")
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.xml")
        quiet = ["-q", "--tb=short", "--disable-warnings", "-p", "no:cacheprovider", f"--junitxml={report}"]
        command = [sys.executable, "-m", "pytest", "-n", args.workers, *quiet, *options, *extra]
        status = subprocess.run(command, env=env, cwd=folder).returncode
        counts = tally(report, depth) if report.exists() else {}
    title = f"{args.suite}: {args.module} on {args.device}, fuse={args.fuse}"
    print(f"\n{title}\n{'':44}" + "".join(f"{outcome:>9}" for outcome in OUTCOMES))
    for chapter, found in [*sorted(counts.items()), ("total", sum(counts.values(), Counter()))]:
        print(f"{chapter:44}" + "".join(f"{found[outcome]:9}" for outcome in OUTCOMES))
    return status


if __name__ == "__main__":
    sys.exit(main())
