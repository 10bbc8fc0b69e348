"""Standard output and error in encodings that lack some of our characters."""

import codecs
import sys
from io import TextIOWrapper

_PLAIN = str.maketrans(
    {"Å": "A", "µ": "u", "μ": "u", "σ": "sigma", "κ": "kappa", "é": "e"}
    | {"×": "x", "²": "^2", "°": " deg", "–": "-", "…": "..."}
)


def tolerate_any_encoding() -> None:
    """Write a plain spelling or an escape for a character that a stream's encoding lacks.

    On Windows, a file or a pipe gets a code page such as cp1252.
    """
    codecs.register_error("spem-plain", _spell_plainly)
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, TextIOWrapper):
            stream.reconfigure(errors="spem-plain")


def _spell_plainly(error: UnicodeError) -> tuple[str, int]:
    if not isinstance(error, UnicodeEncodeError):
        raise error
    plain = error.object[error.start : error.end].translate(_PLAIN)
    return plain.encode("ascii", "backslashreplace").decode("ascii"), error.end
