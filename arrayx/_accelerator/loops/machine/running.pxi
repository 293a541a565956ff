# Running a loop for a while, in transactions.

cdef enum:
    # In nanoseconds.
    SLICE = 2_000_000  # after which CPython gets a turn
    LONGEST_ITERATION = 20_000_000
    LONGEST_BATCH = 100_000
    BRIEF_ITERATION = 2000  # beside which a transaction of its own is dear


@cython.final
cdef class Induction:
    """The cells in which a batch goes through a range, or through the indices of a sequence."""

    cdef readonly Cell position, stop, step, sequence
    cdef Cursor cursor  # that it follows in the present run

    def __cinit__(self, Cell position not None, Cell stop not None, Cell step not None, Cell sequence not None):
        self.position, self.stop, self.step, self.sequence = position, stop, step, sequence

    cdef inline void reset(self, int64_t count) noexcept:
        cdef int64_t start = 0 if self.cursor is None else self.cursor.position
        cdef int64_t step = 1 if self.cursor is None else self.cursor.step
        set_integer(&self.position.value, INT, start, 0)
        set_integer(&self.stop.value, INT, start + count * step, 0)
        set_integer(&self.step.value, INT, step, 0)

    cdef inline int64_t left(self) noexcept:
        return (self.stop.value.i - self.position.value.i) // self.step.value.i


cdef list leaves_of(Cursor cursor):
    return [cursor] if cursor.parts is None else [leaf for part in cursor.parts for leaf in leaves_of(part)]


@cython.final
cdef class Runner:
    """A loop. Its code begins by assigning `item` or by testing its condition, and then comes its body.

    It is `given` a value for some of its variables, and hands back those that are `assigned`, by name. One transaction
    takes a batch of iterations, by its `inductions`, if the cursor has the `layout` that they were made for. That of a
    `while` is False, and None stands for no batches.
    """

    cdef readonly Code code
    cdef readonly bint returns  # whether its last result is what its function returns, if that has a value
    cdef readonly list results, inductions
    cdef Cell item
    cdef object layout
    cdef list given, saved
    cdef dict assigned
    cdef object error  # that stopped the present run
    cdef object taken  # from the cursor, for the present transaction
    cdef bint may_batch  # in the present run
    cdef bint has_ever_batched
    cdef int64_t start  # of the present run
    cdef int64_t iterations, gain  # at the last commit
    cdef int64_t streak, pace  # the iterations since a transaction last failed, and the nanoseconds of one
    cdef int64_t spell, last_spell  # those since CPython last had to do one, and those between its last two
    cdef int64_t footprint  # the instructions of all the code that the latest run has entered
    cdef int64_t extra  # iterations in the present batch, after the first
    cdef bint breaks
    cdef int watched  # outside any `errstate` of its own

    cdef readonly list ripe  # its own code, and then functions
    cdef readonly int64_t remaining  # iterations, if that is known

    def __cinit__(self, Code code not None, Index body, Cell item, layout, list inductions not None,
                  list given not None, dict assigned not None):
        """A `while` has no item."""
        if layout is not None and not inductions:
            raise ValueError("expected an induction for each part of the layout")
        self.code, self.item, self.layout = code, item, layout
        self.inductions = [<Induction?>each for each in inductions]
        self.given, self.assigned = [<Cell?>cell for cell in given], assigned
        self.returns = "return" in assigned
        self.results, self.saved = [<Cell?>cell for cell in assigned.values()], [Cell() for _ in assigned]
        code.body, code.results = range(code.length)[body], self.results + [x.position for x in self.inductions[:1]]

    cdef inline bint is_ripe(self) noexcept:
        return self.code.is_ripe() or len(ripe_functions) > 0

    cpdef bint wants_compiling(self) except -1:
        """If so, `ripe` says what. None of that will ask again soon, in case nothing comes of it."""
        cdef Code code
        if not self.is_ripe():
            return False
        self.ripe = [self.code] * self.code.is_ripe() + [*ripe_functions]
        ripe_functions.clear()
        for code in self.ripe:
            code.patience = 2 * (code.lag + code.slack) + LEAST_PATIENCE
        return True

    cpdef tuple run(self, dict globals, tuple args, Cursor cursor):
        """Run the iteration that has begun, and those after it. None if the machine is busy.

        Else the variables' values, the iterations, the nanoseconds that they saved, whether it has met a `break`, and
        the error that stopped it. `DONE` stands for no value, and so does an argument that is missing.
        """
        return natives.look_up_strictly(self, (globals, args, cursor))

    def __getitem__(self, tuple given not None):
        """`run`, as an operator, since CPython may run a signal's handler after a call and so lose the outcome."""
        globals, args, cursor = given
        if running_loop is not None or globals is not self.code.globals:
            return None
        cdef tuple outcome = self.run_slice(args, cursor)
        if printed_to is not None:
            try:
                write_printed()
            except BaseException as error:  # the iterations stand, and CPython's next `print` will meet it again
                return *outcome[:4], error
        return outcome

    cdef tuple run_slice(self, tuple args, Cursor cursor):
        global buffer_size, running_loop, run_number, watched
        cdef Policy policy = None
        cdef Index k
        cdef int64_t before = time_for_native
        self.iterations, self.gain, self.breaks, self.start = 0, 0, False, nanoseconds()
        running_loop, run_number, token = self, run_number + 1, None
        cdef bint was_collecting = PyGC_Disable()  # which would run the user's finalizers inside a transaction
        try:
            policy = present_policy()
            watched = self.watched = policy.watched
            buffer_size, token = policy.buffer_size, policy.enter()
            forget_attributes(EVERY_NAME)
            self.code.enter()
            for k in range(min(len(self.given), len(args))):
                if args[k] is not NO_VALUE:
                    unbox(&(<Cell>self.given[k]).value, args[k])
            self.may_batch = self.follow(cursor)
            self.iterate(cursor)
            if self.code.native is not None and self.code.native.is_quick:
                self.code.slack += max(nanoseconds() - self.start - (time_for_native - before), 0) // SLACK_SHARE
            values = [NO_VALUE if (<Cell>x).value.tag == UNBOUND else box(&(<Cell>x).value) for x in self.results]
            return values, self.iterations, self.gain, self.breaks, self.error
        except Exception as error:
            if self.iterations:
                raise
            return [], 0, 0, False, error
        finally:
            self.code.calls, self.error, self.taken = 0, None, None
            try:
                self.finish()
            finally:
                running_loop = None
                if was_collecting:
                    PyGC_Enable()
                if policy is not None:
                    policy.leave(token)

    cdef bint follow(self, Cursor cursor) except -1:
        """Give the inductions their parts of it. Returns whether a batch can take their items."""
        cdef Induction induction
        cdef Value* sequence
        if self.layout is None or self.item is None:
            return self.layout is not None
        cdef bint fits = cursor is not None and cursor.layout() == self.layout
        for induction, leaf in zip(self.inductions, leaves_of(cursor) if fits else [None] * len(self.inductions)):
            induction.cursor, sequence = leaf, &induction.sequence.value
            unbox(sequence, () if leaf is None else (<Cursor>leaf).sequence)  # native code looks at it in any case
            fits &= sequence.tag == ARRAY or type(<object>sequence.o) is not NDARRAY
        return fits

    cdef int iterate(self, Cursor cursor) except -1:
        self.taken = NO_VALUE
        if watched and fetestexcept(watched):
            feclearexcept(ERROR_FLAGS)
        try:
            if self.repeat(cursor) != HAS_ENDED:
                return 0
        except BaseException as error:
            self.error = None if self.extra and isinstance(error, TooLarge) else error
            self.streak, self.spell, self.last_spell = 0, 0, self.spell
        if self.taken is not NO_VALUE:
            cursor.skip(-1)
        return self.roll_back()

    cdef int roll_back(self) except -1:
        for cell, saved in zip(self.results, self.saved):
            copy(&(<Cell>cell).value, &(<Cell>saved).value)
        return undo()

    cdef int repeat(self, Cursor cursor) except -1:
        """Until the loop or its time ends. Returns how the last iteration did."""
        global began, deadline, last_time
        cdef int64_t count
        cdef int outcome
        cdef Index k
        last_time = began = self.start
        cdef int64_t end = began + SLICE
        deadline, self.remaining = end + LONGEST_ITERATION, 0
        while True:
            for k in range(PyList_GET_SIZE(self.results)):
                copy(&(<Cell>PyList_GET_ITEM(self.saved, k)).value, &(<Cell>PyList_GET_ITEM(self.results, k)).value)
            if self.iterations and self.item is not None:
                self.taken = NO_VALUE if cursor is None else cursor.take(NO_VALUE)
                if self.taken is NO_VALUE:
                    return GOES_ON
            self.remaining = 0 if cursor is None else cursor.left()
            self.extra = self.size_batch(INT64_MAX if cursor is None else self.remaining) if self.may_batch else 0
            outcome = self.try_batch() if self.extra else self.attempt()
            if outcome == HAS_ENDED:
                return HAS_ENDED
            commit()
            count = self.count_batch(outcome)
            self.has_ever_batched |= count > 1
            if cursor is not None:
                cursor.skip(count - 1)
            if self.may_batch:
                last_time = nanoseconds()
            self.pace, began = (last_time - began) // count, last_time
            self.taken, self.breaks = NO_VALUE, outcome != GOES_ON
            self.iterations, self.streak, self.spell = self.iterations + count, self.streak + count, self.spell + count
            if self.breaks or last_time > end or self.is_ripe():
                return outcome

    cdef inline int64_t size_batch(self, int64_t most) noexcept:
        """How many iterations follow the first. A failure undoes them all, so it stops short of a foreseeable one."""
        if self.code.native is not None and not self.has_ever_batched and self.pace > BRIEF_ITERATION:
            return 0  # its code has no way to the next iteration, and would have to be compiled again
        if self.spell <= self.last_spell:  # a program may plot at every hundredth step
            most = min(most, max(self.last_spell - self.spell - 1, 0))
        return min(most, self.streak // 4, LONGEST_BATCH // (self.pace + 1))

    cdef int try_batch(self) except -1:
        """If it fails, its first iteration is done alone, since CPython need only do the one that is to blame."""
        try:
            return self.attempt()
        except Exception as error:
            if last_time > deadline or (not isinstance(error, Refusal) and is_from_signal(error)):
                raise
        self.start_again()
        self.streak = self.extra = 0
        return self.attempt()

    cdef int attempt(self) except -1:
        """All of a transaction but its commit."""
        global culprit
        cdef int outcome = MISSED
        culprit = None
        try:
            outcome = self.transact()
        except Miss:
            pass
        if outcome >= MISSED:
            blame(self.code, outcome)
            self.start_again()
            outcome = self.transact()
        if outcome != HAS_ENDED and watches_endings():
            self.check_endings()
        if outcome != HAS_ENDED and additions:
            make_additions()
        return outcome

    cdef int start_again(self) except -1:
        self.roll_back()
        watch_for(self.watched)
        feclearexcept(ERROR_FLAGS)
        return 0

    cdef int check_endings(self) except -1:
        cdef Cell cell, saved
        for cell, saved in zip(self.results, self.saved):
            if cell.value.tag != saved.value.tag or cell.value.o != saved.value.o:
                check_dropped(&saved.value)
        return check_replaced()

    cdef inline int64_t count_batch(self, int outcome) noexcept:
        """Its iterations. A `while` that runs out has counted one more."""
        cdef int64_t left = (<Induction>PyList_GET_ITEM(self.inductions, 0)).left() if self.extra else 0
        return 1 + self.extra - left - (outcome == RUNS_OUT)

    cdef int transact(self) except -1:
        global gain
        cdef Value outcome
        cdef int64_t compilable = uncompilable - executed  # once the instructions from here on have been added
        for induction in self.inductions:
            (<Induction>induction).reset(self.extra)
        gain, outcome.tag, outcome.i = ITERATION_GAIN, UNBOUND, GOES_ON
        if self.iterations:
            if self.item is not None:
                unbox(&self.item.value, self.taken)
            execute(self.code.instructions, &outcome)
        if outcome.i == HAS_ENDED:
            check_errors()
            return HAS_ENDED
        if self.code.native is None or culprit is not None:
            execute(self.code.instructions + self.code.body, &outcome)
            check_errors()
            compilable += executed - uncompilable
            self.gain += gain + compilable * INSTRUCTION_GAIN
            count_interpreted(self.code, compilable, self.count_batch(outcome.i))
            return outcome.i
        outcome.i = self.code.native.call()
        if outcome.i < MISSED:
            check_errors()
            check_pins()
            self.gain += max(gain, 0) + (compilable + executed - uncompilable) * (INSTRUCTION_GAIN + 2 * NATIVE_GAIN)
            self.code.compiled += self.count_batch(outcome.i)
        return outcome.i

    cdef int finish(self) except -1:
        """Write the globals back, and let go of every object."""
        cdef Global cell
        cdef Code code
        cdef Callee callee
        cdef Index k
        try:
            for cell in assigned_globals:
                if cell.is_assigned:
                    cell.globals[cell.name] = box(&cell.value)
        finally:
            for cell in loaded_globals:
                cell.is_loaded = cell.is_assigned = False
                release(&cell.value)
            self.footprint = 0
            for code in used_codes:
                self.footprint, code.resident = self.footprint + code.length, None
                for k in range(code.cell_count):
                    release(code.values[k])
                if code.returned is not None:
                    release(&code.returned.value)
            for callee in remembering:
                callee.owner = None
                release(&callee.found.value)
            for callee in recent_callees:
                if callee.kind == FUNCTION or callee.kind == WRAPPER:  # what it holds must not outlive it
                    callee.function = None
            for induction in self.inductions:
                (<Induction>induction).cursor = None
            for saved in self.saved:
                release(&(<Cell>saved).value)
            del assigned_globals[:], loaded_globals[:], used_codes[:], remembering[:], recent_callees[:]
        return 0
