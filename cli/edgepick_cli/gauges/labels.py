"""Picks series by their labels, and notes the values that have yet to be used."""

import re
from difflib import get_close_matches

from prometheus_client.samples import Sample

from edgepick_cli.gauges.page import GaugeError

_SLIP_LIKENESS = 0.8  # two swapped letters in a word of six
_MOST_VALUES_SHOWN = 10


class Labels:
    """Each is given as NAME=VALUE. A series needs, for every name, one of that name's values."""

    def __init__(self, labels: list[str]) -> None:
        self._wanted: dict[str, set[str]] = {}
        for label in labels:
            name, equals, value = label.partition("=")
            if not (name and equals):
                raise GaugeError(f"a label is given as NAME=VALUE, not as {label!r}")
            self._wanted.setdefault(name, set()).add(value)
        self._unseen = {name: set(values) for name, values in self._wanted.items()}

    def pick(self, series: list[Sample]) -> list[Sample]:
        wanted = self._wanted.items()
        return [one for one in series if all(one.labels.get(name) in values for name, values in wanted)]

    def check(self, metrics: dict[str, list[Sample]]) -> list[str]:
        """Refuses an unknown name. An unseen value gets only a note, as its first task may be to come."""
        series = [one for own in metrics.values() for one in own]
        for metric, own in metrics.items():
            names = {name for one in own for name in one.labels}
            if own and (missing := self._wanted.keys() - names):
                raise GaugeError(f"{metric} has no label {min(missing)!r}: it has {sorted(names) or 'none'}")
        notes = []
        for name, unseen in self._unseen.items():
            found_values = _values(name, series)
            unseen -= found_values
            for value in sorted(unseen) if series else []:
                meant = _slip_for(value, found_values - self._wanted[name])
                hint = f"did you mean {meant!r}?" if meant else _describe(name, found_values)
                notes.append(f"No series has {name}={value} yet, so it counts as 0: {hint}")
        return notes


def _values(name: str, series: list[Sample]) -> set[str]:
    return {one.labels[name] for one in series if name in one.labels}


def _describe(name: str, values: set[str]) -> str:
    return f"{name} is {' or '.join(map(repr, sorted(values)[:_MOST_VALUES_SHOWN]))}"


def _slip_for(value: str, others: set[str]) -> str | None:
    """Values that differ only in a number, such as resnet18 and resnet50, are different things."""
    words = re.split(r"\d+", value)
    unrelated = [other for other in others if re.split(r"\d+", other) != words]
    return next(iter(get_close_matches(value, unrelated, n=1, cutoff=_SLIP_LIKENESS)), None)
