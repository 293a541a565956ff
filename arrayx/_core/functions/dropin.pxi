# NumPy's functions whose bodies are in Python.


cdef object unless_refused(function, const Arguments* given):
    """None if arrayx refuses the call. NumPy then takes it, since it knows more arguments and has its own errors."""
    try:
        result = vectorcall(function, given.values, given.count, given.names)
    except (TypeError, ValueError, IndexError, OverflowError) as refusal:
        return declined(refusal)
    return declined("its arguments are not ones that the engine takes") if result is NotImplemented else result


cdef class Composite(Function):
    """A function that `recipe` says in NumPy's others. That returns None if it cannot help."""

    cdef object recipe

    def __init__(self, function, recipe):
        super().__init__(function, True)
        self.recipe = recipe

    cdef object attempt(self, const Arguments* given):
        x = <object>given.values[0] if given.count else None
        if (type(x) is list or type(x) is tuple) and x:
            x = x[0]
        return unless_refused(self.recipe, given) if isinstance(x, Array) else None


cdef struct Survey:  # of the arguments of a call
    Py_ssize_t largest  # the elements in one of our arrays that has an axis, or -1
    bint on_host, in_c_order, is_plain


cdef object surveyed(value, Survey* survey, int depth):
    """`value` with the standard's semantics."""
    cdef Py_ssize_t[MOST_AXES] order
    cdef Array x
    if value is None or type(value) is int or type(value) is float or type(value) is bool or type(value) is str:
        return value
    if is_array(<PyObject*>value):
        x = alias_of(value, as_numpy=False)
        survey.largest = max(survey.largest, x.layout.size if x.layout.ndim else -1)
        survey.on_host &= x.place.on_host
        survey.in_c_order &= not find_own_order(order, &x.layout)
        return x
    if (type(value) is tuple or type(value) is list) and depth < 3 and len(value) <= MOST_AXES:
        items = [surveyed(item, survey, depth + 1) for item in value]
        return items if type(value) is list else tuple(items)
    if cnp.PyArray_CheckExact(value):
        survey.in_c_order &= (<cnp.ndarray>value).ndim < 2 or cnp.PyArray_IS_C_CONTIGUOUS(<cnp.ndarray>value)
    elif not isinstance(value, cnp.generic):
        survey.is_plain = False
    return value


cdef object as_dropin(result, bint is_view):
    if type(result) is tuple:
        return tuple([as_dropin(item, is_view) for item in <tuple>result])
    if type(result) is not Array:
        return result
    return alias_of(result, as_numpy=True) if is_view or (<Array>result).layout.ndim else as_numpy_scalar(result)


cdef class Delegated(Function):
    """A function of NumPy's whose body is arrayx's own, which `spelling` calls given NumPy's arguments.

    On `cpu` it takes over from `least` elements on, where fusing repays its Python. Unless it `gives_view`, it leaves
    arrays in another order than C's to the forwarding rule, whose result follows that.
    """

    cdef object spelling
    cdef Py_ssize_t least
    cdef bint gives_view, takes_out

    def __init__(self, function, spelling, Py_ssize_t least=0, bint gives_view=False, bint takes_out=False):
        super().__init__(function, True)
        self.spelling, self.least, self.gives_view, self.takes_out = spelling, least, gives_view, takes_out

    cdef object attempt(self, const Arguments* given):
        cdef Survey survey = Survey(largest=-1, on_host=True, in_c_order=True, is_plain=True)
        cdef Arguments plain = given[0]
        cdef Py_ssize_t k
        cdef list values = [surveyed(<object>given.values[k], &survey, 1) for k in range(given.count + given.keywords)]
        out = given_out = None
        if given.keywords and "out" in <tuple>given.names:
            names = list(<tuple>given.names)
            k = given.count + names.index("out")
            out, given_out, names = values.pop(k), <object>given.values[k], tuple([x for x in names if x != "out"])
            plain.keywords, plain.names = len(names), names_or_null(names)
        plain.values = tuple_items(values)
        if survey.largest < (self.least if survey.on_host else 0):
            return None
        if not survey.is_plain or traps_errors():
            return declined("only NumPy knows one of its arguments, or its `errstate`")
        if not survey.in_c_order and not self.gives_view:
            return declined("an argument is not in C order")
        if out is not None and (type(out) is not Array or not self.takes_out):
            return None
        result = unless_refused(self.spelling, &plain)
        if out is None or type(result) is not Array:
            return as_dropin(result, self.gives_view)
        fits = (<Array>result).code == (<Array>out).code and same_shape(&(<Array>result).layout, &(<Array>out).layout)
        return given_out if fits and assign(out, result) else None


cdef class ArrayMetaclass(type):
    """Leaves the attributes of its classes to a subclass's `_look_up`, but for one that NumPy asks at each op."""

    def __getattribute__(cls, str name):
        return attribute_of_type(cls, name) if name == "__array_ufunc__" else type(cls)._look_up(cls, name)
