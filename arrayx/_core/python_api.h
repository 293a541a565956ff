/* The calls of Python's and NumPy's C APIs that are awkward to spell in Cython. */
#include <Python.h>
#include <numpy/arrayobject.h>
#include <numpy/arrayscalars.h>

#define usually(x) __builtin_expect(!!(x), 1)
#define rarely(x) __builtin_expect(!!(x), 0)

static inline int starts_with(PyObject *text, const char *start) {
    return text && PyUnicode_Check(text) && PyUnicode_IS_ASCII(text) && !strncmp(PyUnicode_DATA(text), start, strlen(start));
}

/* Cython calls this to add each function's frame to an error. That is to end at the user's line, as NumPy's do, so the
   ways into the core take our frames off instead, unless under `python -X dev`. They must have no `except` or `with`,
   for which Cython needs a traceback. */
static __attribute__((unused)) int add_frame(PyFrameObject *own) {
    PyObject *kind, *error, *frames;
    PyCodeObject *code = PyFrame_GetCode(own);
    const int is_entry = starts_with(code->co_name, "arrayx._core.array.Array.") ||
                         starts_with(code->co_name, "arrayx._core.functions.call_function");
    Py_DECREF(code);
    if (!is_entry || PyDict_GetItemString(PySys_GetXOptions(), "dev")) return PyTraceBack_Here(own);
    PyErr_Fetch(&kind, &error, &frames);
    while (frames && PyTraceBack_Check(frames)) {
        PyObject *globals = PyFrame_GetGlobals(((PyTracebackObject *)frames)->tb_frame);
        const int is_ours = starts_with(PyDict_GetItemString(globals, "__name__"), "arrayx.");
        Py_DECREF(globals);
        if (!is_ours) break;
        Py_SETREF(frames, Py_XNewRef(((PyTracebackObject *)frames)->tb_next));
    }
    if (error && PyExceptionInstance_Check(error)) PyException_SetTraceback(error, frames ? frames : Py_None);
    PyErr_Restore(kind, error, frames);
    return 0;
}
#define PyTraceBack_Here add_frame

/* Whether an argument looks like an unnamed temporary: only the caller's stack holds it. */
#if PY_VERSION_HEX >= 0x030E0000 /* the stack may now borrow a variable's reference */
#define is_unnamed_argument PyUnstable_Object_IsUniqueReferencedTemporary
#else
#define is_unnamed_argument(value) (Py_REFCNT(value) == 1)
#endif

/* An instance of `kind`, a subclass of `base`, made without the subclass's own `__new__`. */
static inline PyObject *new_instance(PyObject *base, PyObject *kind, PyObject *no_arguments) {
    return ((PyTypeObject *)base)->tp_new((PyTypeObject *)kind, no_arguments, NULL);
}

static inline PyObject **tuple_items(PyObject *items) { return PySequence_Fast_ITEMS(items); }

static __attribute__((noinline, unused)) int other_integer(PyObject *item, Py_ssize_t *value) {
    int overflows = 0;
    if (!PyLong_CheckExact(item) && (PyType_HasFeature(Py_TYPE(item), Py_TPFLAGS_HEAPTYPE) || !PyIndex_Check(item) ||
                                     !PyArray_IsScalar(item, Integer)))
        return 0;
    *value = PyLong_AsLongLongAndOverflow(item, &overflows);
    if (*value != -1 || !PyErr_Occurred()) return !overflows;
    PyErr_Clear();
    return 0;
}

/* Reads an integer of Python's or NumPy's own, if it fits. No Python runs. */
static inline int plain_integer(PyObject *item, Py_ssize_t *value) {
    const PyLongObject *number = (PyLongObject *)item;
#if PY_VERSION_HEX >= 0x030C0000
    if (rarely(!PyLong_CheckExact(item) || !PyUnstable_Long_IsCompact(number))) return other_integer(item, value);
    *value = PyUnstable_Long_CompactValue(number);
#else
    if (rarely(!PyLong_CheckExact(item) || Py_SIZE(item) < -1 || Py_SIZE(item) > 1)) return other_integer(item, value);
    *value = Py_SIZE(item) * (Py_ssize_t)number->ob_digit[0];
#endif
    return 1;
}

/* One end of a slice along an axis of `length`, which lies from `low` to `length + low`. */
static inline int plain_end(PyObject *item, Py_ssize_t length, Py_ssize_t low, Py_ssize_t *end) {
    if (item == Py_None) return 1;
    if (!plain_integer(item, end)) return 0;
    if (*end < 0) *end = *end + length < 0 ? low : *end + length;
    else if (*end >= length) *end = length + low;
    return 1;
}

/* How many elements a slice of plain integers takes along an axis of `length`, or -1 for any other slice. */
static inline Py_ssize_t plain_slice(PyObject *item, Py_ssize_t length, Py_ssize_t *start, Py_ssize_t *step) {
    const PySliceObject *slice = (PySliceObject *)item;
    *step = 1;
    if (rarely(slice->step != Py_None) && (!plain_integer(slice->step, step) || !*step || *step == PY_SSIZE_T_MIN)) return -1;
    const Py_ssize_t low = -(*step < 0);
    Py_ssize_t stop = low ? -1 : length;
    *start = low ? length - 1 : 0;
    if (!plain_end(slice->start, length, low, start) || !plain_end(slice->stop, length, low, &stop)) return -1;
    const Py_ssize_t span = low ? *start - stop : stop - *start, stride = low ? -*step : *step;
    return span <= 0 ? 0 : stride == 1 ? span : (span - 1) / stride + 1;
}

/* A context variable's value, which is good until Python next runs, or NULL if it has none. */
static inline PyObject *context_value(PyObject *variable) {
    PyObject *value = NULL;
    PyContextVar_Get(variable, NULL, &value);
    Py_XDECREF(value);
    return value;
}

/* `setattr` refuses an extension type. */
static inline int set_member(PyObject *kind, PyObject *name, PyObject *member) {
    const int status = PyDict_SetItem(((PyTypeObject *)kind)->tp_dict, name, member);
    PyType_Modified((PyTypeObject *)kind);
    return status;
}

/* Cython lists a binary operator as a plain method, which has no signature, and which a subclass can only reach by a
   look-up on every call. This lists the slot instead, as `model`, the same operator of a class written in C, does. */
static inline int expose_slot(PyObject *kind, PyObject *name, PyObject *model) {
    struct wrapperbase *base = ((PyWrapperDescrObject *)model)->d_base;
    char *slot = (char *)((PyTypeObject *)kind)->tp_as_number + base->offset - offsetof(PyHeapTypeObject, as_number);
    PyObject *wrapper = PyDescr_NewWrapper((PyTypeObject *)kind, base, *(void **)slot);
    const int status = wrapper ? set_member(kind, name, wrapper) : -1;
    Py_XDECREF(wrapper);
    return status;
}

static inline void set_name(PyObject *kind, const char *name) { ((PyTypeObject *)kind)->tp_name = name; }

/* Python is to call `function` through its field `slot`, with no tuple or dict. If its type binds as `base` does, a call
   as a method needs no bound method either. */
static inline void use_vectorcall(PyObject *function, void **slot, PyObject *base) {
    PyTypeObject *const kind = Py_TYPE(function);
    kind->tp_vectorcall_offset = (char *)slot - (char *)function;
    kind->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;
    if (kind->tp_descr_get == ((PyTypeObject *)base)->tp_descr_get) kind->tp_flags |= Py_TPFLAGS_METHOD_DESCRIPTOR;
}

/* The value of `key`, borrowed, or NULL. `position` remembers where it was, which saves hashing while it stays there. */
static inline PyObject *remembered_item(PyObject *items, PyObject *key, Py_ssize_t *position) {
    PyObject *found, *value;
    Py_ssize_t next = *position;
    if (usually(PyDict_Next(items, &next, &found, &value) && found == key)) return value;
    for (*position = next = 0; PyDict_Next(items, &next, &found, &value); *position = next)
        if (found == key) return value;
    return PyDict_GetItem(items, key);
}

static inline PyObject *new_owner(PyObject *dtype, int ndim, Py_ssize_t *shape, Py_ssize_t *strides) {
    return PyArray_NewFromDescr(&PyArray_Type, (PyArray_Descr *)Py_NewRef(dtype), ndim, shape, strides, NULL, 0, NULL);
}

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
#if SANITIZED || defined(Py_GIL_DISABLED) /* there, an object belongs to the thread that made it */
enum { MOST_RECYCLED = 0 };
#else
enum { MOST_RECYCLED = 256 };
#endif

typedef struct {
    PyTypeObject *type;
    destructor destroy;
    int count;
    PyObject *kept[MOST_RECYCLED + 1];
} Recycler;

/* `deallocate` must call `recycle`. */
static inline void start_recycling(Recycler *recycler, PyObject *kind, destructor deallocate) {
    recycler->type = (PyTypeObject *)kind, recycler->destroy = recycler->type->tp_dealloc;
    recycler->type->tp_dealloc = deallocate;
}

static inline int is_weakly_held(PyObject *value) {
    const Py_ssize_t weak = Py_TYPE(value)->tp_weaklistoffset;
    return weak && *(PyObject **)((char *)value + weak);
}

static inline int can_recycle(const Recycler *recycler, PyObject *dead) {
    return Py_TYPE(dead) == recycler->type && !is_weakly_held(dead);
}

static __attribute__((noinline, unused)) void destroy(Recycler *recycler, PyObject *dead) {
    PyTypeObject *const kind = Py_TYPE(dead);
    if (!PyType_HasFeature(recycler->type, Py_TPFLAGS_HEAPTYPE)) {
        recycler->destroy(dead);
        return;
    }
    PyObject_GC_UnTrack(dead); /* what Python's own destructor does for a class that adds no fields */
    recycler->type->tp_base->tp_dealloc(dead);
    Py_DECREF(kind);
}

/* `empty` must leave an object as its next user expects it. */
static inline __attribute__((always_inline)) void recycle(Recycler *recycler, PyObject *dead, destructor empty) {
    if (usually(can_recycle(recycler, dead))) {
        Py_SET_REFCNT(dead, 1);
        empty(dead);
        if (usually(recycler->count < MOST_RECYCLED)) {
            recycler->kept[recycler->count++] = dead;
            return;
        }
        Py_SET_REFCNT(dead, 0);
    }
    destroy(recycler, dead);
}

static inline PyObject *reuse(Recycler *recycler, PyObject *no_arguments) {
    if (usually(recycler->count)) return recycler->kept[--recycler->count];
    PyTypeObject *const kind = recycler->type;
    return (PyType_HasFeature(kind, Py_TPFLAGS_HEAPTYPE) ? kind->tp_base : kind)->tp_new(kind, no_arguments, NULL);
}
