# Floating-point errors under NumPy's semantics. The core remembers what `_core/float_errors.py` last read.

cdef object ERROR_STATE = next(iter(QUIET))  # NumPy's context variable
cdef dict WARNINGS = vars(warnings)
cdef object latest_error_state = None, first_filter = None
cdef list latest_filters = []
cdef Py_ssize_t filter_count = 0, filters_position = 0
cdef bint latest_traps = False, latest_raises = False
cdef int latest_warns = 0  # good after `traps_errors`, until Python next runs


cdef inline bint has_same_filters() except -1:
    """Python's functions replace the list or add at one of its ends."""
    cdef PyObject* filters = remembered_item(WARNINGS, "filters", &filters_position)
    if filters != <PyObject*>latest_filters or tuple_size(latest_filters) != filter_count:
        return False
    return not filter_count or tuple_items(latest_filters)[0] == <PyObject*>first_filter


cdef int read_policy() except -1:
    global latest_error_state, latest_traps, latest_raises, latest_warns, latest_filters, first_filter, filter_count
    state, filters = get_value(ERROR_STATE, None), WARNINGS["filters"]
    latest_traps, latest_raises, latest_warns = float_errors.read_policy()
    latest_error_state, latest_filters, filter_count = state, filters, len(filters)
    first_filter = filters[0] if filters else None
    return 0


@atexit.register
def _forget_policy():
    """A handler or a filter of the program's would keep its globals past Python's exit, and its files unflushed."""
    global latest_error_state, latest_filters, first_filter
    latest_error_state, latest_filters, first_filter = None, [], None


cpdef inline bint traps_errors() except -1:
    """Whether `errstate` or a filter asks for more than warnings, which only NumPy itself can give at the call."""
    cdef PyObject* state = context_value(ERROR_STATE)
    if unlikely((state if state else <PyObject*>None) != <PyObject*>latest_error_state or not has_same_filters()):
        read_policy()
    return latest_traps or (latest_raises and default_place().on_host)


cdef inline int warns_at(Place place, bint as_numpy) noexcept:
    return latest_warns if as_numpy and place.on_host else 0


cdef struct Watch:  # for errors in work that is done at once
    int warns
    bint is_numpys  # whether its routine is
    bint began_clear, has_errors


cdef inline void clear_errors(Watch* watch) noexcept:
    """Before work that cannot be done twice."""
    if watch.warns:
        forget_errors(watch.is_numpys)
        watch.began_clear = True


cdef inline bint must_repeat(Watch* watch) noexcept:
    """Reading the flags takes as long as a small op, so that is done only afterwards. Any found may then be older."""
    watch.has_errors = watch.warns and raised_errors(watch.is_numpys)
    if likely(not watch.has_errors) or watch.began_clear:
        return False
    clear_errors(watch)
    return True


cdef int warn_of_errors(const Watch* watch, const Blame* suspects) except -1:
    """If it `has_errors`, once the result is in its place."""
    cdef Blame blame
    memset(&blame, 0, sizeof(Blame))
    check_errors(&blame, suspects, watch.is_numpys)
    if is_blamed(&blame):
        float_errors.warn([blame.ops[k] * (watch.warns >> k & 1) for k in range(<int>ERROR_KINDS)])
    return 0
