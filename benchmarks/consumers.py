"""`python -m benchmarks.consumers --device cpu`: scikit-learn and SciPy on arrayx, beside NumPy or CuPy."""

import argparse
import os
import statistics
import warnings

import numpy as np

from benchmarks.peers import check, make_peer, on_gpu, timed, warm_times


def cases() -> dict:
    """Each takes a namespace, a matrix of 10^7 elements, and targets."""
    os.environ["SCIPY_ARRAY_API"] = "1"  # SciPy reads this when it is imported
    import sklearn
    from scipy import special, stats
    from sklearn import decomposition, linear_model, metrics, mixture, preprocessing

    sklearn.set_config(array_api_dispatch=True)
    warnings.simplefilter("ignore", sklearn.exceptions.ConvergenceWarning)
    gaussians = {"covariance_type": "diag", "init_params": "random_from_data", "max_iter": 3, "random_state": 0}
    return {
        "StandardScaler": lambda xp, x, y: preprocessing.StandardScaler().fit_transform(x),
        "PCA": lambda xp, x, y: decomposition.PCA(8, svd_solver="covariance_eigh").fit_transform(x),
        "Ridge": lambda xp, x, y: linear_model.Ridge(solver="svd").fit(x, y).coef_,
        "LogisticRegression": lambda xp, x, y: linear_model.LogisticRegression(max_iter=8).fit(x, y).coef_,
        "GaussianMixture": lambda xp, x, y: mixture.GaussianMixture(4, **gaussians).fit(x).means_,
        "rbf_kernel": lambda xp, x, y: metrics.pairwise.rbf_kernel(x[:3200], x[3200:6400]),
        "stats.skew": lambda xp, x, y: stats.skew(x),
        "stats.zscore": lambda xp, x, y: stats.zscore(x),
        "special.logsumexp": lambda xp, x, y: special.logsumexp(x, axis=1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.consumers", description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--only", nargs="+")
    args = parser.parse_args()
    rng = np.random.default_rng(0)
    x = rng.standard_normal((200_000, 50)) * np.linspace(1, 2, 50)
    y = (x[:, :5].sum(axis=1) + rng.standard_normal(len(x)) > 0).astype(float)
    baseline, ours = (make_peer(name, args.device) for name in ("cupy" if on_gpu(args.device) else "numpy", "arrayx"))
    print(f"| | {baseline.name}, ms | arrayx on {args.device}, ms | speed-up |\n| --- | --- | --- | --- |")
    ratios = []
    for name, case in cases().items():
        if name in (args.only or [name]):
            calls = {peer.name: peer.bind(case, [x, y]) for peer in (baseline, ours)}
            check(name, ours.get(timed(calls["arrayx"])[1]), baseline.get(timed(calls[baseline.name])[1]))
            theirs, own = warm_times(calls, 0.6).values()
            ratios.append(theirs / own)
            print(f"| `{name}` | {theirs * 1e3:.1f} | {own * 1e3:.1f} | {ratios[-1]:.2f} |", flush=True)
    print(f"| geometric mean | | | **{statistics.geometric_mean(ratios):.2f}** |")


if __name__ == "__main__":
    main()
