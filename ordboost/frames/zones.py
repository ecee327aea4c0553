"""A time zone's offsets from UTC, and the zone behind the offsets that dates were written with.

A zone is an IANA name, a fixed offset such as "+05:30", or "" for UTC.
"""

import datetime as dt
import re
import zoneinfo
from bisect import bisect_left, bisect_right
from collections import defaultdict
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from ordboost.frames.times import DAY

_FIRST, _LAST = -2_208_988_800, 4_102_444_800  # the years 1900 and 2100; beyond them the nearer one's offset holds
_STEP = 4 * DAY  # no zone has left an offset and come back to it sooner
_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
_FIXED = re.compile(r"([+-])([01]\d|2[0-3]):?([0-5]\d)", re.ASCII)
_PLACE = re.compile(r"(Africa|America|Asia|Atlantic|Australia|Europe|Indian|Pacific)/")  # not an old alias
_PROBES = 1000  # of the instants, spread evenly: with each change of offset, enough to tell any two zones apart


class Offsets(NamedTuple):
    """`offsets[i]` holds from `changes[i - 1]` until `changes[i]`. All are in seconds."""

    changes: list[int]
    offsets: list[int]

    def at(self, instant: int) -> int:
        return self.offsets[bisect_right(self.changes, instant)]

    def wall_clock(self, instants: np.ndarray) -> np.ndarray:
        """Return what the zone's clocks showed, as seconds since they showed 1970."""
        if not self.changes:
            return instants + self.offsets[0] if self.offsets[0] else instants
        return instants + np.take(self.offsets, np.searchsorted(self.changes, instants, side="right"))


@cache
def offsets_of(zone: str) -> Offsets:
    """Ask `zoneinfo`, since Arrow's own conversion knows no summer time after 2037."""
    if not zone:
        return Offsets([], [0])
    if fixed := _FIXED.fullmatch(zone):
        return Offsets([], [int(fixed[1] + "1") * (int(fixed[2]) * 3600 + int(fixed[3]) * 60)])
    try:
        offset_at = partial(_offset_at, zoneinfo.ZoneInfo(zone))
    except KeyError, ValueError, OSError:
        raise ValueError(f"The time zone {zone!r} is unknown here. Try: pip install --upgrade tzdata") from None
    changes, offsets = [], [offset_at(_FIRST)]
    for end in range(_FIRST + _STEP, _LAST, _STEP):
        if (offset := offset_at(end)) != offsets[-1]:
            span = range(end - _STEP, end + 1)
            changes.append(span[bisect_left(span, True, key=lambda instant: offset_at(instant) != offsets[-1])])
            offsets.append(offset)
    return Offsets(changes, offsets)


def _offset_at(zone: dt.tzinfo, instant: int) -> int:
    offset = (_EPOCH + dt.timedelta(0, instant)).astimezone(zone).utcoffset()
    return int(offset.total_seconds()) if offset else 0


@cache
def _places() -> list[str]:
    return sorted(filter(_PLACE.match, zoneinfo.available_timezones()))


def zone_behind(instants: np.ndarray, offsets: np.ndarray) -> str:
    """Return a zone that has these offsets at these instants, or "" if none has."""
    if not np.ptp(offsets):
        hours, minutes = divmod(abs(int(offsets[0])) // 60, 60)
        return f"{'-' if offsets[0] < 0 else '+'}{hours:02}:{minutes:02}" if 0 < abs(offsets[0]) < DAY else ""
    order = np.lexsort((offsets, instants))
    instants, offsets = instants[order].clip(_FIRST, _LAST), offsets[order]
    changes = np.flatnonzero(np.diff(offsets))[:_PROBES]
    probed = np.concatenate([changes, changes + 1, np.linspace(0, len(order) - 1, min(len(order), _PROBES), dtype=int)])
    probes = list(zip(instants[probed].tolist(), offsets[probed].tolist(), strict=True))
    # Zones that fit may part ways later, so follow the rules that most of them have in the next ten years.
    by_future = defaultdict(list)
    future = range(int(instants[-1]), int(instants[-1]) + 3650 * DAY, 14 * DAY)
    for name in _places():
        offset_at = partial(_offset_at, zoneinfo.ZoneInfo(name))
        if all(offset_at(instant) == offset for instant, offset in probes):
            by_future[tuple(map(offset_at, future))].append(name)
    return max(by_future.values(), key=len, default=[""])[0]
