# Statements on small arrays, outside any loop of the machine's.

cdef enum:
    # In nanoseconds.
    PASSAGE_COST = 1400
    COLD_AFTER = 100_000  # of other work, which pushes the machine's instructions and cells out of the cache
    COLD_COST = 50  # of each instruction then
    PASSAGE_FAILURE_COST = 10_000
    MOST_PASSAGE_DEBT = 50_000
    MOST_PASSAGE_CREDIT = 500_000


@cython.final
cdef class Passage:
    """The function of a stretch. `give_up` is told, with the last error, when it has turned out not to gain."""

    cdef readonly Runner runner
    cdef Index count
    cdef object ripen, give_up
    cdef int64_t credit

    def __cinit__(self, Runner runner not None, Index count, ripen, give_up):
        self.runner, self.count, self.ripen, self.give_up = runner, count, ripen, give_up

    def __call__(self, watched, dict globals, tuple args not None):
        if self.credit < -MOST_PASSAGE_DEBT:
            return self.give_up(self, None)
        if self.runner.wants_compiling():
            self.ripen(self.runner)
        cdef int64_t first = executed, previous = self.runner.start, cost
        outcome = self.runner.run(globals, args, None)
        if outcome is None:
            return None
        values, iterations, gain, _, error = outcome
        cdef bint is_cold = self.runner.start - previous > COLD_AFTER
        if iterations:
            cost = PASSAGE_COST + COLD_COST * min(executed - first, self.runner.footprint) * is_cold
            self.credit = min(self.credit + <int64_t>gain - cost, <int64_t>MOST_PASSAGE_CREDIT)
            return tuple(values[len(values) - self.count:])
        self.credit -= PASSAGE_FAILURE_COST + nanoseconds() - self.runner.start
        if self.credit < -MOST_PASSAGE_DEBT or isinstance(error, TooLarge):
            self.give_up(self, error)
        raise error
