"""Word boundaries in scripts that are written without spaces, from the ICU dictionaries that V8 includes."""

import functools
import json
from typing import Any

SOUTHEAST_ASIAN = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
"""Thai, Lao, Myanmar and Khmer, as the content of a character class."""

_SEGMENT = """
const segmenter = new Intl.Segmenter("en", { granularity: "word" });
const segment = text => JSON.stringify(Array.from(segmenter.segment(text), part => part.segment));
"""


@functools.cache
def _create_engine() -> Any:
    from py_mini_racer import MiniRacer

    engine = MiniRacer()
    engine.eval(_SEGMENT)
    return engine


@functools.lru_cache(maxsize=4096)
def segment_words(text: str) -> tuple[str, ...]:
    """Split a short `text` into segments that concatenate to it."""
    return tuple(json.loads(_create_engine().eval(f"segment({json.dumps(text)})")))
