# The routines for the methods of Python's containers.

cdef int call_append(Callee callee, Value* result, const Value** args, int count) except -1:
    append_to(list_in(args[0]), box(args[1]))
    return set_reference(result, OBJECT, None)


cdef int call_extend(Callee callee, Value* result, const Value** args, int count) except -1:
    extend(args[0], args[1])
    return set_reference(result, OBJECT, None)


cdef object take_item(list items, int64_t index):
    cdef Index position = position_at(items, index)
    work_on_objects(1)
    if position < 0:
        refuse("it takes an item that its list has not")
    cdef Change* change = note(KEPT, items, None)
    entry_of(<PyObject*>items).transaction = 0  # its length must be noted again
    set_reference(&change.old, OBJECT, items.pop(position))
    change.kind, change.position = LIST_GAP, position
    return <object>change.old.o


cdef int pop(Callee callee, Value* result, const Value** args, int count) except -1:
    if not is_missing(args[1]) and not is_index(args[1]):
        refuse("it takes a part out of a list")
    return unbox(result, take_item(list_in(args[0]), -1 if is_missing(args[1]) else args[1].i))


cdef int find_in_list(Callee callee, Value* result, const Value** args, int count) except -1:
    """`index`, which need not look at the items after the one that it finds."""
    cdef Index k
    cdef int answer
    if not holds(args[0], list):
        return 0
    items, wanted = box(args[0]), box(args[1])
    for k in range(PyList_GET_SIZE(items)):
        answer = are_equal_items(PyList_GET_ITEM(items, k), <PyObject*>wanted)
        answer = are_equal(PyList_GET_ITEM(items, k), <PyObject*>wanted) if answer == UNKNOWN else answer
        if answer != NO:
            save(k * RECORD_GAIN // 2)
            return answer == YES and set_integer(result, INT, k, 0) and 1 + count_instructions(k // 8)
    return 0


cdef int change_end(Callee callee, Value* result, const Value** args, int count) except -1:
    """A deque's `append` or `pop`, at either end. The detail is the method that undoes it."""
    items = box(args[0])
    if type(items) is not deque or items.maxlen is not None or not has_one_thread():
        refuse("it changes a deque that has a bound, or beside other threads")
    work_on_objects(2)
    cdef Change* change = note(KEPT, items, callee.detail)
    returned = callee.function(items) if count == 1 else callee.function(items, box(args[1]))
    if count == 1:
        set_reference(&change.old, OBJECT, returned)
    change.kind = DEQUE_END
    return unbox(result, returned)


cdef int new_deque(Callee callee, Value* result, const Value** args, int count) except -1:
    items = () if is_missing(args[0]) else box(args[0])
    return type(items) in (list, tuple) and set_reference(result, OBJECT, deque(items))


cdef int look_up(Callee callee, Value* result, const Value** args, int count) except -1:
    """A dictionary's `get`."""
    if not is_dictionary(box(args[0])):
        return 0
    work_on_objects(1)
    found = value_in(box(args[0]), plain(args[1]))
    return unbox(result, found if found is not NO_VALUE else None if is_missing(args[2]) else box(args[2]))


cdef object dictionary_in(const Value* container):
    boxed = box(container)
    if not is_dictionary(boxed):
        refuse(f"it changes a {type(boxed).__name__}")
    return boxed


cdef int set_default(Callee callee, Value* result, const Value** args, int count) except -1:
    cdef Part part = Part(args[1], NULL, NULL)
    cdef Key key = Key(&part, 1, False)
    if is_missing(args[2]):
        refuse("it gives `setdefault` no default")
    if value_in(dictionary_in(args[0]), plain(args[1])) is NO_VALUE:
        set_item(args[0], &key, args[2])
    return look_up(callee, result, args, count)


cdef int take_out(Callee callee, Value* result, const Value** args, int count) except -1:
    """A dictionary's `pop`. Undoing has to bring back the order of all its keys."""
    items, name = dictionary_in(args[0]), plain(args[1])
    work_on_objects(2)
    if value_in(items, name) is NO_VALUE:
        return move(result, args[2]) + 1
    note_whole_container(items)
    forget_attributes(EVERY_NAME)  # it may be an object's `__dict__`
    return unbox(result, dict.pop(items, name))


cdef int delete_item(Callee callee, Value* result, const Value** args, int count) except -1:
    return (pop if holds(args[0], list) else take_out)(callee, result, args, count)


cdef int copy_container(Callee callee, Value* result, const Value** args, int count) except -1:
    """Whatever its items are."""
    items = box(args[0])
    if type(items) is not list and type(items) is not dict:
        return 0
    work_on_objects(1)
    made = callee.function(items)
    note_new(<PyObject*>made)
    return set_reference(result, OBJECT, made)


cdef object deep_copy(item, dict copies, int depth):
    """Of numbers, strings and arrays, and of lists and tuples of such. Else `NO_VALUE`."""
    if is_pythons(item) or type(item) is bool or type(item) is NUMPY_FLOAT or type(item) is NUMPY_INTEGER:
        save(COPY_GAIN)
        return item
    if not depth or not (type(item) is list or type(item) is tuple or is_plain_array(item)):
        return NO_VALUE
    made = copies.get(place := <uintptr_t><PyObject*>item)
    if made is not None:
        return made
    if type(item) is NDARRAY:
        made = cnp.PyArray_NewCopy(item, cnp.NPY_KEEPORDER)
    else:
        made, has_changed = [], type(item) is list
        for part in item:
            copied = deep_copy(part, copies, depth - 1)
            if copied is NO_VALUE:
                return NO_VALUE
            has_changed = has_changed or copied is not part or type(part) is NUMPY_FLOAT or type(part) is NUMPY_INTEGER
            (<list>made).append(copied)
        made = made if type(item) is list else tuple(made) if has_changed else item
    save(NUMPY_CALL_GAIN)
    copies[place] = made
    return made


cdef int call_deepcopy(Callee callee, Value* result, const Value** args, int count) except -1:
    made = NO_VALUE if is_missing(args[0]) else deep_copy(box(args[0]), {}, 4)
    return made is not NO_VALUE and unbox(result, made) and check_time() + 1
