# Which classes leave their objects plain. Native code asks the same of an object that it has not made.

cdef object OWN_CLASS = vars(object)["__class__"]
NUMPY_HOOKS = ("__array__", "__array_interface__", "__array_struct__", "__array_priority__")  # also on an object
cdef tuple CLASS_HOOKS = (*NUMPY_HOOKS, "__array_ufunc__", "__array_wrap__", "__getitem__", "__len__", "__buffer__")


cpdef bint gets_plainly(kind) except -1:
    """Whether it has neither a `__getattr__` nor a `__getattribute__` of its own."""
    return isinstance(kind, type) and has_generic_get(kind)


cpdef bint sets_plainly(kind, str name) except -1:
    """Whether setting the attribute runs no code."""
    found = member(kind, name)
    runs_code = has_member(type(found), "__set__") or has_member(type(found), "__delete__")
    return has_generic_set(kind) and (type(found) is MemberDescriptorType or not runs_code)


cpdef bint has_own_class(kind) except -1:
    """Whether the `__class__` of its objects is their type."""
    return gets_plainly(kind) and member(kind, "__class__") is OWN_CLASS


cpdef bint class_passes_numpy(kind) except -1:
    if not has_own_class(kind) or member(kind, "__new__") is not member(object, "__new__"):
        return False
    for name in CLASS_HOOKS:
        if has_member(kind, name):
            return False
    return True
