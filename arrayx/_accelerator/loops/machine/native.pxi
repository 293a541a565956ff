# Running native code, which `lowering/` makes of a loop or a function.

cdef enum:
    # In nanoseconds.
    NATIVE_GAIN = 6  # over interpreting an instruction
    LEAST_PATIENCE = 1_000_000

cdef enum:
    SLACK_SHARE = 3  # optimising saves about one part in this many
    TIMED_STEP = 251  # one in so many of those that the machine does for native code
    MOST_STACK = 1 << 17  # bytes, for the functions that are running. A thread may have little more

cdef int64_t steps_for_native = 0, time_for_native = 0  # which no optimising would save
cdef int64_t stack_used = 0
cdef int64_t began = 0  # the present transaction, or about then
cdef Code culprit = None  # whose guard has failed, so that the machine must interpret the transaction
cdef dict ripe_functions = {}  # for which compiling should be considered
cdef double[<int>MOST_ELEMENTS] room  # native code's scratch memory

cdef enum:  # what a loop's code returns. From MISSED on, it is the number of a guard of native code
    GOES_ON, BREAKS, HAS_ENDED, RUNS_OUT, MISSED

ctypedef int (*Entry)(const uintptr_t* table) except -1


@cython.final
cdef class Native:
    """A function of a table of addresses, with the code that it inlines and the globals that it reads."""

    cdef Entry entry
    cdef uintptr_t* table
    cdef readonly list codes
    cdef list global_cells
    cdef Cell scratch
    cdef object kept
    cdef int64_t run, frame_bytes
    cdef readonly bint is_quick  # to compile, and so not optimised

    def __cinit__(self, uintptr_t entry, list table not None, list codes not None, list global_cells not None,
                  Cell scratch not None, kept, int64_t frame_bytes, *, bint is_quick):
        self.entry, self.codes, self.global_cells = <Entry>entry, codes, global_cells
        self.scratch, self.kept, self.frame_bytes, self.is_quick = scratch, kept, frame_bytes, is_quick
        self.table = <uintptr_t*>zeroed(len(table), sizeof(uintptr_t))
        for k, address in enumerate(table):
            self.table[<Index>k] = address

    def __dealloc__(self):
        PyMem_Free(self.table)

    cdef int call(self) except -1:
        """The inlined functions count as running, so that a call which is not inlined saves their cells."""
        global is_sealed, stack_used
        cdef Index entered = 0
        if self.run != run_number:
            for cell in self.global_cells:
                (<Global?>cell).fetch()
            self.run = run_number
        stack_used += self.frame_bytes
        try:
            for code in self.codes:
                (<Code?>code).enter()
                entered += 1
            return self.entry(self.table)
        except Miss:
            return MISSED
        finally:
            is_sealed, stack_used = False, stack_used - self.frame_bytes
            release(&self.scratch.value)
            while entered:
                entered -= 1
                (<Code>self.codes[entered]).leave()


cdef bint blame(Code code, int outcome) except -1:
    """Unless a function that it has called has failed first."""
    global culprit
    if culprit is None:
        culprit = code
        code.misses.add(outcome - MISSED)
    return culprit is code


cdef inline void count_interpreted(Code code, int64_t compilable, int64_t runs) noexcept:
    """Native code is not made again for another's failure."""
    if culprit is None or culprit is code or code.native is None:
        code.lag, code.interpreted = code.lag + compilable * NATIVE_GAIN, code.interpreted + runs


cdef int run_function(Code code, Value* returned) except -1:
    """Its cells have their arguments. A guard that fails in native code ends the whole transaction."""
    global gain, uncompilable
    cdef int64_t compilable = executed - uncompilable, first = executed, before = gain
    cdef int outcome
    if code.native is None or culprit is not None or stack_used + code.native.frame_bytes > MOST_STACK:
        execute(code.instructions, returned)
        compilable = executed - uncompilable - compilable
        count_interpreted(code, (compilable + 1) // 2, 1)  # it gains less than if it were inlined
        code.worth += (gain - before + compilable * (INSTRUCTION_GAIN + NATIVE_GAIN) - code.worth) // 8
    else:
        outcome = code.native.call()
        if outcome >= MISSED:
            code.lag += (nanoseconds() - began) * blame(code, outcome)
            raise Miss
        hand_on(returned, &code.returned.value)
        gain, uncompilable = max(gain, before + code.worth), executed - compilable
        code.slack += (executed - first + code.length // 2) * code.native.is_quick
    if code.is_ripe():
        ripe_functions[code] = None
    return 0
