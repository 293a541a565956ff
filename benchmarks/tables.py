"""Markdown tables, printed row by row as results come."""

import statistics


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def print_head(*cells: str) -> None:
    print_row(*cells)
    print_row(*["---"] * len(cells))


def figure(value: float | None) -> str:
    """Three significant digits, and no exponent for a large value."""
    if value is None:
        return "missing"
    return f"{value:.0f}" if value >= 100 else f"{value:#.3g}".rstrip(".")


def print_summary(speed_ups: list[list[float | None]], skip: int) -> None:
    """The last rows of a table whose speed-ups, given row by row, follow a label and `skip` other cells."""
    columns = [[value for value in column if value is not None] for column in zip(*speed_ups)]
    # A mean over fewer rows than its neighbour's cannot be compared with it, so it says so.
    counts = [f" ({len(column)} of {len(speed_ups)})" * (len(column) < len(speed_ups)) for column in columns]
    means = [figure(statistics.geometric_mean(column) if column else None) for column in columns]
    print_row("geometric mean", *[""] * skip, *[f"**{mean}**{count}" for mean, count in zip(means, counts)])
    print_row("least", *[""] * skip, *[figure(min(column, default=None)) for column in columns])
    print(flush=True)
