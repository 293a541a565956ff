cdef class Function:
    cdef object general
    cdef bint as_numpy
    cdef bint finds_lengths  # whether `attempt` itself asks for those that it needs
    cdef dict __dict__
    cdef object __weakref__

    cdef object attempt(self, tuple args, dict kwargs)
    cdef object call(self, tuple args, dict kwargs)
