# Floating-point errors under NumPy's semantics. The core remembers what `_core/float_errors.py` last read.

cdef object ERROR_STATE = next(iter(QUIET))  # NumPy's context variable
cdef dict WARNINGS = vars(warnings)
cdef object latest_error_state = None, first_filter = None
cdef list latest_filters = []
cdef Py_ssize_t filter_count = 0
cdef bint latest_traps = False, latest_raises = False
cdef int latest_warns = 0  # good after `traps_errors`, until Python next runs


cdef inline bint has_same_filters() except -1:
    """Python's functions replace the list or add at one of its ends."""
    filters = WARNINGS["filters"]
    if filters is not latest_filters or len(latest_filters) != filter_count:
        return False
    return not filter_count or latest_filters[0] is first_filter


cdef int read_policy() except -1:
    global latest_error_state, latest_traps, latest_raises, latest_warns, latest_filters, first_filter, filter_count
    state, filters = get_value(ERROR_STATE, None), WARNINGS["filters"]
    latest_traps, latest_raises, latest_warns = float_errors.read_policy()
    latest_error_state, latest_filters, filter_count = state, filters, len(filters)
    first_filter = filters[0] if filters else None
    return 0


cpdef inline bint traps_errors() except -1:
    """Whether `errstate` or a filter asks for more than warnings, which only NumPy itself can give at the call."""
    cdef PyObject* state = context_value(ERROR_STATE)
    if unlikely((state if state else <PyObject*>None) != <PyObject*>latest_error_state or not has_same_filters()):
        read_policy()
    return latest_traps or (latest_raises and default_place().on_host)


cdef inline int warns_at(Place place, bint as_numpy) noexcept:
    return latest_warns if as_numpy and place.on_host else 0


cdef inline void start_watching(int warns, bint is_numpys) noexcept:
    if warns:
        forget_errors(is_numpys)


cdef inline int warn_of_errors(int warns, const Blame* suspects, bint is_numpys) except -1:
    """After work that was done at once, and is in its place."""
    cdef Blame blame
    if warns:
        memset(&blame, 0, sizeof(Blame))
        check_errors(&blame, suspects, is_numpys)
        if unlikely(is_blamed(&blame)):
            float_errors.warn([blame.ops[k] * (warns >> k & 1) for k in range(<int>ERROR_KINDS)])
    return 0
