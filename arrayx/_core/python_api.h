/* The calls of Python's and NumPy's C APIs that are awkward to spell in Cython. */
#include <Python.h>
#include <numpy/arrayobject.h>

/* An instance of `kind`, a subclass of `base`, made without the subclass's own `__new__`. */
static inline PyObject *new_instance(PyObject *base, PyObject *kind, PyObject *no_arguments) {
    return ((PyTypeObject *)base)->tp_new((PyTypeObject *)kind, no_arguments, NULL);
}

static inline PyObject **tuple_items(PyObject *items) { return PySequence_Fast_ITEMS(items); }

/* `setattr` refuses an extension type. */
static int set_member(PyObject *kind, PyObject *name, PyObject *member) {
    const int status = PyDict_SetItem(((PyTypeObject *)kind)->tp_dict, name, member);
    PyType_Modified((PyTypeObject *)kind);
    return status;
}

static void set_name(PyObject *kind, const char *name) { ((PyTypeObject *)kind)->tp_name = name; }

static inline PyObject *new_ndarray(PyObject *dtype, int ndim, Py_ssize_t *shape, Py_ssize_t *strides, char *data,
                                    int writable, PyObject *base) {
    PyObject *array = PyArray_NewFromDescr(&PyArray_Type, (PyArray_Descr *)Py_NewRef(dtype), ndim, shape, strides, data,
                                           writable ? NPY_ARRAY_WRITEABLE : 0, NULL);
    if (array && PyArray_SetBaseObject((PyArrayObject *)array, Py_NewRef(base)) < 0) Py_CLEAR(array);
    return array;
}

static inline PyObject *new_scalar(char *data, PyObject *dtype) {
    return PyArray_Scalar(data, (PyArray_Descr *)dtype, NULL);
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

static inline void recycle(Recycler *recycler, PyObject *dead) {
    const Py_ssize_t weak = recycler->type->tp_weaklistoffset;
    if (Py_TYPE(dead) == recycler->type && !(weak && *(PyObject **)((char *)dead + weak))) {
        Py_SET_REFCNT(dead, 1);
        recycler->empty(dead);
        if (recycler->count < MOST_RECYCLED) {
            recycler->kept[recycler->count++] = dead;
            return;
        }
        Py_SET_REFCNT(dead, 0);
    }
    recycler->destroy(dead);
}

static inline PyObject *reuse(Recycler *recycler, PyObject *no_arguments) {
    return recycler->count ? recycler->kept[--recycler->count] : recycler->type->tp_new(recycler->type, no_arguments, NULL);
}
