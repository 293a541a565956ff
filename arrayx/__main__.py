"""`python -m arrayx`: versions, the devices found, and why any is missing."""

import os
import platform
from importlib.metadata import distributions

import arrayx
from arrayx._runtime.discovery import status
from arrayx._runtime.resolution import default

_RELEVANT = ("numpy", "array-api-compat", "jax", "cupy", "cuda-bindings", "nvidia-cuda-nvrtc")


def main() -> None:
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


if __name__ == "__main__":
    try:
        main()
    except ValueError as error:
        raise SystemExit(f"error: {error}") from None
