# Indexing by integer arrays and masks on `cpu`. Every index is checked at the call.

cdef enum:
    GATHERED_AT_ONCE = 1 << 13  # elements, which take less time to move than to record
    SELECTED_AXES = 8  # the most; a selection is cleared for each call, so it is kept small


cdef Array own_index(item):
    """For an index array on `cpu` or a short list of integers: a dense mask or a packed int64 array. Else None."""
    cdef Array index
    cdef Py_ssize_t k, length
    if type(item) is list and 0 < len(<list>item) <= COPIED_AT_ONCE:
        length = len(<list>item)
        index = new_array(storage_on(HOST, INT64, &length, 1), committed=False, as_numpy=False)
        for k in range(length):  # a finalizer may have shortened the list, so its bounds are checked
            if not plain_integer(<PyObject*>(<list>item)[k], <Py_ssize_t*>index.storage.node.data + k):
                return None
        return index
    if not is_array(<PyObject*>item) or not (<Array>item).place.on_host or (<Array>item).code >= UINT64:
        return None  # NumPy lets a huge uint64 wrap
    index = <Array>item
    cdef int code = BOOL if index.code == BOOL else INT64
    if is_dense(index) and index.code == code and not stays(index.storage):
        return alias_of(index, as_numpy=False)
    return copy_in_order(index, code, index.as_numpy and code != BOOL)


cdef Array own_value(value, Array x):
    """What is to be written to `x`, as an array of its dtype whose shape no other code can change. Else None."""
    cdef Value read
    if not is_array(<PyObject*>value):
        return lone_element(read.bytes, x.code, committed=False) if read_assigned(value, x.code, read.bytes) else None
    if not (<Array>value).place.on_host or (is_complex((<Array>value).code) and not is_complex(x.code)):
        return None
    return alias_of(value, as_numpy=False) if (<Array>value).code == x.code else copy_of(value, x.code, as_numpy=False)


cdef Array apart_from(Array x, Array source):
    """`source`, computed, or a copy if writing to `x` could change it."""
    compute_both(x, source)
    if source.layout.size and overlap_of(source, x) != APART:
        source = copy_of(source, source.code, as_numpy=False)
        compute(source)
    return source


@cython.final
@cython.no_gc
@cython.freelist(4)
cdef class Selection:
    """What a key with arrays in it chooses. Its axes are those of the result."""

    cdef Array view  # under the key, with a slice of all in place of each array
    cdef PyObject* indices[MOST_LOOKUPS]  # it owns them
    cdef int count
    cdef int[MOST_LOOKUPS] axes, widths  # for each, the view's first axis that it indexes, and how many
    cdef bint is_apart  # whether other items stand between them, so that their axes come first
    cdef bint committed
    cdef int ndim, first, chosen  # the indices broadcast to `chosen` axes, from `first` on
    cdef Py_ssize_t[SELECTED_AXES] shape, strides  # the strides are the view's, and 0 along the chosen axes
    cdef Py_ssize_t[MOST_LOOKUPS][SELECTED_AXES] index_strides
    cdef Lookup[MOST_LOOKUPS] lookups

    def __dealloc__(self):
        cdef int k
        for k in range(self.count):
            Py_XDECREF(self.indices[k])

    cdef inline void set_index(self, int k, Array index) noexcept:
        cdef PyObject* old = self.indices[k]
        Py_INCREF(index)
        self.indices[k], self.count = <PyObject*>index, max(self.count, k + 1)
        Py_XDECREF(old)

    cdef int compute_indices(self) except -1:
        """Computing one may let a handler write another."""
        cdef int k = 0
        while k < self.count:
            if is_computed(<Array>self.indices[k]):
                k += 1
            else:
                compute(<Array>self.indices[k])
                k = 0
        return 0

    cdef bint is_ready(self) noexcept:
        cdef int k
        for k in range(self.count):
            if not is_computed(<Array>self.indices[k]):
                return False
        return is_computed(self.view)

    cdef bint read_mask(self, int k) except -1:
        """Replace a mask by the positions that it chooses. False unless it has the shape of its axes."""
        cdef Array mask = <Array>self.indices[k], positions
        cdef const Layout* seen = &self.view.layout
        cdef Tally tally
        compute(mask)
        if memcmp(mask.layout.shape, seen.shape + self.axes[k], mask.layout.ndim * sizeof(Py_ssize_t)):
            return False
        cdef char* flags = address_of(mask, mask.layout.offset)
        cdef Py_ssize_t count = count_chosen(&tally, flags, mask.layout.size, 1)
        cdef Storage storage = storage_on(HOST, INT64, &count, 1)
        find_positions(<int64_t*>storage.node.data, count, flags, &mask.layout, seen.strides + self.axes[k], 0, 0)
        self.set_index(k, new_array(storage, committed=False, as_numpy=False))
        return True

    cdef bint check(self) except -1:
        """For computed indices. False if they do not broadcast, or one is out of bounds. No Python runs."""
        cdef const Layout* seen = &self.view.layout
        cdef const Layout* given
        cdef Lookup* lookup
        cdef uint64_t indexed = 0
        cdef int k, axis, at, count = self.count
        self.chosen, self.ndim, self.first = 0, seen.ndim, 0 if self.is_apart else self.axes[0]
        for k in range(count):
            self.chosen = max(self.chosen, (<Array>self.indices[k]).layout.ndim)
            for axis in range(self.axes[k], self.axes[k] + (self.widths[k] or 1)):
                indexed, self.ndim = indexed | <uint64_t>1 << axis, self.ndim - 1
        self.ndim += self.chosen
        if self.ndim > SELECTED_AXES:
            return False
        for axis in range(self.first, self.first + self.chosen):
            self.shape[axis], self.strides[axis] = 1, 0
        at = 0
        for axis in range(seen.ndim):
            if not indexed >> axis & 1:
                at += self.chosen if at == self.first else 0
                self.shape[at], self.strides[at], at = seen.shape[axis], seen.strides[axis], at + 1
        for k in range(count):
            given, lookup = &(<Array>self.indices[k]).layout, self.lookups + k
            if not stretch(self.shape + self.first, self.chosen, given):
                return False
            memset(self.index_strides[k], 0, self.ndim * sizeof(Py_ssize_t))
            for axis in range(given.ndim):
                at = self.first + self.chosen - given.ndim + axis
                self.index_strides[k][at] = given.strides[axis] if given.shape[axis] > 1 else 0
            lookup.indices = <int64_t*>address_of(<Array>self.indices[k], given.offset)
            lookup.length = 0 if self.widths[k] else seen.shape[self.axes[k]]
            lookup.step = unit_of(self.view) * (1 if self.widths[k] else seen.strides[self.axes[k]])
            lookup.strides = <Index*>self.index_strides[k]
            if not self.widths[k] and not are_in_bounds(lookup.indices, given.size, lookup.length):
                return False
        return True

    cdef bint take_order(self, Py_ssize_t* order) noexcept:
        """Put the axes as NumPy lays out its result: the chosen ones, and then the others by their strides."""
        cdef Py_ssize_t[MOST_AXES] old
        cdef Py_ssize_t* row
        cdef int k, axis, at, count = self.chosen
        cdef bint is_changed = self.first > 0
        if self.chosen == self.ndim:  # it then follows the indices
            is_changed = self.ndim > 1 and find_order(order, self.ndim, self.indices, self.count)
        for axis in range(self.ndim if self.chosen < self.ndim else 0):
            if self.first <= axis < self.first + self.chosen:
                order[axis - self.first] = axis
                continue
            at, count = count, count + 1
            while at > self.chosen and llabs(self.strides[order[at - 1]]) < llabs(self.strides[axis]):
                order[at], at, is_changed = order[at - 1], at - 1, True
            order[at] = axis
        for k in range(self.count + 2 if is_changed else 0):
            row = &self.shape[0] if k == 0 else &self.strides[0] if k == 1 else &self.index_strides[k - 2][0]
            memcpy(old, row, self.ndim * sizeof(Py_ssize_t))
            for axis in range(self.ndim):
                row[axis] = old[order[axis]]
        return is_changed

    cdef void move(self, char* packed, const Index* packed_strides, Motion motion) noexcept:
        cdef Index[MOST_AXES] strides
        cdef int axis
        for axis in range(self.ndim):
            strides[axis] = self.strides[axis] * unit_of(self.view)
        move_by_indices(packed, packed_strides, address_of(self.view, self.view.layout.offset), strides, self.lookups,
                        self.count, <Index*>self.shape, self.ndim, ITEMSIZE[self.view.code], motion)

    cdef Node gather_node(self):
        cdef Node node = view_node(self.view.storage.node, &self.view.layout)
        cdef list sources = [node]
        cdef Array index
        cdef int k
        set_layout(&node.layout, self.ndim, self.shape, self.strides, self.view.layout.offset)
        node.kind = ORIGIN_KIND
        for k in range(self.count):
            index = <Array>self.indices[k]
            node = view_node(index.storage.node, &index.layout)
            set_layout(&node.layout, self.ndim, self.shape, self.index_strides[k], index.layout.offset)
            node.length, node.step = self.lookups[k].length, self.lookups[k].step
            sources.append(node)
        return node_on(sources, GATHER_KIND, self.view.code, HOST, self.shape, self.ndim)


cdef Py_ssize_t find_positions(int64_t* positions, Py_ssize_t most, const char* flags, const Layout* mask,
                               const Py_ssize_t* strides, int axis, Py_ssize_t first) noexcept:
    """The positions, under these strides, of what a dense mask chooses from `axis` on. Returns how many."""
    cdef Py_ssize_t k, found = 0, rest = 1
    cdef int later, last = mask.ndim - 1
    cdef bint is_even = True
    for later in range(last, axis, -1):
        rest *= mask.shape[later]
        is_even &= strides[later - 1] == strides[last] * rest
    if is_even:
        return chosen_positions(positions, most, flags, mask.shape[axis] * rest, first, strides[last])
    for k in range(mask.shape[axis]):
        found += find_positions(positions + found, most - found, flags + k * rest, mask, strides, axis + 1,
                                first + k * strides[axis])
    return found


cdef object EVERYTHING = slice(None)


cdef Selection read_key(Array x, key):
    """None unless the key has a few such arrays as `own_index` takes among plain items, and suits `x`."""
    cdef PyObject* lone = <PyObject*>key
    cdef PyObject** items = tuple_items(key) if type(key) is tuple else &lone
    cdef PyObject* basic[2 * MOST_AXES]
    cdef Py_ssize_t k, count = tuple_size(key) if type(key) is tuple else 1, first = -1, last = -1, places = 0
    cdef Selection found = Selection.__new__(Selection)
    cdef int n = 0, length = 0, axis = 0, used = 0, skipped, ellipsis = MOST_LOOKUPS
    cdef Array index
    if count > MOST_AXES or not x.layout.size:
        return None
    found.committed = x.is_committed
    for k in range(count):
        item = <object>items[k]
        if type(item) is slice or item is None or item is Ellipsis:
            ellipsis = n if item is Ellipsis else ellipsis
            basic[length], length, axis = items[k], length + 1, axis + (item is not Ellipsis)
            used += type(item) is slice
            continue
        first, last, places = k if first < 0 else first, k, places + 1
        if type(item) is not list and not is_array(items[k]):
            basic[length], length, used = items[k], length + 1, used + 1
            continue
        index = own_index(item) if n < MOST_LOOKUPS else None
        if index is None or not index.layout.ndim or length + index.layout.ndim > MOST_AXES:
            return None
        found.set_index(n, index)
        found.axes[n], found.widths[n] = axis, index.layout.ndim if index.code == BOOL else 0
        found.committed |= index.is_committed
        for _ in range(found.widths[n] or 1):
            basic[length], length, axis, used = <PyObject*>EVERYTHING, length + 1, axis + 1, used + 1
        n += 1
    found.view = select(x, basic, length, as_numpy=False) if n else None
    found.is_apart, skipped = last - first + 1 != places, x.layout.ndim - used  # by the ellipsis
    if found.view is None:
        return None
    for k in range(n):
        found.axes[k] += skipped if k >= ellipsis else 0
        if found.widths[k] and not found.read_mask(k):
            return None
    return found


cdef object gather(Array x, key):
    """`x[key]`, or None if the general path must give it or its error."""
    cdef Py_ssize_t[MOST_AXES] order, strides
    cdef Storage storage
    cdef int axis
    cdef Selection chosen = read_key(x, key)
    if chosen is None:
        return None
    cdef bint fuses_always = settings().fuses_always
    while not chosen.is_ready():
        chosen.compute_indices()
        compute(chosen.view)
    if not chosen.check():
        return None
    cdef bint is_reordered = x.as_numpy and chosen.take_order(order)
    cdef Py_ssize_t size = checked_size(chosen.shape, chosen.ndim)
    if size > (0 if fuses_always else GATHERED_AT_ONCE) and chosen.ndim <= ASSEMBLED_AXES and not x.part:
        result = submit(chosen.gather_node(), chosen.committed, x.as_numpy, is_shared(x.storage))
    elif size > SURELY_FITS:
        return None
    else:
        storage = storage_on(HOST, x.code, chosen.shape, chosen.ndim)
        for axis in range(chosen.ndim):
            strides[axis] = storage.node.layout.strides[axis] * ITEMSIZE[x.code]
        if size:
            chosen.move(storage.node.data, <Index*>strides, GATHER)
        count_indexing(key, size)
        result = new_array(storage, chosen.committed, x.as_numpy)
    return restored(result, order, chosen.ndim) if is_reordered else result


def try_gather(Array x not None, tuple key not None, /):
    """On `cpu` or `cuda`, by indices that the caller has found to be in bounds."""
    if not x.place.mutable:
        return None
    require_lengths((x, *key))
    return gather(x, key) if x.place.on_host else gather_on_cuda(x, key, is_checked=True)


cdef bint scatter(Array x, key, value) except -1:
    """`x[key] = value`, or False if the general path must do it or give its error."""
    cdef Index[MOST_AXES] strides
    cdef Py_ssize_t size
    cdef int k, axis
    if is_full_mask(key, x) and is_dense(x) and x.layout.size and put_masked(x, key, value):
        return True
    cdef Selection chosen = read_key(x, key)
    cdef Array source = None if chosen is None else own_value(value, x)
    if source is None:
        return False
    the_lock.acquire()
    try:
        if chosen.view.layout.size:
            source = apart_from(chosen.view, source)
            for k in range(chosen.count):
                chosen.set_index(k, apart_from(chosen.view, <Array>chosen.indices[k]))
        make_private(x.storage)
        if not chosen.is_ready() or not is_computed(source) or not chosen.check():
            return False
        memset(strides, 0, chosen.ndim * sizeof(Index))
        for k in range(source.layout.ndim):
            axis = chosen.ndim - source.layout.ndim + k
            if source.layout.shape[k] != 1:
                if axis < 0 or source.layout.shape[k] != chosen.shape[axis]:
                    return False
                strides[axis] = source.layout.strides[k] * unit_of(source)
        size = checked_size(chosen.shape, chosen.ndim)
        if size:
            chosen.move(address_of(source, source.layout.offset), strides, SCATTER)
    finally:
        the_lock.release()
    count_indexing(key, size)
    return True
