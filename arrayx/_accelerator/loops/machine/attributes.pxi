# Attributes. An instruction remembers their place in the objects of the class that it has last met. For one that has no
# place, it remembers the last value that it found, until an attribute with a like name is set.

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


cdef int learn_class(Callee callee, owner, str name) except -1:
    found = member(type(owner), name)
    callee.place, callee.has_looked_up, callee.version = -1, callee.version != 0, version_of(type(owner))
    callee.prefers_own = not has_member(type(found), "__get__")
    if type(found) is MemberDescriptorType:
        callee.place = slot_place(owner, found)
    elif type(found) is _tuplegetter and isinstance(owner, tuple):
        if 0 <= (index := found.__reduce__()[1][0]) < FIRST_SLOT_PLACE - FIRST_ITEM_PLACE:
            callee.place = FIRST_ITEM_PLACE + index
    elif attributes_to_read(owner) != NULL and callee.prefers_own:
        callee.place = shared_place(owner, name)
    return 0


cdef inline PyObject* checked_dictionary(owner) except? NULL:
    """NULL if it has none, or has places instead. One that is a module's lags behind the cells of the globals."""
    cdef PyObject* found = own_dictionary(owner) if attributes_to_read(owner) == NULL else NULL
    if found != NULL and module_bits & bit(hash_of(found)) and "__builtins__" in <dict>found:
        refuse("it uses the dictionary of a module")
    return found


cdef inline int find_again(Instruction* at, PyObject* owner) except -1:
    """Put the attribute in the callee's `found`, if its class or its value is one that the instruction remembers."""
    cdef Value* found = &(<Callee>at.callee).found.value
    if remembers(at, owner):
        return True
    if not knows_class(<Callee>at.callee, <object>owner):
        return False
    cdef PyObject* place = read_place(<object>owner, (<Callee>at.callee).version, (<Callee>at.callee).place)
    if place == NULL:
        (<Callee>at.callee).has_looked_up = True
        place = checked_dictionary(<object>owner) if (<Callee>at.callee).prefers_own else NULL
        place = NULL if place == NULL else PyDict_GetItem(<object>place, <str>at.detail)
    if place == NULL or (<Callee>at.callee).owner is None:  # `found` may have yet to be listed for release
        save(-ATTRIBUTE_COST * (not is_new(<object>owner)))
        return remember(at, <object>owner, PyObject_GenericGetAttr(<object>owner, <str>at.detail))
    (<Callee>at.callee).found_at = -1
    return held_by(found) == place or unbox(found, <object>place)


cdef int remember(Instruction* at, owner, found) except -1:
    """A bound method is a new object each time, unless it is only called."""
    cdef Callee callee = <Callee>at.callee
    checked_dictionary(owner)
    if callee.owner is None:
        remembering.append(callee)
    callee.owner, callee.found_at = owner, epoch if at.opcode == GET_METHOD or not PyMethod_Check(found) else -1
    return unbox(&callee.found.value, found)


cdef int remember_anew(Instruction* at, owner, found) except -1:
    if not is_computed(member(type(owner), <str>at.detail)):  # else another of the class may have to run code for it
        learn_class(<Callee>at.callee, owner, <str>at.detail)
    return remember(at, owner, found)


cdef frozenset PLAIN_ATTRIBUTES = frozenset("shape strides size ndim dtype itemsize nbytes real imag".split())


cdef inline int read_global(Value* result, Global cell) except -1:
    check_unsealed()
    copy(result, &cell.value)
    return 0


cdef int attribute_of_array(Value* result, Array* array, str name) except -1:
    if name == "shape":
        return set_reference(result, OBJECT, tuple_of(array.nd, array.dimensions))
    if name == "size" or name == "ndim":
        return set_integer(result, INT, size_of(array) if name == "size" else array.nd, 0)
    return name == "T" and transpose(result, array)


cdef int get_attribute(Instruction* at, Value* result, const Value* owner) except -1:
    cdef str name = <str>at.detail
    cdef Callee callee = <Callee>at.callee
    cdef Global cell
    if owner.tag == OBJECT and find_again(at, owner.o):
        copy(result, &callee.found.value)
        return 0
    if owner.tag == OBJECT and owner.o == <PyObject*>callee.module and callee.run == run_number:
        return read_global(result, callee.cell)
    if owner.tag == ARRAY and attribute_of_array(result, array_of(owner), name):
        return 0
    if owner.tag == ARRAY and name == "flat" and at.opcode == GET_ATTRIBUTE:
        return set_reference(result, ITERATOR, box(owner).flat)
    if holds_complex(owner) and (name == "real" or name == "imag"):
        save(COMPLEX_GAIN)
        return set_float(result, real_tag(owner), parts_of(owner).real if name == "real" else parts_of(owner).imag)
    boxed = box(owner)
    if PyModule_CheckExact(boxed):
        cell = callee.cell if boxed is callee.module else global_cell(vars(boxed), name)
        if name not in cell.globals:
            refuse(f"its `{name}` is no plain attribute of its module")
        cell.fetch()
        callee.module, callee.cell, callee.run = boxed, cell, run_number
        return read_global(result, cell)
    if has_objects_or_text(boxed) and name in ("shape", "size", "ndim"):
        return attribute_of_array(result, <Array*><PyObject*>boxed, name)
    if not is_users(boxed) and name in PLAIN_ATTRIBUTES and is_plain(boxed, 0):
        return unbox(result, getattr(boxed, name))
    if isinstance(boxed, type):
        return unbox(result, natives.class_attribute(boxed, name))
    if type(boxed) is super:
        return unbox(result, inherited(boxed, name))
    if name == "__class__" and has_own_class(type(boxed)):
        return set_reference(result, OBJECT, type(boxed))
    found = attribute(boxed, name)
    if type(found) is property:
        callee.met = type(boxed)
        save(OPERATOR_GAIN)
        return call_function(callee, result, found.fget, &owner, 1, ())
    work_on_objects(2)
    remember_anew(at, boxed, found)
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


cdef inline PyObject* find_method(Instruction* at, owner) except? NULL:
    """The function in its class. NULL if that has none, or the object may have an attribute of its own in its place."""
    cdef Callee callee = <Callee>at.callee
    cdef PyObject* names
    if callee.method_version != version_of(type(owner)) or not callee.method_version:
        found = member(type(owner), <str>at.detail)
        callee.detail = found if PyFunction_Check(found) and has_generic_get(type(owner)) else None
        callee.method_version, callee.key_count = version_of(type(owner)), -1
    if callee.detail is None:
        return NULL
    if attributes_to_read(owner) == NULL:
        names = checked_dictionary(owner)
        if names != NULL and PyDict_GetItem(<object>names, <str>at.detail) != NULL:
            return NULL
    elif callee.key_count != count_shared_keys(owner):
        if shared_place(owner, <str>at.detail) >= 0:
            return NULL
        callee.key_count = count_shared_keys(owner)
    return <PyObject*>callee.detail


cdef int get_method(Instruction* at, Value* function, Value* receiver, const Value* owner) except -1:
    """The receiver is left without a value unless it has to be the first argument."""
    boxed = box(owner)
    cdef PyObject* method = find_method(at, boxed) if is_users(boxed) else NULL
    (<Callee>at.callee).has_found_method = method != NULL
    if method != NULL:
        copy(receiver, owner)
        return set_reference(function, OBJECT, <object>method)
    is_known = PyModule_CheckExact(boxed) or knows_class(<Callee>at.callee, boxed)
    found = None if is_known else member(type(boxed), <str>at.detail)
    # A ufunc gets its attributes plainly too, but on Windows through an import stub.
    if found is not None and is_method_descriptor(found) and (gets_plainly(type(boxed)) or type(boxed) is np.ufunc):
        if not has_dictionary(boxed) or (not PyFunction_Check(found) and <str>at.detail not in vars(boxed)):
            copy(receiver, owner)
            return set_reference(function, OBJECT, found)
    release(receiver)
    return get_attribute(at, function, owner)


cdef int check_settable(owner, str name) except -1:
    found = member(type(owner), name)
    if not is_users(owner) or not sets_plainly(type(owner), name):
        refuse(f"it sets `{name}`, which is no plain attribute")
    if not gets_plainly(type(owner)):
        refuse(f"it sets `{name}` of an object that has its own way of finding attributes")
    return found is not None and type(found) is not MemberDescriptorType


cdef int run_set_attribute(Instruction* at) except -1:
    """Native code runs no setter of a property, but leaves that to this."""
    boxed = box(at.a)
    if not knows_class(<Callee>at.callee, boxed) and has_generic_set(type(boxed)):
        found = member(type(boxed), <str>at.detail)
        if type(found) is property:
            return call_setter(<Callee>at.callee, found.fset, at.a, NO_VALUE, at.b)
    return set_attribute(at, at.a, at.b)


cdef int set_attribute(Instruction* at, const Value* owner, const Value* value) except -1:
    cdef str name = <str>at.detail
    cdef Callee callee = <Callee>at.callee
    forget_attributes(at.number)
    boxed, item = box(owner), box(value)
    if not knows_class(callee, boxed):
        work_on_objects(4)
        callee.number = check_settable(boxed, name)  # whether it would hide an attribute of the class
        learn_class(callee, boxed, name)
    if is_new(boxed):
        return PyObject_GenericSetAttr(boxed, name, item)
    cdef bint is_first = callee.noted != <PyObject*>boxed or callee.found_at != transaction
    cdef Change* change = note(KEPT, boxed, name) if is_first else NULL
    cdef PyObject** values = attribute_values(boxed)
    cdef bint is_set = read_place(boxed, callee.version, callee.place) != NULL
    if values != NULL and callee.place < FIRST_ITEM_PLACE and is_set:
        old, values[callee.place] = <object>values[callee.place], <PyObject*>item
        Py_INCREF(item)
        Py_XDECREF(<PyObject*>old)
        save(-STORE_COST)
    else:
        checked_dictionary(boxed)
        if callee.place < 0 and values != NULL:  # the name may have a place once it has been set
            callee.version = 0
        old = vars(boxed).get(name, NO_VALUE) if callee.number else getattr(boxed, name, NO_VALUE)
        PyObject_GenericSetAttr(boxed, name, item)
        work_on_objects(2)
    if is_first:  # only now is there something to undo
        change.kind, callee.noted, callee.found_at = ATTRIBUTE, <PyObject*>boxed, transaction
        if old is not NO_VALUE:
            set_reference(&change.old, OBJECT, old)
    return 0
