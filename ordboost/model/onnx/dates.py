"""Calendar parts of whole seconds since 1970, in integer arithmetic."""

import numpy as np

from ordboost.frames.times import CALENDAR, DAY
from ordboost.frames.zones import offsets_of
from ordboost.model.onnx.graph import Graph, Tensor

_DAYS_IN_400_YEARS = 146_097  # after which the Gregorian calendar repeats
_LEAP_YEAR = np.arange(np.datetime64("2000-01-01"), np.datetime64("2001-01-01")).astype("M8[s]").astype(np.int64)
_DAYS_TO_MARCH_2000 = 11_017
_DAYS_BEFORE_MARCH = 60  # in a leap year


def wall_clock(graph: Graph, seconds: Tensor, zone: str) -> Tensor:
    """The twin of `frames.zones.Offsets.wall_clock`: a binary search among the zone's changes of offset."""
    changes, offsets = offsets_of(zone)
    if not changes:
        return graph.Add(seconds, offsets[0])
    n_steps = len(changes).bit_length()
    starts = np.full(2**n_steps, np.iinfo(np.int64).max)
    starts[1 : len(offsets)] = changes
    table, place = graph.Identity(starts), graph.Mul(seconds, 0)
    for step in reversed(range(n_steps)):
        later = graph.Add(place, 2**step)
        place = graph.Where(graph.Less(seconds, graph.Gather(table, later)), place, later)
    return graph.Add(seconds, graph.Gather(offsets, place))


def calendar_part(graph: Graph, seconds: Tensor, part: str) -> Tensor:
    """The twin of `frames.times.Times.calendar`, as float64."""
    if part == "hour":
        hours = graph.Div(graph.cast(graph.Mod(seconds, DAY), np.float64), 3600.0)
        return graph.cast(graph.cast(hours, np.float32), np.float64)
    days = graph.floor_divide(seconds, DAY)
    if part == "weekday":
        return graph.cast(graph.Mod(graph.Add(days, 3), 7), np.float64)
    if part == "day_of_year":
        return graph.cast(graph.Add(_day_of_year(graph, days), 1), np.float64)
    from_march = np.roll(CALENDAR[part].of(_LEAP_YEAR), -_DAYS_BEFORE_MARCH).astype(np.float64)
    return graph.Gather(from_march, _days_since_march(graph, days))


def _days_since_march(graph: Graph, days: Tensor) -> Tensor:
    """From 0 on 1 March. Counted so, a leap day ends its year, its four years, its century and its 400 years."""
    rest = graph.Mod(graph.Sub(days, _DAYS_TO_MARCH_2000), _DAYS_IN_400_YEARS)
    for period, last in ((36_524, 3), (1461, 24), (365, 3)):
        rest = graph.Sub(rest, graph.Mul(graph.Min(graph.Div(rest, period), last), period))
    return rest


def _day_of_year(graph: Graph, days: Tensor) -> Tensor:
    """From 0. New Year's Day is 306 days after 1 March, so that many days earlier the count from March is the same."""
    return _days_since_march(graph, graph.Sub(days, 306))
