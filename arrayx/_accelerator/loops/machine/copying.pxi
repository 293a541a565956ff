# The routines for `copy.copy` and `copy.deepcopy`.

cdef enum:
    DEEPEST_COPY = 12

COPY_HOOKS = frozenset([
    "__copy__", "__deepcopy__", "__reduce_ex__", "__reduce__", "__getstate__", "__setstate__", "__getnewargs__",
    "__getnewargs_ex__", "__builtins__",
])
cdef dict plain_copies = {}  # for the version of a class, whether its objects are copied plainly
cdef int64_t plain_copies_run = 0


cdef bint is_copied_plainly(item) except -1:
    """It is asked again in each run, since `copyreg` may have been told another way."""
    global plain_copies_run
    if not is_users(item):
        return False
    if plain_copies_run != run_number:
        plain_copies.clear()
        plain_copies_run = run_number
    if not version_of(type(item)) or version_of(type(item)) not in plain_copies:
        answer = natives.copies_plainly(type(item))
        plain_copies[version_of(type(item))] = answer
    return plain_copies[version_of(type(item))] and COPY_HOOKS.isdisjoint(vars(item))


cdef object object_like(item, attributes):
    made = new_object(type(item), ())
    note_new(<PyObject*>made)
    if attributes:
        vars(made).update(attributes)
    save(OBJECT_COPY_GAIN)
    return made


cdef object deep_copy(item, dict copies, int depth):
    """Of numbers, strings and arrays, and of lists, tuples, dictionaries and plain objects of such. Else `NO_VALUE`."""
    if is_pythons(item) or type(item) is bool or type(item) is NUMPY_FLOAT or type(item) is NUMPY_INTEGER:
        save(COPY_GAIN)
        return item
    made = copies.get(place := <uintptr_t><PyObject*>item)
    if made is not None or not depth:
        return NO_VALUE if made is None else made
    if is_plain_array(item):
        made = cnp.PyArray_NewCopy(item, cnp.NPY_KEEPORDER)
    elif type(item) is list or type(item) is tuple:
        made = copy_each(item, copies, depth - 1)
    elif type(item) is dict and all([is_pythons(key) and key != "__builtins__" for key in <dict>item]):
        made = copy_each([*(<dict>item).values()], copies, depth - 1)
        made = made if made is NO_VALUE else dict(zip(item, made))
    elif is_copied_plainly(item):
        made = deep_copy(vars(item), copies, depth)
        made = made if made is NO_VALUE else object_like(item, made)
    else:
        return NO_VALUE
    save(NUMPY_CALL_GAIN)
    count_instructions(CALL_WEIGHT)
    copies[place] = made
    return made


cdef object copy_each(items, dict copies, int depth):
    """A tuple of which nothing has been copied stays itself."""
    cdef list made = []
    cdef bint has_changed = type(items) is list
    for item in items:
        copied = deep_copy(item, copies, depth)
        if copied is NO_VALUE:
            return NO_VALUE
        has_changed = has_changed or copied is not item or type(item) is NUMPY_FLOAT or type(item) is NUMPY_INTEGER
        made.append(copied)
    return made if type(items) is list else tuple(made) if has_changed else items


cdef int copy_any(Callee callee, Value* result, const Value** args, int count) except -1:
    """The detail says whether it is deep. What holds itself runs out of depth."""
    if is_missing(args[0]):
        return 0
    item = box(args[0])
    if callee.number:
        made = deep_copy(item, {}, DEEPEST_COPY)
    elif type(item) is list or type(item) is dict:
        made = item.copy()
    else:
        made = object_like(item, vars(item)) if is_copied_plainly(item) else NO_VALUE
    return made is not NO_VALUE and unbox(result, made) and check_time() + 1
