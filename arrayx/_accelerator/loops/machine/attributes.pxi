# Attributes. An instruction remembers the last one that it found, until one with a like name is set.

cdef enum:
    EVERY_NAME = 64  # below which the hashes of names are kept

cdef int64_t[EVERY_NAME + 1] changed_at
cdef int64_t epoch = 0
cdef list remembering = []


cdef inline void forget_attributes(int name) noexcept:
    global epoch
    epoch += 1
    changed_at[name] = epoch


cdef inline bint remembers(Instruction* at, PyObject* owner) noexcept:
    cdef int64_t changed = max(changed_at[at.number], changed_at[EVERY_NAME])
    return owner == <PyObject*>(<Callee>at.callee).owner and (<Callee>at.callee).found_at >= changed


cdef inline bint knows_class(Callee callee, owner) noexcept:
    """Whether the attribute was found to be a plain one of this class, as it still is."""
    return callee.version and callee.version == version_of(type(owner))


cdef int remember(Instruction* at, owner, found) except -1:
    """A bound method is a new object each time, unless it is only called."""
    cdef Callee callee = <Callee>at.callee
    if callee.owner is None:
        remembering.append(callee)
    callee.owner, callee.found_at = owner, epoch if at.opcode == GET_METHOD or not PyMethod_Check(found) else -1
    return unbox(&callee.found.value, found)


cdef frozenset PLAIN_ATTRIBUTES = frozenset(["shape", "size", "ndim", "dtype", "real", "imag"])


cdef inline int read_global(Value* result, Global cell) except -1:
    check_unsealed()
    copy(result, &cell.value)
    return 0


cdef int get_attribute(Instruction* at, Value* result, const Value* owner) except -1:
    cdef str name = <str>at.detail
    cdef Callee callee = <Callee>at.callee
    cdef Global cell
    if owner.tag == OBJECT and remembers(at, owner.o):
        copy(result, &callee.found.value)
        return 0
    if owner.tag == OBJECT and owner.o == <PyObject*>callee.module and callee.run == run_number:
        return read_global(result, callee.cell)
    if owner.tag == OBJECT and knows_class(callee, <object>owner.o):
        save(-OBJECT_COST // 2)
        remember(at, <object>owner.o, PyObject_GenericGetAttr(<object>owner.o, name))
        copy(result, &callee.found.value)
        return 0
    if owner.tag == ARRAY and name == "T":
        return transpose(result, array_of(owner))
    if owner.tag == ARRAY and name == "flat" and at.opcode == GET_ATTRIBUTE:
        return set_reference(result, ITERATOR, box(owner).flat)
    if holds_complex(owner) and (name == "real" or name == "imag"):
        save(COMPLEX_GAIN)
        return set_float(result, real_tag(owner), parts_of(owner).real if name == "real" else parts_of(owner).imag)
    boxed = box(owner)
    if PyModule_CheckExact(boxed):
        cell = global_cell(vars(boxed), name)
        if name not in cell.globals:
            refuse(f"its `{name}` is no plain attribute of its module")
        cell.fetch()
        callee.module, callee.cell, callee.run = boxed, cell, run_number
        return read_global(result, cell)
    if owner.tag == ARRAY and name == "size":
        return set_integer(result, INT, size_of(array_of(owner)), 0)
    if owner.tag == ARRAY and name == "ndim":
        return set_integer(result, INT, array_of(owner).nd, 0)
    if not is_users(boxed) and name in PLAIN_ATTRIBUTES and is_plain(boxed, 0):
        return unbox(result, getattr(boxed, name))
    if isinstance(boxed, type):
        return unbox(result, natives.class_attribute(boxed, name))
    if type(boxed) is super:
        return unbox(result, inherited(boxed, name))
    work_on_objects(2)
    found = attribute(boxed, name)
    if type(found) is property:
        return call_function(callee, result, found.fget, &owner, 1, ())
    callee.version = version_of(type(boxed))
    remember(at, boxed, found)
    copy(result, &callee.found.value)
    return 0


cdef object inherited(proxy, str name):
    """A method, by way of `super`."""
    bases = proxy.__self_class__.__mro__
    work_on_objects(4)
    for base in bases[bases.index(proxy.__thisclass__) + 1:]:
        if name in vars(base):
            if PyFunction_Check(vars(base)[name]):
                return getattr(proxy, name)
            break
    refuse(f"it inherits `{name}`, which is no function")


cdef int get_method(Instruction* at, Value* function, Value* receiver, const Value* owner) except -1:
    """The receiver is left without a value unless it has to be the first argument."""
    boxed = box(owner)
    is_known = PyModule_CheckExact(boxed) or knows_class(<Callee>at.callee, boxed)
    found = None if is_known else member(type(boxed), <str>at.detail)
    # A ufunc gets its attributes plainly too, but on Windows through an import stub.
    if found is not None and is_method_descriptor(found) and (gets_plainly(boxed) or type(boxed) is np.ufunc):
        if not has_dictionary(boxed) or (not PyFunction_Check(found) and <str>at.detail not in vars(boxed)):
            copy(receiver, owner)
            return set_reference(function, OBJECT, found)
    release(receiver)
    return get_attribute(at, function, owner)


cdef int check_settable(owner, str name) except -1:
    found = member(type(owner), name)
    is_computed = found is not None and type(found) is not MemberDescriptorType and hasattr(type(found), "__set__")
    if not is_users(owner) or not sets_plainly(owner) or is_computed:
        refuse(f"it sets `{name}`, which is no plain attribute")
    if not gets_plainly(owner):
        refuse(f"it sets `{name}` of an object that has its own way of finding attributes")
    return found is not None and type(found) is not MemberDescriptorType


cdef int set_attribute(Instruction* at, const Value* owner, const Value* value) except -1:
    cdef str name = <str>at.detail
    cdef Callee callee = <Callee>at.callee
    forget_attributes(at.number)
    boxed, item = box(owner), box(value)
    work_on_objects(1)
    if not knows_class(callee, boxed):
        callee.number = check_settable(boxed, name)  # whether it would hide an attribute of the class
        callee.version = version_of(type(boxed))
    if is_new(boxed) or (callee.noted == <PyObject*>boxed and callee.found_at == transaction):
        setattr(boxed, name, item)
        return 0
    old = vars(boxed).get(name, NO_VALUE) if callee.number else getattr(boxed, name, NO_VALUE)
    cdef Change* change = note(KEPT, boxed, name)
    if old is not NO_VALUE:
        set_reference(&change.old, OBJECT, old)
    setattr(boxed, name, item)
    work_on_objects(2)
    change.kind = ATTRIBUTE  # only now is there something to undo
    callee.noted, callee.found_at = <PyObject*>boxed, transaction
    return 0
