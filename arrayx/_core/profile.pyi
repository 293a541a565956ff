from typing import Any, final

from arrayx._ir.device import Device

SAMPLING: str
INDEXING: str
ACTIVITIES: tuple[str, ...]

@final
class LineCosts:
    file: str
    number: int
    index: int
    launches: int
    compiles: int
    transfers: int
    fallbacks: int
    waits: int
    reads: int
    shared_uses: int
    times: list[int]
    runs: int
    nbytes: float
    run_nbytes: float
    forced_by: int
    shared_since: int
    device: Device | None
    library: Any
    declined: str | None

@final
class Recording:
    def __new__(cls, own: tuple[str, ...], libraries: tuple[str, ...], gpu_clock: Any) -> Recording: ...
    def all_lines(self) -> tuple[LineCosts, ...]: ...
    def events(self) -> list[tuple[int, int, int, int, str]]: ...
    def count(self, event: str) -> None: ...
    def time(self, activity: str, backend: Any, function: Any, args: Any, kwargs: dict[str, Any]) -> Any: ...

def set_recording(new: Recording | None, /) -> None: ...
def note_declined(reason: object, /) -> None: ...
