# Python would search our functions and classes for cycles again and again, four times at its exit alone, and then free
# them one by one. That takes a third as long as importing them, so we hide them from the collector.

cdef extern from "Python.h":
    bint PyObject_GC_IsTracked(value)
    void PyObject_GC_UnTrack(void* value)

cdef tuple DEFINITIONS = (FunctionType, type)
cdef frozenset PARTS = frozenset([
    tuple, frozenset, FunctionType, CellType, property, classmethod, staticmethod, _tuplegetter, MemberDescriptorType,
    GetSetDescriptorType, GenericAlias, UnionType,
])
cdef dict kept = {}  # our modules. At its exit Python clears the variables of those that are alive, and so our caches


def keep_definitions():
    """Those of our modules and LLVM's that have been imported since the last call."""
    cdef list pending = []
    for name, module in modules.copy().items():
        if type(module) is ModuleType and name not in kept and str(name).startswith(("arrayx.", "llvmlite.")):
            kept[name] = module
            pending += [x for x in [*vars(module).values()] if type(x) in DEFINITIONS and x.__module__ == name]
    while pending:
        value = pending.pop()
        if PyObject_GC_IsTracked(value):
            Py_INCREF(value)
            PyObject_GC_UnTrack(<void*>value)
            for part in get_referents(value):
                if type(part) in PARTS or (type(part) is dict and type(value) is type):
                    pending.append(part)
