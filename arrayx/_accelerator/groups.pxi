# Even a site that is off costs three bytecodes, which is much in a tight loop of plain Python. So the sites of a
# function, and those of an innermost loop, are also switched off together.

cdef class Members:
    cdef readonly list sites
    cdef object code, original, function

    def __init__(self, code=None, original=None):
        """A function's has its code with sites and without. A loop has its body in both forms, and asks."""
        self.sites, self.code, self.original, self.on = [], code, original, True

    def add(self, Meter site not None):
        self.sites.append(site)
        site.groups += (self,)

    cdef int rest(self) except -1:
        """If none of its sites is busy, and one is asleep. That one switches it on again when it is woken."""
        cdef bint has_sleeper = False
        cdef int64_t now = nanoseconds()
        for site in self.sites:
            has_sleeper |= (<Meter>site).is_asleep
            if (<Meter>site).is_busy(now):
                return 0
            if self.code is None and (<Meter>site).duration >= LIGHT and not (<Meter>site).is_asleep:
                return 0  # an outer loop must go on being timed, or nothing would wake the sleepers
        if not has_sleeper:
            return 0
        self.on = False
        if self.code is not None and self.function is None:
            self.function = function_of(self.code)
        return self.replace(self.code, self.original)

    cdef int resume(self) except -1:
        for site in self.sites if not self.on else ():
            (<Meter>site).countdown = 0  # its arrays may have grown
        self.on = True
        return self.replace(self.original, self.code)

    cdef int replace(self, old, new) except -1:
        if self.function is not None and <object>PyFunction_GetCode(self.function) is old:
            self.function.__code__ = new
        return 0


class Group(Members):
    __slots__ = ("on",)


cdef object function_of(code):
    """The running function, if it can be found by its name."""
    first, *rest = code.co_qualname.split(".")
    found = (<dict>PyEval_GetGlobals()).get(first) if type(<object>PyEval_GetGlobals()) is dict else None
    for name in rest:
        found = member(found, name) if PyType_Check(found) else None
    found = found.fget if type(found) is property else found
    found = found.__func__ if type(found) in (staticmethod, classmethod) else found
    return found if type(found) is FunctionType and <object>PyFunction_GetCode(found) is code else None
