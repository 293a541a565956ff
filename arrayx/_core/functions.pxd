from cpython.object cimport PyObject

from arrayx._core.python_api cimport tuple_items, tuple_size

cdef struct Arguments:  # of a call, as Python's vectorcall passes them
    PyObject** values  # those by position, and then those by name
    Py_ssize_t count, keywords
    PyObject* names


cdef class Function:
    cdef void* vectorcall
    cdef object general
    cdef bint as_numpy
    cdef bint finds_lengths  # whether `attempt` itself asks for those that it needs
    cdef dict __dict__
    cdef object __weakref__

    cdef object attempt(self, const Arguments* given)
    cdef object call(self, const Arguments* given)


cdef inline bint bind(const Arguments* given, int required, int positional, tuple names, PyObject** args) except -1:
    """Put the arguments in `args`: the `required` ones, and then those with `names`, which are NULL if not given.

    False if they do not fit, or if more than `positional` come by position.
    """
    cdef Py_ssize_t k, at, count = required + tuple_size(names)
    if not required <= given.count <= positional:
        return False
    for k in range(count):
        args[k] = given.values[k] if k < given.count else NULL
    for k in range(given.keywords):
        at = given.count
        while at < count and <str>tuple_items(names)[at - required] != <str>tuple_items(<object>given.names)[k]:
            at += 1
        if at == count:
            return False
        args[at] = given.values[given.count + k]
    return True


cdef inline object or_default(PyObject* argument, default):
    return default if argument == NULL else <object>argument
