"""The text of one function in LLVM's IR. It holds no address, so that the disk cache can serve another process.

Addresses are plain 64-bit integers in it. No optimisation pass runs, so what repeats is found here.
"""

import re
import struct
from collections.abc import Callable

from arrayx._accelerator.loops.machine import ADDRESSES, LIMITS, OFFSETS

Operand = int | str  # a constant, or a register

NEWS = LIMITS["outcomes"]  # what a guard returns for a type or a branch that is new, and needs only to be seen
_OPTIONAL = re.compile(r"%o\d+")
_FOLDED: dict[str, Callable[[int, int], int]] = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
}


def double(value: float) -> str:
    return "0x" + struct.pack(">d", value).hex()


def suffix_of(kind: str) -> str:
    """How the name of an intrinsic spells a type of floats."""
    return kind.translate(str.maketrans("<", "v", " x>")).replace("double", "f64").replace("float", "f32")


class Path:
    """Blocks that follow one another, and are left early only when a guard fails."""

    def __init__(self, number: int, dominators: int) -> None:
        self.first_label = self.label = f"p{number}"
        self.lines: list[str] = []
        self.bit = 1 << number
        self.dominators = dominators | self.bit  # the bits of the paths through which it is always reached


class Builder:
    def __init__(self) -> None:
        self.table: dict[int, int] = {}  # the place of each address
        self.blame = NEWS  # what a failing guard returns
        self._paths: list[Path] = []
        self._count = 0
        self._known: dict[str, tuple[str, int]] = {}  # the register of a computation, and the bit of its path
        self._blamed: dict[int, None] = {}
        self._prologue: list[str] = []
        self._declarations: dict[str, None] = {}
        self.path = self.new_path()

    def new_path(self, *before: Path) -> Path:
        dominators = -1 if before else 0
        for path in before:
            dominators &= path.dominators
        self._paths.append(Path(len(self._paths), dominators))
        return self._paths[-1]

    def register(self, *, is_optional: bool = False) -> str:
        """The line that sets an optional one is left out, unless another line needs it."""
        self._count += 1
        return f"%{'o' if is_optional else 'v'}{self._count}"

    def do(self, text: str) -> None:
        self.path.lines.append(text)

    def emit(self, text: str) -> str:
        self.do(f"{(result := self.register())} = {text}")
        return result

    def optional(self, text: str) -> str:
        self.do(f"{(result := self.register(is_optional=True))} = {text}")
        return result

    def pure(self, text: str) -> str:
        """What gives the same whenever it is given the same registers."""
        return self._recall(text) or self._remember(text, self.emit(text))

    def is_first(self, step: str) -> bool:
        """Whether the path may have come here without that step, which counts as taken from now on."""
        return not self._recall(step) and bool(self._remember(step, step))

    def _recall(self, text: str) -> str | None:
        found = self._known.get(text)
        return found[0] if found and found[1] & self.path.dominators else None

    def _remember(self, text: str, result: str) -> str:
        self._known[text] = result, self.path.bit
        return result

    def guard(self, holds: str) -> None:
        if holds != "true" and self.is_first(holds):
            self._blamed[self.blame] = None
            self._go_on_if(holds, f"miss{self.blame}")

    def miss(self) -> None:
        self._blamed[NEWS] = None
        self.do(f"br label %miss{NEWS}")

    def _go_on_if(self, holds: str, otherwise: str) -> None:
        self.path.label = self.register()[1:]
        self.do(f"br i1 {holds}, label %{self.path.label}, label %{otherwise}, !prof !0\n{self.path.label}:")

    def jump(self, path: Path) -> None:
        self.do(f"br label %{path.first_label}")

    def fork(self, condition: str) -> tuple[Path, Path]:
        paths = self.new_path(self.path), self.new_path(self.path)
        self.do(f"br i1 {condition}, label %{paths[0].first_label}, label %{paths[1].first_label}")
        return paths

    def count_up(self, start: Operand, stop: Operand, step: int, body: Callable[[str], None]) -> None:
        """It tests at the end, since code that is not optimised passes its counter through memory at each block."""
        is_entered, before, index = self.compare("slt", start, stop), self.path, self.register()
        inside, after = self.fork(is_entered)
        self.path = inside
        body(index)
        following = self.emit(f"add i64 {self.opaque(index)}, {step}")
        self.do(
            f"br i1 {self.compare('slt', following, stop)}, label %{inside.first_label}, label %{after.first_label}"
        )
        inside.lines.insert(0, f"{index} = phi i64 [{start}, %{before.label}], [{following}, %{self.path.label}]")
        self.path = after

    # Integers and truths.

    def integer(self, operation: str, a: Operand, b: Operand) -> Operand:
        """It wraps."""
        if isinstance(a, int) and isinstance(b, int) and operation in _FOLDED and max(abs(a), abs(b)) < 1 << 31:
            return _FOLDED[operation](a, b)
        if (operation, b) in (("add", 0), ("sub", 0), ("mul", 1)):
            return a
        if (operation, a) in (("add", 0), ("mul", 1)):
            return b
        return 0 if operation == "mul" and 0 in (a, b) else self.pure(f"{operation} i64 {a}, {b}")

    def opaque(self, value: Operand) -> str:
        """For a loop's counter. LLVM would spend half of its time on reducing the strength of all that uses it."""
        return self.emit(f'call i64 asm "", "=r,0"(i64 {value}) nounwind memory(none) strictfp')

    def compare(self, predicate: str, a: Operand, b: Operand) -> str:
        if predicate == "eq" and (a == b or (isinstance(a, int) and isinstance(b, int))):
            return str(a == b).lower()
        if predicate == "slt" and isinstance(a, int) and isinstance(b, int):
            return str(a < b).lower()
        return self.pure(f"icmp {predicate} i64 {a}, {b}")

    def is_within(self, value: Operand, low: int, high: int) -> str:
        if isinstance(value, int):
            return str(low <= value <= high).lower()
        return "true" if high - low + 1 >> 64 else self.compare("ule", self.integer("sub", value, low), high - low)

    def both(self, a: str, b: str) -> str:
        return b if a == "true" else a if b == "true" else self.pure(f"and i1 {a}, {b}")

    def either(self, a: str, b: str) -> str:
        return (
            "true" if "true" in (a, b) else b if a == "false" else a if b == "false" else self.pure(f"or i1 {a}, {b}")
        )

    def negate(self, truth: str) -> str:
        return {"true": "false", "false": "true"}.get(truth) or self.pure(f"xor i1 {truth}, true")

    def select(self, condition: str, a: Operand, b: Operand, kind: str = "i64") -> Operand:
        if a == b or condition in ("true", "false"):
            return b if condition == "false" else a
        return self.pure(f"select i1 {condition}, {kind} {a}, {kind} {b}")

    def intrinsic(self, name: str, result: str, *args: str) -> str:
        """Each argument begins with its type."""
        kinds = [arg[: arg.index(">") + 1] if arg[0] == "<" else arg.split()[0] for arg in args]
        self._declarations[f"declare {result} @llvm.{name}({', '.join(kinds)})"] = None
        return self.pure(f"call {result} @llvm.{name}({', '.join(args)}) strictfp")

    def floating(self, operation: str, kind: str, *args: Operand, result: str = "") -> str:
        """Such an operation is never dropped or moved, so it raises NumPy's flags even if nothing uses its result."""
        name = ".".join([operation, *[suffix_of(name) for name in (result, kind) if name]])
        modes = 'metadata !"round.dynamic"', 'metadata !"fpexcept.strict"'
        return self.intrinsic(
            f"experimental.constrained.{name}", result or kind, *[f"{kind} {a}" for a in args], *modes
        )

    def compare_quietly(self, predicate: str, kind: str, result: str, *args: str) -> str:
        """A plain comparison of vectors raises a flag for a NaN."""
        given = *[f"{kind} {arg}" for arg in args], f'metadata !"{predicate}"', 'metadata !"fpexcept.strict"'
        return self.intrinsic(f"experimental.constrained.fcmp.{suffix_of(kind)}", result, *given)

    # Memory and calls.

    def address(self, address: int) -> str:
        place = self.pure(f"getelementptr i64, ptr %table, i64 {self.table.setdefault(address, len(self.table))}")
        return self.pure(f"load i64, ptr {place}, !invariant.load !1")

    def pointer(self, address: Operand, offset: int | str = 0) -> str:
        """The offset may be the name of a field."""
        base = self.pure(f"inttoptr i64 {address} to ptr")
        return self.pure(f"getelementptr i8, ptr {base}, i64 {OFFSETS.get(str(offset), offset)}") if offset else base

    def load(self, kind: str, address: Operand, offset: int | str = 0) -> str:
        return self.emit(f"load {kind}, ptr {self.pointer(address, offset)}, align 1")

    def load_once(self, kind: str, address: Operand, index: str) -> str:
        """In the body of the loop with this `index`, before any store."""
        key = f"load {kind} {address} {index}"
        return self._recall(key) or self._remember(key, self.load(kind, address))

    def load_int(self, address: Operand, field: str) -> str:
        return self.emit(f"sext i32 {self.load('i32', address, field)} to i64")

    def store(self, kind: str, value: Operand, address: Operand, offset: int = 0) -> None:
        self.do(f"store {kind} {value}, ptr {self.pointer(address, offset)}, align 1")

    def zeroed(self, nbytes: int) -> str:
        """The address of memory that is zero when the function starts."""
        place, kind = self.register(), f"[{nbytes // 8} x i64]"
        self._prologue += [f"{place} = alloca {kind}", f"store {kind} zeroinitializer, ptr {place}"]
        return self.emit(f"ptrtoint ptr {place} to i64")

    def room(self) -> str:
        """The address of scratch memory, for what a routine is given at once. It holds the largest vector."""
        return self.address(ADDRESSES["room"])

    def store_all(self, values: list[Operand]) -> str:
        if len(values) > LIMITS["elements"]:
            raise ValueError("the values do not fit the scratch memory")
        for k, value in enumerate(values):
            self.store("i64", value, self.room(), 8 * k)
        return self.room()

    def routine(self, name: str) -> str:
        return self.pointer(self.address(ADDRESSES[name]))

    def call(self, name: str, *args: Operand, may_fail: bool = True) -> str:
        """One of the machine's routines. Its error ends the function."""
        result = self.emit(f"call i32 {self.routine(name)}({', '.join([f'i64 {arg}' for arg in args])}) strictfp")
        if may_fail:
            self._go_on_if(self.emit(f"icmp sge i32 {result}, 0"), "error")
        return result

    def call_unless(self, is_needless: str, name: str, *args: Operand) -> None:
        """For a routine that is seldom needed."""
        seldom, after = self.new_path(self.path), self.new_path(self.path)
        self.do(f"br i1 {is_needless}, label %{after.first_label}, label %{seldom.first_label}, !prof !0")
        self.path = seldom
        self.call(name, *args)
        self.jump(after)
        self.path = after

    def pinned(self, origin: Operand) -> str:
        """The object that a number has come from, kept alive. 0 if there is none."""
        return self.optional(f"call i64 {self.routine('pin')}(i64 {origin}) strictfp")

    def ask(self, name: str, *args: Operand) -> str:
        return self.emit(f"icmp ne i32 {self.call(name, *args)}, 0")

    def frame_bytes(self) -> int:
        """About the most that the function takes of the stack, where code that is not optimised keeps its registers."""
        return 8 * self._count

    def text(self) -> str:
        lines = ["define i32 @loop(ptr %table) nounwind strictfp {", *self._prologue, "br label %p0"]
        lines += _needed([line for path in self._paths for line in (f"{path.first_label}:", *path.lines)])
        lines += [f"miss{blame}:\nret i32 {blame}" for blame in self._blamed]
        lines += ["error:", "ret i32 -1", "}", *self._declarations]
        return "\n".join([*lines, '!0 = !{!"branch_weights", i32 100000, i32 1}', "!1 = !{}", ""])


def _needed(lines: list[str]) -> list[str]:
    optional = {line.partition(" ")[0]: line for line in lines if line.startswith("%o")}
    pending = _OPTIONAL.findall("".join([line + " " for line in lines if not line.startswith("%o")]))
    while pending:
        pending += _OPTIONAL.findall(optional.pop(pending.pop(), ""))
    unused = {*optional.values()}
    return [line for line in lines if line not in unused]
