# The sites of loops. The machine takes over at the top of an iteration, and gives the variables back there.

cdef enum:
    # In nanoseconds.
    LONGEST_GAP = 100_000  # that counts towards being hot, since it may be the time between two calls
    LONG_ITERATION = 3_000_000  # beside which the loop itself costs nothing
    ENTRY_COST = 600
    FAILURE_COST = 4000
    MOST_DEBT = 300_000
    MOST_CREDIT = 3_000_000

cdef enum:
    FARTHEST = 200  # times the iterations so far
    BREAK_ODDS = 3  # one in so many of the iterations ahead counts
    SHORTEST_SWEEP = 3  # iterations
    SWEEP_COST = 1000  # of compiling one, in iterations that it would have saved a launch each
    MOST_SWEEPS = 8  # of one loop

cdef LoopMeter last_loop = None  # to have run in the machine while the profiler is on
cdef int64_t loops_time = 0  # of all such
cdef list entered = []  # the sites of the loops that have had a cursor


@cython.final
cdef class Sweep(Stretch):
    """Compiled code for up to `most` iterations of a range. It returns the variables that the loop assigns.

    Its arguments end with the last index and the number of iterations. A loop has a `name` if its variable is a global.
    """

    cdef int64_t most
    cdef object name

    def __init__(self, function, int64_t most, name, *, int strictness, bint computes):
        super().__init__(function, (), None, strictness=strictness, computes=computes)
        self.most, self.name = most, name


cdef class LoopMeter(Meter):
    """Its `stretches` are sweeps."""

    cdef readonly object runner
    cdef readonly object layout  # of the last cursor before it had that
    cdef readonly bint was_given_up  # by the machine. Iterations are then no longer all counted
    cdef bint is_sweeping  # in place of the machine
    cdef bint was_offered_sweeps
    cdef PyObject* cursor  # the last to give an item
    cdef list offered
    cdef int64_t visited, credit
    cdef bint was_entered

    def __matmul__(self, iterable):
        """What to iterate over, in place of the result of a call or an attribute."""
        return self.follow(iterable, True)

    def __and__(self, iterable):
        """Likewise for any other value. CPython may not have counted its reference to that."""
        return self.follow(iterable, False)

    cdef object follow(self, iterable, bint is_result):
        if self.is_asleep or is_traced():
            return iterable
        cdef Cursor cursor = cursor_in_place_of(<PyObject*>iterable, 1) if is_result else None
        if cursor is None and (cursor := cursor_over(iterable, 0, 1)) is None:
            return iterable
        if self.runner is None:
            self.layout = cursor.layout()
        cursor.site, cursor.frame = self, running_frame()
        if not self.was_entered:
            self.was_entered, cursor.length = True, cursor.left()
            entered.append(self)
        return cursor

    def __neg__(self):
        if self.is_worth_asking():
            return True
        self.offered = None
        return False

    cdef bint is_busy(self, int64_t now) except -1:
        return not self.is_asleep and (self.hits or self.runs - self.woken_at >= SETTLED)

    cdef bint is_worth_asking(self) except -1:
        cdef int64_t now, gap
        if timed is not None:
            stop_timing(self)
        self.countdown, self.runs = self.countdown - 1, self.runs + 1
        if self.countdown > 0 or self.runner is not None or self.is_sweeping or eager:
            return self.countdown <= 0
        now = nanoseconds()
        gap, self.visited = now - self.visited, now
        self.spent += min(gap, <int64_t>LONGEST_GAP)
        return self.spent >= self.budget and gap < LONG_ITERATION

    def __setitem__(self, Py_ssize_t place, value):
        """Pass a variable that might have had no value."""
        if self.offered is None:
            self.offered = []
        self.offered += [DONE] * (place - len(self.offered)) + [value]

    def __getitem__(self, tuple args not None):
        """Whether the machine has done this iteration, and maybe more. It then hands over the variables that the loop
        assigns, whether to `break`, and if so what to return."""
        if self.offered is not None:
            args, self.offered = args + tuple(self.offered), None
        return self.answer(args)

    cdef bint attempt(self, args) except -1:
        if self.is_sweeping:
            return self.sweep(args)
        if self.runner is None:
            self.runner = _ask("consider_loop", self, <object>PyEval_GetGlobals())
        elif self.runner.wants_compiling():
            _ask("consider_native", self, self.runner)
        return self.run_loop(args) if self.runner is not None else self.sleep()

    def forget(self):
        Meter.forget(self)
        self.runner = self.offered = None

    def offer_sweeps(self):
        """Its body ends with a stretch that writes."""
        if not self.was_offered_sweeps and (self.is_asleep or self.runner is None):
            self.is_sweeping, self.was_offered_sweeps, self.was_given_up = True, True, False
            self.wake()
            self.next_look = self.runs + SWEEP_COST * (not eager)

    cdef Cursor own_cursor(self):
        return <Cursor>self.cursor if self.cursor != NULL and (<Cursor>self.cursor).frame == running_frame() else None

    cdef bint sweep(self, tuple args) except -1:
        cdef Cursor cursor = self.own_cursor()
        cdef Sweep found
        if cursor is None or not cursor.is_range() or cursor.remaining + 1 < SHORTEST_SWEEP:
            return False
        for found in self.stretches:
            if self.run_sweep(found, cursor, args):
                return True
        if self.runs + cursor.remaining // BREAK_ODDS >= self.next_look and len(self.stretches) < MOST_SWEEPS:
            self.next_look = self.runs + cursor.remaining + (SWEEP_COST << len(self.stretches)) * (not eager)
            found = _ask("consider_sweep", self, args, <object>PyEval_GetGlobals(), cursor.step)
            if found is not None and self.run_sweep(found, cursor, args):
                self.stretches.append(found)
                return True
            if not self.stretches or self.runs > self.hits + 8 * SWEEP_COST:
                self.is_sweeping = False
                return self.sleep()
            self.next_look += self.runs
        self.countdown = min(cursor.remaining + 1, <int64_t>LONGEST_STRIDE)
        return False

    cdef bint run_sweep(self, Sweep sweep, Cursor cursor, tuple args) except -1:
        cdef int64_t count = min(cursor.remaining + 1, sweep.most)
        last = cursor.position + (count - 2) * cursor.step
        try:
            values = sweep.run((*args, last, count))
        except Exception as error:
            _ask("note_failure", self, error)
            return False
        if values is None:
            return False
        cursor.skip(count - 1)
        self.hits, self.runs = self.hits + count, self.runs - 1
        if sweep.name is not None:
            (<dict>PyEval_GetGlobals())[sweep.name] = last
        self.hand_over(False, cursor.frame)
        for value in reversed(values):
            self.hand_over(value, cursor.frame)
        return True

    cdef bint run_loop(self, tuple args) except -1:
        global running, last_loop, loops_time
        cdef Cursor cursor = self.own_cursor()
        cdef int64_t start = nanoseconds()
        cdef PyObject* frame = running_frame()
        cdef PyObject* outer = running
        runner, ending = self.runner, False
        running = <PyObject*>self
        try:
            outcome = runner.run(<object>PyEval_GetGlobals(), args, cursor)
        except RecursionError:  # before it has begun
            outcome = None
        finally:
            running = outer
            if not may_sleep:
                last_loop, loops_time = self, loops_time + nanoseconds() - start
        if outcome is None:  # another thread has the machine
            return False
        values, iterations, gain, breaks, error = outcome
        self.hits, self.runs = self.hits + iterations, self.runs - (iterations > 0)
        self.credit = min(self.credit + <int64_t>gain - ENTRY_COST, <int64_t>MOST_CREDIT)
        if error is not None:
            wasted = 0 if eager else (nanoseconds() - start) // (<int64_t>iterations + 1)  # `always` asks no clock
            self.credit -= FAILURE_COST + wasted
            self.countdown = 2 if iterations else 0  # CPython must do the next one
            try:
                self.credit -= MOST_CREDIT if _ask("note_loop_failure", self, error) else 0
            except BaseException as raised:  # that error, or one from a signal's handler
                if not iterations:
                    raise
                ending = Raising(raised)
            error = outcome = None
        if eager and iterations:
            self.credit = 0
        elif self.credit < -MOST_DEBT:
            self.reason = self.reason or "CPython is as quick at its work on objects"
            self.credit, self.was_given_up = 0, True
            self.sleep()  # before the handover, beside which its groups would stay on
        if iterations:
            if runner.returns:
                returned = values.pop()
                if breaks and not ending:
                    self.hand_over(returned, frame)
            self.hand_over(ending or breaks, frame)
            for value in reversed(values):
                self.hand_over(value, frame)
        return iterations > 0


class LoopSite(LoopMeter):
    __slots__ = ("on",)
    Unbound = NameError


def foresight():
    """How many times as often as so far the code that is running now can be expected to run in all.

    It goes by the `for` with the largest part still ahead of it, and counts little of that, since a loop may `break`.
    """
    cdef double ahead = 0
    cdef Cursor cursor
    for cursor in [<Cursor>(<LoopMeter>site).cursor for site in entered if (<LoopMeter>site).cursor != NULL]:
        if cursor.length > cursor.left():
            ahead = max(ahead, <double>cursor.left() / (cursor.length - cursor.left()))
    return 1 + min(ahead, <double>FARTHEST) / BREAK_ODDS


def time_in_loops():
    """For the profiler, which a loop may keep from the GIL: the last to have run, and the seconds that all have."""
    return last_loop, loops_time * 1e-9
