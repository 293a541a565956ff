/* Where the attributes of a plain object lie. CPython's own quick instructions read and write them there, by an index
   that holds for all objects of one class. It has no API for that, so this knows each version's layout. On any other
   version only slots and the fields of named tuples have places, and other attributes are looked up by name. */
#ifndef ARRAYX_PLACES_H
#define ARRAYX_PLACES_H

#include <stdint.h>
#include <structmember.h>

/* A place is the index of a value, or that of a tuple's item from the first of these on, or the offset of a slot. */
enum { FIRST_ITEM_PLACE = 1 << 20, FIRST_SLOT_PLACE = 2 << 20 };

#if !defined(Py_GIL_DISABLED) && PY_VERSION_HEX < 0x030F0000

/* The names that the objects of a class share. New ones only come at the end. */
typedef struct {
    Py_ssize_t references;
    uint8_t log_size, log_index_bytes, kind;
    uint32_t version;
    Py_ssize_t usable, count;
    char indices[];
} SharedKeys;

static inline const SharedKeys *shared_keys(PyObject *o) { return (void *)((PyHeapTypeObject *)Py_TYPE(o))->ht_cached_keys; }

/* NULL if the object has been given a dictionary, as by `vars` or `copy`. */
static inline PyObject **attribute_values(PyObject *o) {
#if PY_VERSION_HEX >= 0x030D0000 /* they follow the object, after a word whose fourth byte says that they are valid */
    if (!PyType_HasFeature(Py_TYPE(o), Py_TPFLAGS_INLINE_VALUES) || ((PyObject **)o)[-3]) return NULL;
    uint8_t *const header = (uint8_t *)o + Py_TYPE(o)->tp_basicsize;
    return header[3] ? (PyObject **)header + 1 : NULL;
#elif PY_VERSION_HEX >= 0x030C0000 /* one word before it has the dictionary, or their address less one */
    if (!PyType_HasFeature(Py_TYPE(o), Py_TPFLAGS_MANAGED_DICT)) return NULL;
    char *const tagged = ((char **)o)[-3];
    return (uintptr_t)tagged & 1 ? (PyObject **)(tagged + 1) : NULL;
#else
    return PyType_HasFeature(Py_TYPE(o), Py_TPFLAGS_MANAGED_DICT) ? ((PyObject ***)o)[-4] : NULL;
#endif
}

/* Also if it has been given a dictionary that still has the shared keys. That must hear of a write. */
static inline PyObject **attributes_to_read(PyObject *o) {
    PyObject **const values = attribute_values(o);
    if (values || !PyType_HasFeature(Py_TYPE(o), Py_TPFLAGS_MANAGED_DICT)) return values;
    const PyDictObject *const dictionary = ((PyDictObject **)o)[-3];
    if (!dictionary || !dictionary->ma_values || (void *)dictionary->ma_keys != shared_keys(o)) return NULL;
    return (PyObject **)dictionary->ma_values + (PY_VERSION_HEX >= 0x030D0000); /* after such a word */
}

/* These two are for an object that has attributes to read. */
#define count_shared_keys(o) (shared_keys(o)->count)

static inline int shared_place(PyObject *o, PyObject *name) {
    const SharedKeys *keys = shared_keys(o);
    PyObject *const *pairs = (PyObject *const *)(keys->indices + ((size_t)1 << keys->log_index_bytes));
    for (int k = 0; k < keys->count; k++)
        if (pairs[2 * k] == name || !PyUnicode_Compare(pairs[2 * k], name)) return k;
    return -1;
}

#else
#define attribute_values(o) ((PyObject **)NULL)
#define attributes_to_read(o) ((PyObject **)NULL)
#define count_shared_keys(o) 0
#define shared_place(o, name) (-1)
#endif

/* Of an object that has no attributes to read, or NULL. It does not make one. */
static inline PyObject *own_dictionary(PyObject *o) {
    PyObject **const place = _PyObject_GetDictPtr(o);
    return place ? *place : NULL;
}

static inline int slot_place(PyObject *o, PyObject *descriptor) {
    const PyMemberDef *slot = ((PyMemberDescrObject *)descriptor)->d_member;
    const int is_plain = slot->type == T_OBJECT_EX && !slot->flags && PyObject_TypeCheck(o, PyDescr_TYPE(descriptor));
    return is_plain ? FIRST_SLOT_PLACE + (int)slot->offset : -1;
}

/* NULL unless the object is of that version of a class, and has a value in the place. */
static inline PyObject *read_place(PyObject *o, int64_t version, int64_t place) {
    if (place < 0 || Py_TYPE(o)->tp_version_tag != version) return NULL;
    if (place < FIRST_ITEM_PLACE) {
        PyObject **const values = attributes_to_read(o);
        return values ? values[place] : NULL;
    }
    if (place >= FIRST_SLOT_PLACE) return *(PyObject **)((char *)o + (place - FIRST_SLOT_PLACE));
    return place - FIRST_ITEM_PLACE < PyTuple_GET_SIZE(o) ? PyTuple_GET_ITEM(o, place - FIRST_ITEM_PLACE) : NULL;
}

#endif
