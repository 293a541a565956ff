"""`python -m benchmarks.products`: a product of two square matrices of each half type, beside PyTorch's."""

import argparse

import numpy as np

import arrayx
from benchmarks.peers import check, make_peer, warm_times
from benchmarks.tables import figure, print_head, print_row


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.products", description=__doc__)
    parser.add_argument("--device", default="cuda:0")
    parser.add_argument("--length", type=int, default=4096)
    parser.add_argument("--seconds", type=float, default=0.6, help="of timing, for each dtype and library")
    args = parser.parse_args()
    wide = np.random.default_rng(0).standard_normal((2, args.length, args.length), np.float32)
    peers, exact = [make_peer(name, args.device) for name in ("arrayx", "torch")], wide[0] @ wide[1]
    print_head("", "ms", "over PyTorch")
    for dtype in arrayx.float16, arrayx.bfloat16:
        calls = {peer.name: peer.bind(lambda xp, a, b: a @ b, list(wide.astype(dtype))) for peer in peers}
        for peer in peers:
            check(f"{dtype} on {peer.name}", peer.get(calls[peer.name]()), exact, exact)
        times = warm_times(calls, args.seconds)
        print_row(str(dtype), figure(times["arrayx"] * 1e3), figure(times["torch"] / times["arrayx"]))


if __name__ == "__main__":
    main()
