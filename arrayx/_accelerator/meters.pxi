# Timing the statements that CPython runs, to tell when one is worth a look, and running its stretches.

cdef enum:
    LONGEST_STRIDE = 256  # runs, of which one is timed
    SETTLED = 64  # runs, after which a site knows whether it is quick
    MISS = 4  # what a miss adds to `misses`, where a hit takes off 1, and 1 more for each `HIT` that it lasts
    MOST_MISSES = 32
    LEAST_MISSES = -256  # so that a site which meets both large and tiny arrays, as in a multigrid, goes on asking
    # So many times the cost of the looks that came to nothing must be spent before a first one, and before another.
    LOOK_SHARE = 20
    REPEATED_LOOK_SHARE = 200
    EARLY_LOOK_SHARE = 3  # of one that found something to gain later
    MANY_DRAWS = 3_000_000  # which repay loading the compiler
    SAMPLE = 16  # runs, which show how long a quick statement takes
    MOST_HASTE = 16  # times sooner than its budget says, a site may have its first look
    NEGLIGIBLE = 64  # one part in this many of the program's time
    # In nanoseconds.
    HIT = 1000
    QUICK = 400  # in which NumPy does nothing that would gain, and beside which asking is a burden
    BRIEF = 4000  # beside which asking is still a burden, once the compiler has refused
    LIGHT = 50_000  # in which it cannot have met large arrays
    WEIGHTY = 100_000  # from which one run shows that a statement is not quick
    USUAL_LOOK = 500_000
    OWN_BUDGET = 1_000_000  # for a first look, once the statements together have repaid the survey and the imports
    SLOW = 4_000_000  # after a statement this long, the next are worth a look before their first run
    SHORTEST_NAP = 50_000_000

cdef int64_t LONGEST_NAP = 5_000_000_000

cdef Meter timed = None  # the site that CPython has been running since `timed_from`, for `timed_runs` runs
cdef int64_t timed_from, timed_runs
cdef Py_ssize_t timed_modules  # how many had been imported then
cdef int64_t pooled = 0  # the time of all the statements that may have worked on arrays
cdef int64_t recent = 0  # how long the latest statements took
cdef PyObject* latest = NULL  # the last site to be asked. Sites live for good
cdef PyObject* running = NULL  # the site of the loop that the machine is running
cdef int64_t visits = 0
cdef bint may_sleep = True
cdef list sleepers = []
cdef int64_t alarm = 0, nap = SHORTEST_NAP


cdef class Meter:
    """All of a site but its switch. The sites of a passage keep one account of their time, in the `first`."""

    cdef readonly object source
    cdef readonly int number
    cdef readonly list stretches
    cdef public object reason  # why it was last left to CPython
    cdef public bint draws  # whether it looks as if it did
    cdef public bint is_prompt  # whether it goes to the compiler at once, so that no timer decides what runs
    cdef readonly int64_t runs, hits  # by CPython, and by a stretch
    cdef Meter first
    cdef int64_t spent, own_time, debt, repeated_debt, typical, budget, least_budget  # nanoseconds
    cdef int64_t countdown, stride, next_look, woken_at, duration
    cdef int64_t born  # the time of its first run
    cdef int misses
    cdef bint is_at_top, is_asleep, is_doubted, was_looked_at
    cdef bint was_refused, is_early  # at the latest look: at all, and only until it has run for longer
    cdef Handover handover
    cdef tuple groups

    def __init__(self, source, int number, Meter first, int64_t budget, *, bint is_at_top):
        self.source, self.number, self.stretches, self.first = source, number, [], self if first is None else first
        self.least_budget, self.is_at_top, self.groups = budget, is_at_top, ()
        self.wake()

    def __neg__(self):
        """Whether it is worth the time to pass the arguments."""
        global latest, visits
        latest, visits = <PyObject*>self, visits + 1
        # A statement is timed on through a compiled part of it, which has a lower number and starts no timing.
        if timed is not None and not (self.stretches and timed.first is self.first and timed.number > self.number):
            stop_timing(self)
        self.countdown -= 1
        return self.countdown <= 0 or self.handover is not None

    def __getitem__(self, args):
        """Whether the statement has been done. Unless `args` is None, this may do it."""
        if self.handover is not None and self.own_handover() is not None:
            return True
        return args is not None and self.answer(args)

    cdef bint answer(self, args) except -1:
        if self.must_stand_aside():
            self.countdown = LONGEST_STRIDE
            return False
        cdef PyObject* handled = own_exception()
        try:
            return self.attempt(args)
        finally:
            restore_exception(handled)

    cdef bint attempt(self, args) except -1:
        if self.stretches and self.run(args):
            return True
        if self.is_due(args) and self.look(args) and self.run(args):
            return True
        self.start_timing()
        return False

    def __pos__(self):
        """Whether its value has yet to be stored."""
        if self.own_handover() is not None and self.own_handover().value is DONE:
            self.take_value()
            return False
        return True

    def __invert__(self):
        """Its value."""
        value = self.take_value()
        if type(value) is Raising:
            raise (<Raising>value).error
        return value

    @property
    def keeps_missing(self):
        return self.misses >= MOST_MISSES

    @property
    def time_spent(self):
        """By CPython on its passage, in nanoseconds."""
        return self.first.spent

    @property
    def pace(self):
        """The nanoseconds that CPython took for its latest run."""
        return self.duration

    def forget(self):
        """Let go of all that is the program's."""
        self.stretches = []
        for group in self.groups:
            (<Members>group).function = (<Members>group).code = None

    def look_soon(self):
        self.budget = self.next_look = self.countdown = self.misses = self.first.debt = self.is_doubted = 0

    def look_when_doubled(self):
        self.budget, self.is_doubted, self.is_early = 2 * self.first.spent, False, True

    cdef inline bint must_stand_aside(self) except -1:
        """A debugger would show names that have no value yet, and a profiler would miss calls."""
        return is_traced() or has_stopped or (self.is_at_top and PyEval_GetLocals() != PyEval_GetGlobals())

    cdef inline int64_t average(self) noexcept:
        return self.own_time // max(self.runs, 1)

    cdef bint is_busy(self, int64_t now) except -1:
        """Whether it has compiled code, or may yet be worth that. One that has not run much may have no chance to."""
        if self.is_asleep or self.stretches or self.handover is not None:
            return not self.is_asleep
        if self.runs - self.woken_at < SETTLED:
            return self.first.typical >= QUICK and not self.is_doubted
        return not self.is_doubted and (self.duration >= LIGHT or NEGLIGIBLE * self.first.spent >= now - self.born)

    cdef bint is_due(self, args) except -1:
        if self.runs < self.next_look:
            return False
        cdef int64_t debt = self.first.debt + self.first.repeated_debt * self.is_doubted
        if eager or self.is_prompt:
            return True
        if self.runs:
            return self.first.spent >= debt and (self.first.spent >= self.budget or self.is_promising())
        if recent >= SLOW or not self.draws:
            return recent >= SLOW
        return are_large_lengths(dict.values(<object>PyEval_GetGlobals()) if self.is_at_top else args)

    cdef bint is_promising(self) except -1:
        """Whether it is all but sure to use up its first budget, so that waiting for that would only lose time."""
        cdef int64_t budget = OWN_BUDGET if pooled >= 2 * self.least_budget else self.budget
        if self.was_looked_at or MOST_HASTE * self.first.spent < budget:
            return False
        if self.runs < (2 if self.duration >= WEIGHTY else SAMPLE):
            return False
        return self.first.spent * foresight() >= budget

    cdef bint look(self, args) except -1:
        """Ask the compiler. Looks that come to nothing get rarer, and take a small part of the passage's time."""
        cdef int64_t start = nanoseconds()
        cdef Py_ssize_t imported = len(modules)
        cdef bint was_doubted = self.is_doubted
        self.was_looked_at = True
        self.budget, self.next_look = 8 * self.first.spent, self.runs + self.runs // 2 + 1
        self.is_doubted, self.is_early = self.runs > 0 and not self.stretches, False
        if _ask("consider", self, args, <object>PyEval_GetGlobals()):
            self.budget, self.next_look, self.is_doubted = self.first.spent + self.least_budget, self.runs + 1, False
            return True
        # The next look will not have to import the compiler.
        cdef int64_t cost = min(nanoseconds() - start, <int64_t>(SLOW if len(modules) == imported else USUAL_LOOK))
        self.was_refused = True
        self.first.debt += (EARLY_LOOK_SHARE if self.is_early else LOOK_SHARE) * cost * (not was_doubted)
        self.first.repeated_debt += REPEATED_LOOK_SHARE * cost * self.is_doubted
        return False

    cdef Handover own_handover(self):
        cdef Handover handover = self.handover
        while handover is not None and <PyObject*>handover.frame != running_frame():
            handover = handover.below
        return handover

    cdef int hand_over(self, value, PyObject* frame) except -1:
        cdef Handover handover = Handover.__new__(Handover)
        handover.frame, handover.value, handover.below, self.handover = <object>frame, value, self.handover, handover
        return 0

    cdef object take_value(self):
        cdef Handover handover = self.own_handover(), above = self.handover
        if handover is None:
            raise RuntimeError("expected a statement that has been done")
        if above is handover:
            self.handover = handover.below
            return handover.value
        while above.below is not handover:
            above = above.below
        above.below = handover.below
        return handover.value

    cdef bint run(self, args) except -1:
        cdef Stretch stretch = None
        cdef Meter site
        cdef tuple values = None
        cdef Py_ssize_t k = 0
        cdef bint is_dear = self.is_prompt or self.average() < 50 * QUICK  # whether a miss is, beside a run
        cdef int64_t start = 0 if is_dear and self.misses == LEAST_MISSES else nanoseconds()
        cdef PyObject* frame = running_frame()
        while values is None and k < len(self.stretches) and frame != NULL:
            stretch, k = self.stretches[k], k + 1
            try:
                values = stretch.run(args)
            except Exception as error:
                _ask("note_failure", self, error)
        if values is None:
            is_dear = is_dear or 50 * (nanoseconds() - start) > self.average()
            self.misses = min(self.misses + MISS * is_dear, 2 * MOST_MISSES)
            return False
        if 1 < k <= len(self.stretches):  # the likeliest for the next run
            self.stretches[0], self.stretches[k - 1] = self.stretches[k - 1], self.stretches[0]
        if self.misses > LEAST_MISSES:
            self.misses -= min(1 + max(nanoseconds() - start, 0) // HIT, <int64_t>(self.misses - LEAST_MISSES))
        self.stride, last = 1, values[len(stretch.sites) - 1]
        if stretch.replay is not None and values[len(stretch.sites)] is not None:
            self.misses = max(self.misses, 0) + MISS
            try:
                stretch.replay(*values[len(stretch.sites)])
            except BaseException as error:  # as of a signal's handler. The write stands, so the names must be bound
                last = Raising(error)
        for k in range(len(stretch.sites)):
            site = stretch.sites[k]
            site.hand_over(values[k] if k + 1 < len(stretch.sites) else last, frame)
            site.hits += 1
            if site.is_asleep:
                site.wake()
        return True

    cdef int start_timing(self) except -1:
        """A run stands for all those since the last one that was timed."""
        global timed, timed_from, timed_runs, timed_modules
        timed, timed_runs, self.runs = self, self.stride, self.runs + self.stride
        if self.stretches and self.misses < MOST_MISSES:
            self.stride = 1
        elif self.runs - self.woken_at >= SETTLED and self.first.typical < (BRIEF if self.is_doubted else QUICK):
            if not may_sleep:  # timing it would make it many times as slow in the profile
                self.stride = LONGEST_STRIDE
            elif self.handover is None:
                self.sleep()
        else:
            self.stride = min(max((self.runs - self.woken_at) // 8, 1), LONGEST_STRIDE)
            if self.runs - self.woken_at >= SETTLED:
                self.rest_groups()
        self.countdown, timed_modules, timed_from = self.stride, len(modules), nanoseconds()
        self.born = self.born or timed_from
        return 0

    cdef int sleep(self) except -1:
        if not self.is_asleep:
            self.on, self.is_asleep = False, True
            sleepers.append(self)
            self.rest_groups()
        return 0

    cdef int rest_groups(self) except -1:
        for group in self.groups if may_sleep and self.handover is None else ():
            (<Members>group).rest()
        return 0

    cdef int wake(self) except -1:
        self.on, self.is_asleep, self.woken_at, self.next_look = True, False, self.runs, self.runs
        self.countdown, self.stride, self.budget = 0, 1, self.first.spent + self.least_budget
        for group in self.groups:
            (<Members>group).resume()
        return 0


cdef bint are_large_lengths(values) except -1:
    """Whether two of the integers among them would make a large array. A simulation may draw all its numbers first."""
    lengths = [n for value in values for n in (value if type(value) is tuple else (value,)) if type(n) is int]
    *_, first, second = sorted([1, 1, *lengths])
    return first * second >= MANY_DRAWS


cdef int stop_timing(Meter following) except -1:
    """The next site may lie in a function that the statement calls, so its time counts too."""
    global timed, pooled, recent, alarm, nap
    cdef int64_t now = nanoseconds()
    cdef Meter site = timed, sleeper
    timed = None
    if len(modules) != timed_modules:  # as at the first use of `np.random`. An import says nothing of the statement
        return 0
    site.duration = max(now - timed_from, 0)
    cdef int64_t duration = site.duration + (following.duration if following.first is not site.first else 0)
    site.first.spent += duration * timed_runs
    site.own_time += site.duration * timed_runs
    pooled += site.duration * timed_runs * (site.duration >= BRIEF)
    site.first.typical += (min(duration, 16 * QUICK) - site.first.typical) // 8
    if site.was_refused and 16 * site.duration < site.average():  # the compiler has met an unusually light run
        site.budget = site.next_look = 0
        site.is_doubted &= site.average() < 50 * QUICK
    site.was_refused = False
    recent = max(site.duration, recent // 2)
    if site.duration >= SLOW // 4 and now >= alarm:  # a sleeper may have met larger arrays
        alarm, nap = now + nap, min(2 * nap, LONGEST_NAP)
        while sleepers:
            sleeper = sleepers.pop()
            sleeper.wake()
    return 0


def keep_awake(bint is_kept):
    """For the profiler, which asks where the program is."""
    global may_sleep
    may_sleep = not is_kept
    while sleepers:
        (<Meter>sleepers.pop()).wake()


def pause(double seconds):
    """Sleep. Returns the site that was running then, if it is a loop's or one of many in quick succession.

    A thread mostly gets the GIL where NumPy lets go of it, so a sampler would else charge those lines for all.
    """
    cdef PyObject* site
    cdef PyObject* loop
    cdef int64_t before, seen
    with nogil:
        sleep_for(0.8 * seconds)
        before = visits
        sleep_for(0.2 * seconds)
        site, seen, loop = latest, visits, running
    return <object>loop if loop != NULL else <object>site if before + 8 < seen < visits else None
