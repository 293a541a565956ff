"""A loop's body, or a function of the user's, as one native function with the functions that it calls inlined.

It follows only the branches that the machine has taken, and assumes the types that it has seen. A guard that fails
just returns its number, since the transaction is then undone. The code is walked in order, and again while that
learns more than was forecast of what changes around each loop.
"""

from collections.abc import Collection

from arrayx._accelerator.failures import TooLarge
from arrayx._accelerator.loops.lowering import calls as user_calls
from arrayx._accelerator.loops.lowering.builder import NEWS, Builder
from arrayx._accelerator.loops.lowering.forecast import Forecast, Place, may_inline
from arrayx._accelerator.loops.lowering.frames import Form, Frame, Meeting, merge
from arrayx._accelerator.loops.lowering.instructions import Instruction, Needs
from arrayx._accelerator.loops.lowering.liveness import analysis_of
from arrayx._accelerator.loops.lowering.values import Nothing, Reference
from arrayx._accelerator.loops.machine import ADDRESSES, Cell, Code, Constant, Global, Native
from arrayx._runtime.host import jit, linking

MOST_INSTRUCTIONS = 4000


class Compiler:
    def __init__(self, code: Code) -> None:
        self.code, self.scratch, self.ignored = code, Cell(), Cell()
        forecast = Forecast(code)
        self.forms, self.is_settled = forecast.forms, False
        while not self.is_settled:
            self._translate(forecast.inputs)

    def _translate(self, inputs: Collection[Cell]) -> None:
        self.builder, self.needs, self.is_settled, self.size = Builder(), Needs(), True, 0
        frame = Frame(self.builder, self.scratch, self.builder.path)
        self.needs.globals = {cell: None for cell in inputs if isinstance(cell, Global)}
        for cell in inputs:
            frame.observe(cell)
        for cell in analysis_of(self.code).unassigned:
            frame.assign(cell, Nothing())
        self._walk([self.code], (), frame, None)

    def _walk(self, calls: list[Code], place: Place, first: Frame, result: Cell | None) -> list[Frame]:
        """Returns the frames that return, if it is an inlined function."""
        code, builder, returning = calls[-1], self.builder, []
        analysis, arriving, heads = analysis_of(code), {code.body: [first]}, dict[int, Meeting]()

        def go(frame: Frame, position: int, target: int) -> None:
            frame.path = builder.path
            frame.keep_only(analysis.live[target], analysis.cells)
            if target > position:
                arriving.setdefault(target, []).append(frame)
            else:
                self._loop_back(frame, heads[target], self.forms[*place, target], position + 1 - target)

        for position in range(code.body, len(code.listing)):
            if not (frames := arriving.pop(position, None)):
                continue
            line, (address, callee, goes_on, jumps) = code.listing[position], code.history(position)
            self.size, builder.blame = self.size + 1, NEWS
            if self.size > MOST_INSTRUCTIONS:
                raise TooLarge(f"it is longer than {MOST_INSTRUCTIONS:,} operations, and so is interpreted")
            frame = merge(frames)
            if position in analysis.loop_heads:
                meeting = heads[position] = self._open_loop(frame, self.forms.setdefault((*place, position), {}))
                frame = meeting.frame.copy(meeting.frame.path)
            builder.path = frame.path
            target = line.target.position if line.target else position + 1
            live = analysis.live[position + 1] | analysis.live[target] if line.name != "return" else frozenset()
            instruction = Instruction(line, address, callee, frame, live, self.needs)
            is_trusted = self._blame(code, position)
            if line.name == "return":
                returning += self._return(instruction, result)
            elif line.name == "fail" or (line.target and line.name != "jump" and not goes_on and not jumps):
                builder.miss()
            elif line.name == "jump":
                frame.spill_vectors()
                go(frame, position, target)
            elif line.target:
                for after, has_jumped in self._branch(instruction, goes_on=goes_on, jumps=jumps):
                    builder.path = after.path
                    go(after, position, target if has_jumped else position + 1)
            elif is_trusted and (inlined := self._inline(instruction, calls, (*place, position))) is not None:
                for after in inlined:
                    builder.path = after.path
                    go(after, position, position + 1)
            else:
                if not (is_trusted and (user_calls.make_record(instruction) or instruction.translate())):
                    instruction.interpret()
                    instruction.observe_results()
                if position + 1 in arriving or position + 1 in analysis.loop_heads:
                    frame.spill_vectors()
                go(frame, position, position + 1)
        for meeting in heads.values():
            meeting.close()
        return returning

    def _blame(self, code: Code, position: int) -> bool:
        """Have guards name an instruction. Returns whether they are still to be trusted."""
        number = self.code.guards.setdefault((code, position), len(self.code.guards) + 1)
        self.builder.blame = NEWS + number
        return number not in self.code.misses

    def _open_loop(self, frame: Frame, forms: dict[Cell, Form]) -> Meeting:
        self.builder.path = frame.path
        frame.spill_instances()
        for cell, form in forms.items():
            forms[cell] = form.with_that_of(frame, cell)
        return Meeting(frame, forms.copy(), self.builder.new_path(frame.path))

    def _loop_back(self, frame: Frame, meeting: Meeting, forms: dict[Cell, Form], length: int) -> None:
        frame.spill_instances()
        self._count(length)
        frame.path, head = self.builder.path, meeting.frame
        for cell in dict.fromkeys([*forms, *head.values, *frame.values]):
            is_unspilled = cell in frame.unspilled and cell not in head.unspilled
            has_changed = cell in head.values and frame.values.get(cell) is not head.values[cell]
            if cell in forms or is_unspilled or has_changed:
                forms[cell] = forms.get(cell, Form()).with_that_of(frame, cell)
        self.is_settled &= forms == meeting.forms
        meeting.arrive(frame)

    def _count(self, length: int) -> None:
        """As the machine counts instructions, and now and then looks at the clock."""
        builder = self.builder
        place = builder.address(ADDRESSES["executed"])
        builder.store("i64", executed := builder.integer("add", builder.load("i64", place), length), place)
        is_early = builder.compare("slt", executed, builder.load("i64", builder.address(ADDRESSES["next_tick"])))
        builder.call_unless(is_early, "count_instructions", 0)

    def _branch(self, instruction: Instruction, *, goes_on: bool, jumps: bool) -> list[tuple[Frame, bool]]:
        """The frames after it, each with whether it has jumped."""
        builder, frame = self.builder, instruction.frame
        frame.spill_vectors()
        native = instruction.test()
        condition, builder.blame, found = native or instruction.interpret(), NEWS, []
        if goes_on and jumps and condition in ("true", "false"):  # at another call of the same function
            goes_on, jumps = condition == "false", condition == "true"
        if goes_on and jumps:
            taken, builder.path = builder.fork(condition)
            found.append((frame.copy(taken), True))
        else:
            builder.guard(condition if jumps else builder.negate(condition))
        if goes_on:
            instruction.advance() if native else instruction.observe_results()
        frame.path = builder.path
        return [*found, (frame, not goes_on)]

    def _return(self, instruction: Instruction, result: Cell | None) -> list[Frame]:
        frame, value = instruction.frame, instruction.reads[0]
        if result is not None:
            instruction.copy(result, value)
            frame.spill_vectors()
            frame.path = self.builder.path
            return [frame]
        if (returned := self.code.returned) is not None:
            instruction.copy(returned, value)
            frame.spill_vectors()
        for cell in [*frame.values]:
            if isinstance(cell, Global) or cell is returned or cell in self.code.results:
                frame.spill(cell)
        self.builder.do(f"ret i32 {value.content if returned is None and isinstance(value, Constant) else 0}")
        return []

    def _inline(self, instruction: Instruction, calls: list[Code], place: Place) -> list[Frame] | None:
        builder, frame, code, result = self.builder, instruction.frame, instruction.callee.code, instruction.line.result
        if code is None or result is None or not may_inline(code, calls):
            return None
        if (call := user_calls.resolve(instruction, code)) is None:
            return None
        analysis, self.needs.codes[code] = analysis_of(code), None
        frame.spill_vectors()
        for cell in code.variables:
            frame.release(cell)
        user_calls.begin(builder, call, code)
        given, kept = [*call.places.values()], instruction.live - {result}
        instruction.live |= {cell for cell in given if isinstance(cell, Cell) and given.count(cell) > 1}
        if call.made:
            frame.assign(result, call.made)
            kept |= {result}
        for k, argument in sorted(call.places.items()):
            cell = code.variables[k]
            instruction.copy(cell, argument) if isinstance(argument, Cell) else frame.assign(cell, argument)
        for cell in analysis.unassigned:
            frame.assign(cell, Nothing())
        frame.keep_only(analysis.live[0], analysis.cells)
        frame.keep_only(kept, analysis_of(calls[-1]).cells)
        frame.path, blame = builder.path, builder.blame
        returning = self._walk([*calls, code], place, frame, self.ignored if call.made else result)
        for frame in returning:
            frame.keep_only(frozenset(), {*analysis.cells, self.ignored})
            if call.may_decline and isinstance(value := frame.values.get(result), Reference | None):
                builder.path, builder.blame = frame.path, blame
                found = value.address if value else builder.load("i64", builder.address(result.address), "bits")
                builder.guard(builder.negate(builder.compare("eq", found, builder.address(id(NotImplemented)))))
        return returning


def compile_code(code: Code, *, is_quick: bool) -> Native:
    """Optimised code is taken all the same if an earlier process has left it in the cache."""
    compiler = Compiler(code)
    builder, needs = compiler.builder, compiler.needs
    optimized = jit.cached(source := builder.text())
    (entry,), library = linking.load(optimized or jit.compiled(source, is_quick=is_quick), ["loop"])
    cells, kept = ([*needs.codes], [*needs.globals], compiler.scratch), (library, needs.kept)
    return Native(entry, [*builder.table], *cells, kept, builder.frame_bytes(), is_quick=is_quick and not optimized)
