"""Name the closest known name, in the error about an unknown one."""

import difflib
from collections.abc import Iterable


def suggest(name: str, names: Iterable[str]) -> str:
    folded = {known.casefold(): known for known in names}
    close = difflib.get_close_matches(name.casefold(), list(folded), 1)
    return f" Did you mean {folded[close[0]]!r}?" if close else ""
