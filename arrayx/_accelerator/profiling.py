"""`run --profile`: where all of a run's time went, found by sampling, and what became of each costly line."""

import atexit
import linecache
import os
import sys
import time
from _thread import allocate_lock, get_ident, start_new_thread
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType
from typing import Any, NamedTuple

import arrayx
from arrayx._accelerator import sources
from arrayx._accelerator.failures import own_threads, untranslated
from arrayx._accelerator.reach import NEVER, Reach
from arrayx._accelerator.session import Session
from arrayx._accelerator.sites import LoopSite, Meter, Site, keep_awake, pause, time_in_loops

_INTERVAL = 0.002  # seconds between samples
# The sampler asks for the GIL only after this long. By Python's 5 ms, the line that held it would often be over.
_SWITCH_INTERVAL = 0.0002
_MOST_ROWS = 20
_MOST_SPANS = 1 << 16
_COSTLY = 0.01  # of the time
_OURS = os.path.dirname(os.path.dirname(__file__)) + os.sep
_LAUNCHERS = ".launcher", ".loader", "__main__", ".profiling", ".notebook"
_CALLED_BY_COMPILED_CODE = ".draws", ".fitting", ".replaying", ".rewriting", ".scattering", ".transforms"

# What a line may be doing besides running a package.
_PYTHON, _COMPILED, _COMPILING, _IMPORTING = "", "<compiled>", "<compiling>", "<importing>"


class Sample(NamedTuple):
    file: str  # of the innermost line in reach
    line: int
    activity: str  # or the package that the line has called


def _printable(text: str) -> str:
    """A terminal would obey control characters, and cannot encode what stands for a file name's stray bytes."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


class Report:
    """It samples the thread that made it, and any other while that one waits for it."""

    def __init__(self, session: Session) -> None:
        self.seconds: Counter[Sample] = Counter()
        self.engine: Any = None  # the drop-in's report
        self._reach: Reach = session.reach
        self._spans: list[tuple[float, float, Sample]] = []
        self._thread, self._is_stopping, self._stopped = get_ident(), False, allocate_lock()
        self._stopped.acquire()
        self._switch_interval = sys.getswitchinterval()
        sys.setswitchinterval(_SWITCH_INTERVAL)
        keep_awake(True)
        own_threads.add(self)
        start_new_thread(self._sample, (time.perf_counter(),))  # which the program's `threading` does not list

    def stop(self) -> None:
        self._is_stopping = True
        self._stopped.acquire()
        own_threads.remove(self)
        keep_awake(False)
        sys.setswitchinterval(self._switch_interval)

    def _sample(self, start: float) -> None:
        before, (_, in_loops) = start, time_in_loops()
        try:
            while not self._is_stopping:
                site = pause(_INTERVAL)
                now, earlier, (loop, in_loops) = time.perf_counter(), in_loops, time_in_loops()
                site = loop if in_loops - earlier > max(5 * _INTERVAL, (now - before) / 2) else site
                sample = self._look() if site is None else _sample_at(site)
                self.seconds[sample] += now - before  # type: ignore[assignment]
                if self._spans and self._spans[-1][2] == sample:
                    self._spans[-1] = self._spans[-1][0], now - start, sample
                elif len(self._spans) < _MOST_SPANS:
                    self._spans.append((before - start, now - start, sample))
                before = now
        finally:
            self._stopped.release()

    def _look(self) -> Sample:
        frames = sys._current_frames()
        del frames[get_ident()]
        own = frames.pop(self._thread, None)
        is_waiting = own is None or own.f_globals.get("__name__") == "threading"
        others = [sample for sample in map(self._classify, frames.values()) if sample.file] if is_waiting else []
        return others[0] if others else self._classify(own)

    def _classify(self, frame: FrameType | None) -> Sample:
        activity = _PYTHON
        while frame is not None:
            file, module = frame.f_code.co_filename, str(frame.f_globals.get("__name__"))
            if file == "<arrayx>":
                activity = activity if activity == _COMPILING else _COMPILED
            elif file.startswith(_OURS):
                if not module.endswith(_LAUNCHERS + _CALLED_BY_COMPILED_CODE):
                    activity = _COMPILING if self.engine is None else "arrayx"
            elif self._reach.covers_globals(frame.f_globals):
                return Sample(file, frame.f_lineno or 0, activity)
            elif activity not in (_COMPILING, _COMPILED):
                package = module.partition(".")[0]
                is_import = activity == _IMPORTING or module.startswith(("importlib.", "_frozen_importlib"))
                activity = _IMPORTING if is_import else _PYTHON if package == "numpy" else package
            frame = frame.f_back
        return Sample("", 0, activity if activity in (_COMPILING, _IMPORTING) else _PYTHON)

    def __str__(self) -> str:
        total = sum(self.seconds.values()) or 1
        by_activity, by_line = Counter[str](), dict[tuple[str, int], Counter[str]]()
        for (file, line, activity), seconds in self.seconds.items():
            by_activity[activity] += seconds
            by_line.setdefault((file, line), Counter())[activity] += seconds
        names = {
            _COMPILED: "in compiled code",
            _COMPILING: "compiling",
            _IMPORTING: "importing",
            _PYTHON: "in CPython and NumPy",
        }
        shares = [
            f"{100 * seconds / total:.0f}% {names.get(name, f'in {name}')}"
            for name, seconds in by_activity.most_common()
        ]
        text = [
            f"{total * 1e3:,.0f} ms in all: " + ", ".join([share for share in shares if not share.startswith("0%")])
        ]
        text += [str(self.engine)] if self.engine is not None else self._table(by_line, total)
        for package, seconds in by_activity.most_common():
            is_package = package.isidentifier() and package not in (*NEVER, *sys.stdlib_module_names)
            if is_package and seconds >= 5 * _COSTLY * total:
                mend = "drop its --exclude" if package in self._reach.exclude else f"try --include {package}"
                text += ["", f"{100 * seconds / total:.0f}% went to {package}, which was left as it is."]
                text += [f"  If it spends that on NumPy's arrays in Python, {mend}"]
        return "\n".join(map(_printable, "\n".join(text).split("\n")))

    def _table(self, by_line: dict[tuple[str, int], Counter[str]], total: float) -> list[str]:
        ranked = sorted(by_line, key=lambda place: -by_line[place].total())
        shown = [place for place in ranked[:_MOST_ROWS] if by_line[place].total() >= _COSTLY * total]
        rows = [("line", "ms", "%", "source", "")]
        for file, line in shown:
            seconds, source = by_line[file, line].total(), linecache.getline(file, line).strip()[:80]
            place = f"{os.path.basename(file)}:{line}" if file else "(start and exit)"
            fate = _fate(file, line, by_line[file, line]) if file else ""
            if file and by_line[file, line][_COMPILING] > seconds / 2:
                fate += "; its time is mostly the compiler's"
            rows.append((place, f"{seconds * 1e3:,.0f}", f"{100 * seconds / total:.0f}", source, fate))
        if rest := sum([by_line[place].total() for place in ranked[len(shown) :]]):
            rows.append(
                (f"({len(ranked) - len(shown)} others)", f"{rest * 1e3:,.0f}", f"{100 * rest / total:.0f}", "", "")
            )
        widths, text = [max(map(len, column)) for column in zip(*rows)], []
        for place, milliseconds, share, source, fate in rows:
            figures = f"{place:{widths[0]}}  {milliseconds:>{widths[1]}}  {share:>{widths[2]}}  "
            text += [(figures + source).rstrip(), *[" " * (len(figures) + 2) + fate] * bool(fate)]
        return text

    def save_trace(self, path: str) -> None:
        """As Chrome's trace JSON, which Perfetto opens."""
        import json

        if self.engine is not None:
            self.engine.save_trace(path)
            return
        events = [
            {"ph": "X", "pid": 1, "tid": 1, "ts": start * 1e6, "dur": (end - start) * 1e6}
            | {
                "name": _printable(f"{os.path.basename(file)}:{line} {activity}".strip()),
                "args": {"file": _printable(file)},
            }
            for start, end, (file, line, activity) in self._spans
        ]
        with open(path, "w", encoding="utf-8") as opened:
            json.dump({"traceEvents": events}, opened)


def _sample_at(site: Meter) -> Sample:
    activity = _COMPILED if site.hits > site.runs or isinstance(site, LoopSite) else _PYTHON
    return Sample(site.source.original.co_filename, site.source.survey.spots[site.number].node.lineno, activity)


def _sites_around(file: str, line: int) -> list[tuple[Any, Any]]:
    """With their nodes, the outermost first."""
    found: list[tuple[Any, Any]] = [
        (source.survey.spots[number].node, site)
        for source in sources.by_file.get(file, ())
        for number, site in source.sites.items()
        if site.hits or site.runs
    ]
    found = [(node, site) for node, site in found if node.lineno <= line <= node.end_lineno]
    return sorted(found, key=lambda pair: (pair[0].lineno, pair[0].col_offset, -pair[1].number))


def _fate(file: str, line: int, seconds: Counter[str]) -> str:
    activity, around = seconds.most_common(1)[0][0], _sites_around(file, line)
    if activity == _IMPORTING:
        return "importing"
    if file not in sources.by_file:
        return f"not compiled: {untranslated.get(file, 'its code was not loaded from a source file')}"
    loops = [(node.lineno, site) for node, site in around if isinstance(site, LoopSite)]
    own = [site for node, site in around if not isinstance(site, LoopSite) or node.lineno == line]
    if own and _is_compiled(own[0], activity):
        return _share(own[0])
    reason = "it has no arithmetic on arrays"
    if own:
        reason = own[0].reason or ("each run is too short to gain" if own[0].runs > 1 else "it ran only once")
    if loops and loops[-1][0] != line and not activity.isidentifier():
        start, loop = loops[-1]
        if loop.hits > loop.runs and _is_compiled(loop, activity):
            return f"compiled with its loop in line {start}, but for {loop.runs:,} iterations"
        if loop.reason and not loop.reason.startswith(("its arrays ", "one iteration")):
            fate = "went back to" if loop.hits > loop.runs else "stays with"
            reason = f"its loop in line {start} {fate} CPython, since {loop.reason}"
    fate = f"{'compiled in part' if any(_is_compiled(site, activity) for site in own) else 'not compiled'}: {reason}"
    return fate + f"; its time is in {activity}" * activity.isidentifier()


def _is_compiled(site: Meter, activity: str) -> bool:
    """A few runs may have been a trial that came to nothing. So may many of a loop, which then stopped counting."""
    if isinstance(site, LoopSite) and site.was_given_up and activity != _COMPILED:
        return False
    return 20 * site.hits > site.runs


def _share(site: Site | LoopSite) -> str:
    is_loop = isinstance(site, LoopSite)
    share = f"compiled, for {site.hits:,} of {site.hits + site.runs:,} {'iterations' if is_loop else 'runs'}"
    if isinstance(site, LoopSite) and site.stretches:
        share += ", many in one pass"
    elif isinstance(site, LoopSite):
        share += ", to native code" if site.runner.code.native else ", for the loop machine"
    elif length := max([len(stretch.sites) for stretch in site.stretches], default=1) - 1:
        share += f", with the next {length} statements" if length > 1 else ", with the next statement"
    return share + f"; in the others {site.reason}" * bool(site.reason and site.runs > site.hits)


@contextmanager
def profile_run(session: Session) -> Iterator[Report]:
    with ExitStack() as stack:
        engine = stack.enter_context(arrayx.profile()) if session.is_drop_in else None
        report, process = Report(session), os.getpid()
        report.engine = engine
        try:
            yield report
        finally:
            if os.getpid() == process:  # a forked child has no sampler
                report.stop()


def profile_until_exit(session: Session, trace: str) -> None:
    """The report comes last, after the program's threads, its exit handlers and any traceback."""
    trace, process, stack = trace and os.path.abspath(trace), os.getpid(), ExitStack()  # it may change its folder
    if trace and (os.path.isdir(trace) or not os.access(os.path.dirname(trace), os.W_OK)):
        raise ValueError(f"expected a file that can be written for the trace, got {trace!r}")
    report = stack.enter_context(profile_run(session))

    @atexit.register
    def finish() -> None:
        stack.close()
        if os.getpid() == process:
            print(report, file=sys.stderr)
            if trace:
                report.save_trace(trace)
