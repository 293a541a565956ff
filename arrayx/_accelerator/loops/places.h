/* Where the attributes of a plain object lie. CPython's own quick instructions read and write them there, by an index
   that holds for all objects of one class. It has no API for that, so this knows each version's layout. On any other
   version there are no places, and attributes are looked up by name. */
#ifndef ARRAYX_PLACES_H
#define ARRAYX_PLACES_H

#include <stdint.h>

/* NULL if the object has been given a dictionary, as by `vars` or `copy`. */
static inline PyObject **attribute_values(PyObject *o) {
#if defined(Py_GIL_DISABLED) || PY_VERSION_HEX >= 0x030F0000
    return NULL;
#elif PY_VERSION_HEX >= 0x030D0000 /* they follow the object, after a word whose fourth byte says that they are valid */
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

/* Also if it has been given a dictionary that still shares its keys with the class. That must hear of a write. */
static inline PyObject **attributes_to_read(PyObject *o) {
    PyObject **const values = attribute_values(o);
#if !defined(Py_GIL_DISABLED) && PY_VERSION_HEX < 0x030F0000
    if (values || !PyType_HasFeature(Py_TYPE(o), Py_TPFLAGS_MANAGED_DICT)) return values;
    const PyDictObject *const dictionary = ((PyDictObject **)o)[-3];
    if (!dictionary || !dictionary->ma_values) return NULL;
    if (dictionary->ma_keys != ((PyHeapTypeObject *)Py_TYPE(o))->ht_cached_keys) return NULL;
    return (PyObject **)dictionary->ma_values + (PY_VERSION_HEX >= 0x030D0000); /* after such a word */
#else
    return values;
#endif
}

#endif
