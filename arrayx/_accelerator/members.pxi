# What compiled code needs in order to look at objects without running any of their code.

cpdef member(kind, str name):
    """What a class or one of its bases has under this name, or None."""
    if not PyType_Check(kind) or name is None:
        raise TypeError("expected a class and a name")
    cdef PyObject* found = find_member(<PyTypeObject*>kind, name)
    return None if found == NULL else <object>found


cdef tuple PLAIN_DESCRIPTORS = (FunctionType, MemberDescriptorType, staticmethod, _tuplegetter)


cpdef attribute(value, str name):
    """`getattr`, unless that would run code. For a property it is the property itself."""
    if not has_plain_attributes(value):
        raise TypeError(f"a {type(value).__name__} has its own way of finding attributes")
    found = member(type(value), name)
    if type(found) is property:
        return found
    is_plain = type(found) in PLAIN_DESCRIPTORS or (type(found) is classmethod and type(found.__func__) is FunctionType)
    if is_descriptor(found) and not is_plain:
        raise TypeError(f"`{name}` is computed by a {type(found).__name__}")
    return getattr(value, name)


def code_of(function, /):
    """The code that a function runs, whatever its `__code__` says."""
    return <object>PyFunction_GetCode(function)


def note_modified(type kind not None, /):
    PyType_Modified(kind)
