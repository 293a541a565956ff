"""usage: python -m arrayx                             versions, the devices found, and why any is missing
python -m arrayx run SCRIPT [ARGUMENT...]    run a program with arrayx.numpy in place of NumPy
python -m arrayx run -m MODULE [ARGUMENT...]
"""

import os
import sys

import arrayx
from arrayx._runtime.discovery import status
from arrayx._runtime.resolution import default

_RELEVANT = ("numpy", "array-api-compat", "jax", "cupy", "cuda-bindings", "nvidia-cuda-nvrtc")


def describe() -> None:
    import platform
    from importlib.metadata import distributions

    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # looking for xla:gpu starts JAX
    print(f"arrayx {arrayx.__version__} (Array API {arrayx.__array_api_version__}), Python {platform.python_version()}")
    installed = {found.name.lower().replace("_", "-"): found.version for found in distributions() if found.name}
    for name, version in sorted(installed.items()):
        if name.startswith(_RELEVANT):
            print(f"  {name} {version}")
    print("devices:\n  cpu")
    for kind in ("cuda", "xla:cpu", "xla:gpu", "xla:tpu"):
        count, reason = status(kind)
        print("  " + (", ".join(f"{kind}:{n}" for n in range(count)) or f"no {kind}: {reason}"))
    print(f"default: {default()}")


def main() -> None:
    match sys.argv[1:]:
        case []:
            try:
                describe()
            except ValueError as error:
                raise SystemExit(f"error: {error}") from None
        case ["run", "-m", module, *arguments]:
            from arrayx.numpy._running import run_module

            run_module(module, arguments)
        case ["run", script, *arguments] if not script.startswith("-"):
            from arrayx.numpy._running import run_script

            run_script(script, arguments)
        case other:
            asked = other[-1] in ("-h", "--help")
            print(__doc__, end="", file=sys.stdout if asked else sys.stderr)
            raise SystemExit(0 if asked else 2)


if __name__ == "__main__":
    main()
