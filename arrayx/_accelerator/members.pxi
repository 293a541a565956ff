# What compiled code needs in order to look at objects without running any of their code.

cdef enum:
    FIRST_ITEMS = 4
    MOST_ATTRIBUTES = 64
    MOST_SEARCHED = 2000


cpdef member(kind, str name):
    """What a class or one of its bases has under this name, or None."""
    if not PyType_Check(kind) or name is None:
        raise TypeError("expected a class and a name")
    cdef PyObject* found = find_member(<PyTypeObject*>kind, name)
    return None if found == NULL else <object>found


cdef tuple PLAIN_DESCRIPTORS = (FunctionType, MemberDescriptorType, staticmethod, _tuplegetter)


cdef bint is_computed(found) except -1:
    """Whether this member of a class runs code to give an attribute."""
    is_plain = type(found) in PLAIN_DESCRIPTORS or (type(found) is classmethod and type(found.__func__) is FunctionType)
    return is_descriptor(found) and not is_plain


cpdef attribute(value, str name):
    """`getattr`, unless that would run code. For a property it is the property itself."""
    if not has_plain_attributes(value):
        raise Refusal(f"it uses `{name}` of a {type(value).__name__}, which has its own way of finding attributes")
    found = member(type(value), name)
    if type(found) is property:
        return found
    if is_computed(found) and not is_hidden(found, value, name):
        raise Refusal(f"it uses `{name}` of a {type(value).__name__}, which a {type(found).__name__} computes")
    return getattr(value, name)


cdef bint is_hidden(found, value, str name) except -1:
    """Whether the object has its own attribute in place of the class's, as once a `cached_property` has run."""
    if is_data_descriptor(found) or not Py_TYPE(value).tp_dictoffset:
        return False
    return dict.__contains__(PyObject_GenericGetDict(value, NULL), name)


def code_of(function, /):
    """The code that a function runs, whatever its `__code__` says."""
    return <object>PyFunction_GetCode(function)


def note_modified(type kind not None, /):
    PyType_Modified(kind)


def holds_numpy(list values not None):
    """Whether one of NumPy's objects or modules is among them, or near them in their attributes and first items."""
    cdef Py_ssize_t k = 0
    while k < min(len(values), <Py_ssize_t>MOST_SEARCHED):
        value, k = values[k], k + 1
        kind = type(value)
        if strncmp(Py_TYPE(value).tp_name, "numpy.", 6) == 0:
            return True
        if kind is ModuleType:
            if str(vars(value).get("__name__")).startswith("numpy"):
                return True
        elif kind is list or kind is tuple:
            values += value[:FIRST_ITEMS]
        elif kind is dict:
            values += islice(value.values(), MOST_ATTRIBUTES)
        elif kind is not FunctionType and not PyType_Check(value) and kind is not set:
            values += get_referents(value)[:MOST_ATTRIBUTES]
    return False


cdef bint has_finalizers = False


def set_finalizers(bint are_there):
    """Whether the program's own code may run when an object ends."""
    global has_finalizers
    has_finalizers = are_there


cdef bint watches_endings() noexcept:
    return has_finalizers


cdef bint may_finalize(value) except -1:
    """Whether it is or holds an object whose end the program could notice. One that holds very much counts."""
    cdef list found = [value]
    cdef set seen = {id(value)}
    for value in found:
        if type(value) is FunctionType:
            parts = value.__closure__, value.__defaults__
        elif PyType_Check(value) or type(value) is ModuleType:
            continue
        elif member(type(value), "__del__") is not None or getweakrefcount(value) or len(found) > MOST_SEARCHED:
            return True
        else:
            parts = get_referents(value)
        for part in parts:
            if type(part) not in (int, float, str) and id(part) not in seen:
                seen.add(id(part))
                found.append(part)
    return False
