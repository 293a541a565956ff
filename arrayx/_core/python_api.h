/* The calls of Python's and NumPy's C APIs that are awkward to spell in Cython. */
#include <Python.h>
#include <numpy/arrayobject.h>
#include <numpy/arrayscalars.h>

/* An instance of `kind`, a subclass of `base`, made without the subclass's own `__new__`. */
static inline PyObject *new_instance(PyObject *base, PyObject *kind, PyObject *no_arguments) {
    return ((PyTypeObject *)base)->tp_new((PyTypeObject *)kind, no_arguments, NULL);
}

static inline PyObject **tuple_items(PyObject *items) { return PySequence_Fast_ITEMS(items); }

/* What `PySlice_Unpack` gives for a slice with no step whose ends are Python integers or None. Else false. */
static inline int unpack_plain(PyObject *items, Py_ssize_t *start, Py_ssize_t *stop, Py_ssize_t *step) {
    const PySliceObject *slice = (PySliceObject *)items;
    int first_overflows = 0, last_overflows = 0;
    if (slice->step != Py_None || (slice->start != Py_None && !PyLong_CheckExact(slice->start)) ||
        (slice->stop != Py_None && !PyLong_CheckExact(slice->stop)))
        return 0;
    *start = slice->start == Py_None ? 0 : PyLong_AsLongAndOverflow(slice->start, &first_overflows);
    *stop = slice->stop == Py_None ? PY_SSIZE_T_MAX : PyLong_AsLongAndOverflow(slice->stop, &last_overflows);
    *step = 1;
    return !first_overflows && !last_overflows;
}

/* `setattr` refuses an extension type. */
static int set_member(PyObject *kind, PyObject *name, PyObject *member) {
    const int status = PyDict_SetItem(((PyTypeObject *)kind)->tp_dict, name, member);
    PyType_Modified((PyTypeObject *)kind);
    return status;
}

/* Cython lists a binary operator as a plain method, which has no signature, and which a subclass can only reach by a
   look-up on every call. This lists the slot instead, as `model`, the same operator of a class written in C, does. */
static int expose_slot(PyObject *kind, PyObject *name, PyObject *model) {
    struct wrapperbase *base = ((PyWrapperDescrObject *)model)->d_base;
    char *slot = (char *)((PyTypeObject *)kind)->tp_as_number + base->offset - offsetof(PyHeapTypeObject, as_number);
    PyObject *wrapper = PyDescr_NewWrapper((PyTypeObject *)kind, base, *(void **)slot);
    const int status = wrapper ? set_member(kind, name, wrapper) : -1;
    Py_XDECREF(wrapper);
    return status;
}

static void set_name(PyObject *kind, const char *name) { ((PyTypeObject *)kind)->tp_name = name; }
static void set_call(PyObject *kind, void *call) { ((PyTypeObject *)kind)->tp_call = (ternaryfunc)call; }

static inline PyObject *new_ndarray(PyObject *dtype, int ndim, Py_ssize_t *shape, Py_ssize_t *strides, char *data,
                                    int writable, PyObject *base) {
    PyObject *array = PyArray_NewFromDescr(&PyArray_Type, (PyArray_Descr *)Py_NewRef(dtype), ndim, shape, strides, data,
                                           writable ? NPY_ARRAY_WRITEABLE : 0, NULL);
    if (array && PyArray_SetBaseObject((PyArrayObject *)array, Py_NewRef(base)) < 0) Py_CLEAR(array);
    return array;
}

/* The view names `exporter`, in place of the None that Cython has put there. */
static inline int export_buffer(PyObject *exporter, Py_buffer *view, int flags) {
    Py_CLEAR(view->obj);
    return PyObject_GetBuffer(exporter, view, flags);
}

/* Every numeric scalar but a bool has its value where a float64 has. `PyArray_Scalar` takes three times as long. */
static inline char *scalar_value(PyObject *scalar) { return (char *)&PyArrayScalar_VAL(scalar, Double); }

static inline PyObject *new_scalar(const char *data, PyObject *dtype) {
    const PyArray_Descr *type = (PyArray_Descr *)dtype;
    if (type->type_num == NPY_BOOL) return Py_NewRef(PyArrayScalar_FromLong(*data != 0));
    PyObject *scalar = PyObject_New(PyObject, type->typeobj);
    if (scalar && PyDataType_ELSIZE(type) == 8) memcpy(scalar_value(scalar), data, 8);
    else if (scalar) memcpy(scalar_value(scalar), data, PyDataType_ELSIZE(type));
    return scalar;
}

/* Dead objects of one type, kept ready for use. Each holds the one reference that its next user will own.
   Making an object afresh and taking it apart costs as much as recording an op. */
#ifdef __SANITIZE_ADDRESS__
enum { MOST_RECYCLED = 0 };
#else
enum { MOST_RECYCLED = 256 };
#endif

typedef struct {
    PyTypeObject *type;
    destructor destroy;
    void (*empty)(PyObject *);
    int count;
    PyObject *kept[MOST_RECYCLED + 1];
} Recycler;

/* `deallocate` must call `recycle`, and `empty` must leave an object as its next user expects it. */
static void start_recycling(Recycler *recycler, PyObject *kind, destructor deallocate, void (*empty)(PyObject *)) {
    recycler->type = (PyTypeObject *)kind, recycler->destroy = recycler->type->tp_dealloc, recycler->empty = empty;
    recycler->type->tp_dealloc = deallocate;
}

static inline int can_recycle(const Recycler *recycler, PyObject *dead) {
    const Py_ssize_t weak = recycler->type->tp_weaklistoffset;
    return Py_TYPE(dead) == recycler->type && !(weak && *(PyObject **)((char *)dead + weak));
}

/* Keeps an object as it is. */
static inline int keep(Recycler *recycler, PyObject *dead) {
    if (recycler->count == MOST_RECYCLED || !can_recycle(recycler, dead)) return 0;
    Py_SET_REFCNT(dead, 1);
    recycler->kept[recycler->count++] = dead;
    return 1;
}

static inline void recycle(Recycler *recycler, PyObject *dead) {
    if (can_recycle(recycler, dead)) {
        Py_SET_REFCNT(dead, 1);
        recycler->empty(dead);
        if (recycler->count < MOST_RECYCLED) {
            recycler->kept[recycler->count++] = dead;
            return;
        }
        Py_SET_REFCNT(dead, 0);
    }
    PyTypeObject *const kind = Py_TYPE(dead);
    if (!PyType_HasFeature(recycler->type, Py_TPFLAGS_HEAPTYPE)) {
        recycler->destroy(dead);
        return;
    }
    PyObject_GC_UnTrack(dead); /* what Python's own destructor does for a class that adds no fields */
    recycler->type->tp_base->tp_dealloc(dead);
    Py_DECREF(kind);
}

static inline PyObject *reuse(Recycler *recycler, PyObject *no_arguments) {
    PyTypeObject *const kind = recycler->type;
    if (recycler->count) return recycler->kept[--recycler->count];
    return (PyType_HasFeature(kind, Py_TPFLAGS_HEAPTYPE) ? kind->tp_base : kind)->tp_new(kind, no_arguments, NULL);
}
