"""usage:
python -m arrayx                                         versions, the devices found, and why any is missing
python -m arrayx run [OPTION...] SCRIPT [ARGUMENT...]    run a NumPy program faster, with the same results
python -m arrayx run [OPTION...] -m MODULE [ARGUMENT...]

--include PACKAGE    also speed up this installed package
--exclude PACKAGE    leave this package of yours as it is
--device DEVICE      put arrayx.numpy in place of NumPy, with its arrays on this device
--join HOST:PORT,N,K with a mesh as the device, be process K of the N that share it
--profile            at the end, print what each line cost and why on standard error
--profile=FILE       also save a trace that Perfetto opens
"""

import os
import sys
from typing import NoReturn

import arrayx

_RELEVANT = ("numpy", "array-api-compat", "jax", "cupy", "cuda-bindings", "nvidia-cuda-nvrtc")


def describe() -> None:
    import platform
    from importlib.metadata import distributions

    from arrayx._runtime.discovery import status
    from arrayx._runtime.resolution import default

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


def show_usage(words: list[str]) -> NoReturn:
    asked = words[:1] in (["-h"], ["--help"])
    print(__doc__, end="", file=sys.stdout if asked else sys.stderr)
    raise SystemExit(0 if asked else 2)


def take_options(words: list[str]) -> dict[str, list[str]]:
    """Those before the program. It is done by hand because importing `argparse` would take most of our start."""
    options: dict[str, list[str]] = {name: [] for name in ("--include", "--exclude", "--device", "--join", "--profile")}
    while words and words[0].partition("=")[0] in options:
        name, has_value, value = words.pop(0).partition("=")
        if not has_value and name != "--profile":
            value = words.pop(0) if words else show_usage(words)
        options[name] += value.split(",") if name in ("--include", "--exclude") else [value]
    return options


def join(text: str, *, is_drop_in: bool) -> None:
    coordinator, *numbers = text.split(",")
    if len(numbers) != 2 or not all(number.strip().isdecimal() for number in numbers) or not is_drop_in:
        raise ValueError(f"--join: expected HOST:PORT,COUNT,NUMBER beside --device mesh:N, got {text!r}")
    arrayx.sharding.initialize(coordinator, *map(int, numbers))


def run(words: list[str]) -> None:
    from arrayx._accelerator import launcher, session
    from arrayx._accelerator.reach import Reach

    options, package = take_options(words), ""
    match words:
        case ["-m", module, *arguments]:
            program, package = launcher.prepare_module(module, arguments), module.partition(".")[0]
        case [script, *arguments] if not script.startswith("-"):
            program = launcher.prepare_script(script, arguments)
        case _:
            show_usage(words)
    if options["--device"]:
        os.environ["ARRAYX_DEVICE"] = options["--device"][-1] or show_usage([])
    reach = Reach(tuple(options["--include"]), tuple(options["--exclude"]))
    is_drop_in = bool(options["--device"]) or session.wants_drop_in()
    try:
        reach.check()
        if options["--join"]:
            join(options["--join"][-1], is_drop_in=is_drop_in)
        session.check_settings(is_drop_in=is_drop_in)
        if package and package not in sys.stdlib_module_names:  # it is the program, even if it is installed
            reach = reach._replace(include=(*reach.include, package))
        started = session.Session(reach, is_drop_in=is_drop_in)
        if options["--profile"]:
            from arrayx._accelerator.profiling import profile_until_exit

            profile_until_exit(started, options["--profile"][-1])
    except ValueError as error:
        raise SystemExit(f"arrayx run: {error}") from None
    launcher.launch(program, started)


def main() -> None:
    match sys.argv[1:]:
        case []:
            try:
                describe()
            except ValueError as error:
                raise SystemExit(f"error: {error}") from None
        case ["run", *words]:
            run(words)
        case words:
            show_usage(words)


if __name__ == "__main__":
    main()
