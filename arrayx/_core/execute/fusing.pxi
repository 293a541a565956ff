# Merging the updates that have stacked on one large array on `cpu`.
#
# Their boxes cut the array into cells. Within a cell each update covers all or nothing, and what it reads of the array
# is what the one before has written. So the cell's final value is one expression, and one pass computes it.

cdef enum:
    STACKED_FROM = 1 << 16  # elements
    MOST_CELLS = 27

cdef struct Grid:
    const Layout* whole
    int count  # of updates, the latest first
    Box[WINDOW_LENGTH + 1] boxes
    PyObject* updates[WINDOW_LENGTH + 1]


cdef inline bint suits_cells(Node node) noexcept:
    cdef bint is_large = node.layout.size >= STACKED_FROM or latest_settings.fuses_always
    return is_large and node.place.on_host and node.layout.ndim <= INLINE_AXES


cdef bint is_read_only_in_place(Node base, Node update) noexcept:
    """Whether nothing but the update needs its base, and that only where it writes."""
    cdef Edge* edge = base.users
    while edge != NULL:
        if (<Node>edge.user).kind is not VIEW_KIND or not is_temporary(<Node>edge.user):
            return False
        if not same_elements(&(<Node>edge.user).layout, &input_of(update, 0).layout):
            return False
        edge = edge.next
    return base.holders == 1 and not base.pins


cdef Py_ssize_t next_edge(const Grid* grid, int axis, Py_ssize_t start, Py_ssize_t end) noexcept:
    cdef Py_ssize_t low, high
    cdef int k
    for k in range(grid.count):
        low, high = grid.boxes[k].start[axis], grid.boxes[k].start[axis] + grid.boxes[k].shape[axis]
        end = min(end, low if low > start else high if high > start else end)
    return end


cdef int fuse_updates(Node last) except -1:
    """If that saves passes, turn the stack that ends in `last` into updates of cells. No Python runs."""
    cdef Grid grid
    cdef Layout cell
    cdef Node base = last, stack
    cdef Py_ssize_t start, cells = 1, along, written = 0
    cdef int axis
    if not suits_cells(last):
        return 0
    grid.whole, grid.count = &last.layout, 0
    while grid.count <= WINDOW_LENGTH and is_waiting(base) and not base.may_raise:
        if not find_box(grid.boxes + grid.count, &input_of(base, 0).layout, &last.layout):
            break
        if input_of(base, 0).layout.ndim > INLINE_AXES or not is_read_only_in_place(base_of(base), base):
            break
        grid.updates[grid.count], written = <PyObject*>base, written + input_of(base, 0).layout.size
        grid.count, base = grid.count + 1, base_of(base)
    # A pending base is computed cell by cell too, unless it is large and might overwrite its own input.
    cdef bint is_fresh = base.tag == MAP and base.count and (nbytes_of(base) < EARLY_FROM or is_fill(base))
    for axis in range(last.layout.ndim):
        start = along = 0
        while start < last.layout.shape[axis]:
            start, along = next_edge(&grid, axis, start, last.layout.shape[axis]), along + 1
        cells *= along
    if cells > MOST_CELLS or 2 * written < (1 if is_fresh else 3) * last.layout.size:
        return 0
    stack = new_buffer(last.code, last.place, last.layout.shape, last.layout.ndim) if is_fresh else base
    start_layout(&cell)
    copy_inline(&cell, &last.layout)
    stack = stack_cells(&grid, &cell, 0, stack, base if is_fresh else None)
    if stack is base:
        return 0
    cdef Node old_store = input_of(last, 0)
    old_base, last.owner = last.owner, stack.owner
    drop_inputs(last)
    add_input(last, input_of(stack, 0))
    del stack, base, old_store, old_base
    return 0


cdef Node stack_cells(const Grid* grid, const Layout* part, int axis, Node stack, Node pending_base):
    """`stack` with an update for each cell of `part`, which is a cell already along the axes before `axis`."""
    cdef Layout cell
    cdef Py_ssize_t start = 0, end
    cdef Node value
    if axis == part.ndim:
        value = value_of_cell(grid, part, stack, pending_base)
        return stack if value is None else update_node(stack, store_node(value, part, stack.place))
    start_layout(&cell)
    while start < part.shape[axis]:
        end = next_edge(grid, axis, start, part.shape[axis])
        copy_inline(&cell, part)
        narrow(&cell, axis, start, end)
        stack, start = stack_cells(grid, &cell, axis + 1, stack, pending_base), end
    return stack


cdef Node value_of_cell(const Grid* grid, const Layout* cell, Node stack, Node pending_base):
    """None if `stack` has it already."""
    cdef Node first = view_node(stack, cell) if pending_base is None else pushed(pending_base, cell, NULL)
    cdef Node value = first, update, store, given
    cdef Layout within
    cdef Forwarding known
    cdef int k
    for k in range(grid.count - 1, -1, -1):
        if find_within(&within, cell, grid.whole, grid.boxes + k):
            update = <Node>grid.updates[k]
            store, given = input_of(update, 0), value_of(update)
            known = Forwarding(<PyObject*>base_of(update), &store.layout, <PyObject*>value)
            value = operand_under(given, &store.layout, &within, &known)
    return None if value is first and pending_base is None else value


cdef bint find_within(Layout* within, const Layout* cell, const Layout* whole, const Box* box) noexcept:
    """A cell as a view of the box, or False if it lies outside."""
    cdef Py_ssize_t start, step = 1
    cdef int axis
    start_layout(within)
    copy_inline(within, cell)
    within.offset = 0
    for axis in range(cell.ndim - 1, -1, -1):
        start = cell.offset // whole.strides[axis] % whole.shape[axis] - box.start[axis]
        if not 0 <= start < box.shape[axis]:
            return False
        within.strides[axis], within.offset, step = step, within.offset + start * step, step * box.shape[axis]
    return True
