"""The version that stored arrays, keys and generators carry."""

from typing import Any

FORMAT = 1


def check_format(state: dict[str, Any]) -> None:
    if state["format"] > FORMAT:
        raise ValueError(f"unpickling: expected format {FORMAT} or older, got {state['format']}; upgrade arrayx")
