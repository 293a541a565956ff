from cpython.object cimport PyObject
from libc.stdint cimport uint64_t


cdef extern from "lists.h":
    pass

cdef extern from "python_api.h":
    ctypedef uint64_t uint128 "unsigned __int128"
    bint likely "usually"(bint condition)  # these keep the common case of a hot path in a straight line
    bint unlikely "rarely"(bint condition)
    Py_ssize_t references "Py_REFCNT"(PyObject* value)
    PyObject* exporter_of "PyMemoryView_GET_BASE"(PyObject* memory)
    bint product_overflows "__builtin_mul_overflow"(Py_ssize_t a, Py_ssize_t b, Py_ssize_t* result)
    bint sum_overflows "__builtin_add_overflow"(Py_ssize_t a, Py_ssize_t b, Py_ssize_t* result)
    void* this_thread "(void*)(size_t)PyThread_get_thread_ident"()
    object new_instance(object base, object kind, object no_arguments)
    bint plain_integer(PyObject* item, Py_ssize_t* value)
    Py_ssize_t plain_slice(PyObject* item, Py_ssize_t length, Py_ssize_t* start, Py_ssize_t* step)
    PyObject* context_value(object variable)
    PyObject** tuple_items(object items)
    Py_ssize_t tuple_size "Py_SIZE"(object items)
    int set_member(object kind, object name, object member) except -1
    int expose_slot(object kind, object name, object model) except -1
    object attribute_of_type "PyType_Type.tp_getattro"(object kind, object name)
    void set_name(object kind, const char* name)
    void use_vectorcall(object function, void** slot, object base)
    object vectorcall "PyObject_Vectorcall"(object function, PyObject** values, size_t count, PyObject* names)
    object call_by_vectorcall "PyVectorcall_Call"(object function, object args, object kwargs)
    Py_ssize_t positional_count "PyVectorcall_NARGS"(size_t count_and_flag)
    PyObject* remembered_item(object items, object key, Py_ssize_t* position)
    object new_ndarray(object dtype, int ndim, Py_ssize_t* shape, Py_ssize_t* strides, char* data, bint writable,
                       object base)
    object new_owner(object dtype, int ndim, Py_ssize_t* shape, Py_ssize_t* strides)
    int trailing_zeros "__builtin_ctzll"(size_t value)
    bint is_unnamed_argument(PyObject* value)
    bint is_weakly_held(PyObject* value)
    char* scalar_value(object scalar)
    int export_buffer(object exporter, Py_buffer* view, int flags) except -1
    object new_scalar(char* data, object dtype)
    enum:
        MOST_RECYCLED
    ctypedef struct Recycler:
        pass
    ctypedef void (*Destructor)(PyObject*) noexcept
    void start_recycling(Recycler* recycler, object kind, Destructor deallocate)
    void recycle(Recycler* recycler, PyObject* dead, Destructor empty)
    void set_references "Py_SET_REFCNT"(PyObject* value, Py_ssize_t count)
    object take_reference "(PyObject*)"(PyObject* owned)
    object reuse(Recycler* recycler, object no_arguments)
    PyObject* raise_if_set "PyErr_Occurred"() except *
