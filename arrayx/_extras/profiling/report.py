"""A profile as figures, as text, as a notebook's table and as a trace."""

import html
import linecache
import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from arrayx._core.engine import ACTIVITIES, LineCosts, Recording
from arrayx._extras.profiling.bandwidth import bandwidth
from arrayx._extras.profiling.gpu_clock import GpuClock
from arrayx._extras.profiling.reasons import Reason, place_of, reasons_for

_MOST_ROWS = 20
_COSTLY = 0.03  # of the total time
_HEADINGS = "line", "ms", "%", "GPU ms", "launches", "MB", "GB/s", "of", "compiles", "transfers", "waits", "forced by"


@dataclass(frozen=True)
class Line:
    """What one source line cost. A launch that several lines share is counted for the one with the largest part."""

    file: str
    number: int
    source: str
    seconds: float  # the host's, in arrayx and the libraries that it calls, with compiles and waits
    gpu_seconds: float  # on `cuda`, from events around each launch, copy and library call
    launches: int
    nbytes: int  # the least that its fused work must read and write
    bytes_per_second: float | None
    bandwidth: float | None  # what `x + 1` reaches on an array too large for the caches
    compiles: int
    transfers: int
    waits: int  # of the host for a device
    forced_by: str | None  # the line at which most of its deferred work ran, if that is another
    reasons: tuple[Reason, ...]

    @property
    def place(self) -> str:
        return place_of(self)


def _printable(text: str) -> str:
    """A terminal would obey control characters, and cannot encode what stands for a file name's stray bytes."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _cells(line: Line, total: float) -> list[str]:
    def figure(value: float | None, unit: float, digits: int) -> str:
        return f"{value / unit:,.{digits}f}" if value else "-"

    return [
        _printable(line.place),
        f"{line.seconds * 1e3:,.2f}",
        f"{100 * line.seconds / total:.0f}",
        figure(line.gpu_seconds, 1e-3, 2),
        figure(line.launches, 1, 0),
        figure(line.nbytes, 1e6, 1),
        figure(line.bytes_per_second, 1e9, 1),
        figure(line.bandwidth, 1e9, 0),
        *[figure(count, 1, 0) for count in (line.compiles, line.transfers, line.waits)],
        _printable(line.forced_by or "-"),
    ]


class Report:
    """What `profile` has found so far. It prints as a table, and shows as one in a notebook."""

    def __init__(self, recording: Recording, clock: GpuClock, paused: Callable[[], AbstractContextManager[None]]):
        self._recording, self._clock, self._paused = recording, clock, paused

    @property
    def seconds(self) -> float:
        """The time that all lines spent in arrayx."""
        return sum(sum(costs.times) for costs in self._recording.all_lines()) / 1e9

    @property
    def lines(self) -> list[Line]:
        """The costliest first."""
        self._clock.collect()
        with self._paused():  # measuring the bandwidth is no part of the program
            found = self._recording.all_lines()
            lines = [self._line(costs, found) for costs in found if any(costs.times) or costs.launches]
        return sorted(lines, key=lambda line: -max(line.seconds, line.gpu_seconds))

    def _line(self, costs: LineCosts, lines: Sequence[LineCosts]) -> Line:
        on_gpu = self._clock.nanoseconds[costs.index]
        rate = allowed = None
        # XLA does not say when its launches end.
        if costs.device is not None and costs.nbytes and (on_gpu or costs.device._kind == "cpu"):
            rate = costs.nbytes / max(on_gpu or costs.times[ACTIVITIES.index("launch")], 1) * 1e9
            allowed = bandwidth(costs.device)
        return Line(
            costs.file,
            costs.number,
            linecache.getline(costs.file, costs.number).strip(),
            sum(costs.times) / 1e9,
            on_gpu / 1e9,
            costs.launches,
            round(costs.nbytes),
            rate,
            allowed,
            costs.compiles,
            costs.transfers,
            costs.waits,
            place_of(lines[costs.forced_by]) if costs.forced_by not in (0, costs.index) else None,
            reasons_for(costs, lines, on_gpu, rate / allowed if rate and allowed else None),
        )

    def _table(self) -> tuple[str, list[list[str]], list[tuple[Line, list[Reason]]]]:
        """The title, the rows with their headings and without empty columns, and each line with the reasons to show."""
        lines = self.lines
        total, on_gpu = sum(line.seconds for line in lines), sum(line.gpu_seconds for line in lines)
        title = f"{total * 1e3:,.1f} ms in arrayx" + (f" and {on_gpu * 1e3:,.1f} ms on the GPU" if on_gpu else "")
        title += f"; the {_MOST_ROWS} costliest of {len(lines):,} lines" * (len(lines) > _MOST_ROWS)
        lines = lines[:_MOST_ROWS]
        columns = zip(_HEADINGS, *[_cells(line, total or 1) for line in lines])
        rows = [list(row) for row in zip(*[column for column in columns if set(column[1:]) - {"-"}])]
        costly = [line.seconds >= _COSTLY * total or line.gpu_seconds > _COSTLY * on_gpu for line in lines]
        return title, rows, [(line, list(line.reasons) * shown) for line, shown in zip(lines, costly)]

    def __repr__(self) -> str:
        title, rows, lines = self._table()
        widths = [max(map(len, column)) for column in zip(*rows)]
        text = [title]
        for row, source in zip(rows, ["source", *[_printable(line.source[:80]) for line, _ in lines]]):
            cells = [row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:]), source]
            text.append("  ".join(cells).rstrip())
        places: dict[Reason, list[str]] = {}
        for line, reasons in lines:
            for reason in reasons:
                places.setdefault(reason, []).append(line.place)
        for reason, found in places.items():
            text += ["", _printable(f"{', '.join(found)}: {reason.cause}."), f"  Mend: {reason.mend}."]
        return "\n".join(text)

    def _repr_html_(self) -> str:
        def tagged(tag: str, text: str, side: str = "right") -> str:
            return f'<{tag} style="text-align: {side}">{html.escape(text)}</{tag}>'

        title, rows, lines = self._table()
        body = ["".join(tagged("th", cell) for cell in [*row, "source", "reason and mend"]) for row in rows[:1]]
        for row, (line, reasons) in zip(rows[1:], lines):
            source = f'<td style="text-align: left"><code>{html.escape(_printable(line.source))}</code></td>'
            why = _printable(" ".join(f"{r.cause[0].upper()}{r.cause[1:]}. Mend: {r.mend}." for r in reasons))
            body.append("".join(tagged("td", cell) for cell in row) + source + tagged("td", why, "left"))
        return f"<table><caption>{title}</caption>{''.join(f'<tr>{row}</tr>' for row in body)}</table>"

    def save_trace(self, path: str | os.PathLike[str], /) -> None:
        """Write the latest events as Chrome's trace JSON, which Perfetto opens."""
        import json

        self._clock.collect()
        found: list[tuple[int, int, int | str, int, str]] = [*self._recording.events(), *self._clock.events]
        lines = self._recording.all_lines()
        found.sort(key=lambda event: (event[0], -event[1]))
        tracks: dict[int | str, int] = {}  # threads and GPUs
        events: list[dict[str, Any]] = []
        for start, duration, track, index, activity in found:
            line, where = lines[index], {"pid": 1, "tid": tracks.setdefault(track, len(tracks) + 1)}
            name = _printable(place_of(line)) + f" {activity}" * (activity != "call")
            details = {"file": _printable(line.file), "source": linecache.getline(line.file, line.number).strip()}
            times = {"ts": (start - found[0][0]) / 1e3, "dur": duration / 1e3}
            events.append({"ph": "X", "name": name, "cat": activity, "args": details} | times | where)
        for track, number in tracks.items():
            title = track if isinstance(track, str) else f"thread {number}"
            events.append({"ph": "M", "name": "thread_name", "pid": 1, "tid": number, "args": {"name": title}})
        with open(path, "w", encoding="utf-8") as file:
            json.dump({"traceEvents": events}, file)
