# The policy on floating-point errors, which `policy.py` reads and each run of compiled code checks.

@cython.final
cdef class Policy:
    """What the program wants done about floating-point errors.

    Its `strictness` is 0 if it hears of none, 1 if at most by a warning, and 2 if one might raise or run its code.

    The cycle collector is off while the context changes. Python 3.11 would else run finalizers in the midst of that,
    and crash if their compiled code changed it too.
    """

    def __cinit__(self, variable, trap, int watched, int strictness, tuple strict_filter, Py_ssize_t buffer_size):
        """`variable` holds NumPy's `errstate`. Under `trap`, all errors that are `watched` raise.

        `strict_filter` does as much for the warnings of NumPy's Python. It is None if a repeat of one would not show.
        """
        self.variable, self.state, self.filters = variable, get_value(variable, None), list(warnings.filters)
        self.trap, self.watched, self.strictness, self.buffer_size = trap, watched, strictness, buffer_size
        self.shower, self.strict_filter = warnings.showwarning, strict_filter

    cdef inline bint holds(self) except -1:
        has_same_filters = WARNINGS["filters"] == self.filters and WARNINGS["showwarning"] is self.shower
        return has_same_filters and get_value(self.variable, None) is self.state

    cpdef enter(self):
        """Until `leave`, what the program would hear of raises, so that CPython can do the work and give it once."""
        if self.strict_filter is not None and is_alone():  # other threads share the filters
            WARNINGS["filters"].insert(0, self.strict_filter)
        if not self.watched:
            return None
        cdef bint was_collecting = PyGC_Disable()
        try:
            return PyContextVar_Set(self.variable, self.trap)
        finally:
            if was_collecting:
                PyGC_Enable()

    cpdef leave(self, token):
        if self.strict_filter is not None and self.strict_filter in WARNINGS["filters"][:1]:
            del WARNINGS["filters"][0]
        if token is None:
            return
        cdef bint was_collecting = PyGC_Disable()
        try:
            PyContextVar_Reset(self.variable, token)
        finally:
            if was_collecting:
                PyGC_Enable()


cdef Policy policy = None
cdef dict WARNINGS = vars(warnings)


cpdef Policy present_policy():
    global policy
    if policy is None or not policy.holds():
        policy = compiler.read_policy()
    return policy
