# Sets. No undoing could bring back the order of a set's items, so only those that the transaction has made change at
# once. What is added to another waits for the commit, and until then that set can only be searched and measured.

cdef enum:
    MOST_GROWING = 8  # sets, among which each use of one looks for it

cdef list new_sets = []
cdef list growing_sets = [], additions = []  # for each such set, a dictionary whose keys are its new items


cdef bint is_new_set(items) noexcept:
    for made in reversed(new_sets):
        if made is items:
            return True
    return False


cdef inline dict additions_to(items):
    cdef Index k
    for k in range(len(growing_sets)):
        if growing_sets[k] is items:
            return additions[k]
    return None


cdef inline int check_settled(items) except -1:
    return additions_to(items) is not None and refuse("it looks through a set to which it adds")


def walk_set(items):
    """Python raises an error if it grows meanwhile, which one that waits for the commit would not show."""
    for item in items:
        yield item
        check_settled(items)


cdef int check_new(items) except -1:
    return not is_new_set(items) and refuse("it takes from a set that it has not made in the same iteration")


cdef inline bint set_holds(items, item) except -1:
    return item in items or ((added := additions_to(items)) is not None and item in added)


cdef inline Index count_items(container) except -1:
    """Of any of the `CONTAINERS`."""
    return len(container) + len(additions_to(container) or ())


cdef int add_later(set items, item) except -1:
    if item in items:
        return 0
    if additions_to(items) is None:
        if len(growing_sets) == MOST_GROWING or not has_one_thread():
            refuse("it adds to many sets, or beside other threads")
        additions.append({})
        growing_sets.append(items)
    additions_to(items).setdefault(item)
    return 0


cdef int make_additions() except -1:
    """One by one, since `update` would make room in other steps, and so give another order."""
    for items, added in zip(growing_sets, additions):
        for item in <dict>added:
            (<set>items).add(item)
    return 0


cdef inline void forget_sets() noexcept:
    if new_sets or additions:
        del new_sets[:], growing_sets[:], additions[:]


cdef int new_set(Callee callee, Value* result, const Value** args, int count) except -1:
    work_on_objects(2)
    new_sets.append(set() if is_missing(args[0]) else set(plain(args[0])))
    return set_reference(result, OBJECT, new_sets[len(new_sets) - 1])


cdef int change_set(Callee callee, Value* result, const Value** args, int count) except -1:
    """A method that takes one item, or none. The detail says whether it is `add`."""
    items = box(args[0])
    work_on_objects(1)
    if count > 1 and is_number(args[1]) and libm.isnan(as_double(args[1])):
        refuse("it looks for a NaN")
    if callee.number and type(items) is set and not is_new_set(items):
        return add_later(items, as_key(args[1])) + set_reference(result, OBJECT, None)
    check_new(items)
    return unbox(result, callee.function(items) if count == 1 else callee.function(items, as_key(args[1])))
