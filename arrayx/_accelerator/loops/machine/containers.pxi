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
    cdef Index position = position_of(box(args[0]), box(args[1])) if holds(args[0], list) else UNSURE
    return position >= 0 and set_integer(result, INT, position, 0)


cdef int remove_item(Callee callee, Value* result, const Value** args, int count) except -1:
    if not find_in_list(callee, result, args, count):
        return 0
    take_item(<list>args[0].o, result.i)
    return set_reference(result, OBJECT, None)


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
    found = value_in(box(args[0]), as_key(args[1]))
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
    if value_in(dictionary_in(args[0]), as_key(args[1])) is NO_VALUE:
        set_item(args[0], &key, args[2])
    return look_up(callee, result, args, count)


cdef int take_out(Callee callee, Value* result, const Value** args, int count) except -1:
    """A dictionary's `pop`. Undoing has to bring back the order of all its keys."""
    items, name = dictionary_in(args[0]), as_key(args[1])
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
