"""Pairs the stored arrays of a custom layer with its variables.

H5 lists trainable weights first, so the order depends on which parts were frozen at the time. Names show that,
though the scopes around the layer and the numbers in names such as `dense_7` depend on what else a process built.
"""

import functools
import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from typing import NamedTuple

from legacy_opt.files.weights.address import Entry

_NUMBERED = re.compile(r"(.*?)(?:_(\d{1,9}))?", re.DOTALL)


class _Item(NamedTuple):
    """`keys` are the shape, then each part of the name from the last, as a stem and a number."""

    place: int
    keys: list[tuple[Hashable, int]]

    def key(self, depth: int) -> tuple[Hashable, int]:
        return self.keys[depth] if depth < len(self.keys) else (None, 0)


_Groups = dict[Hashable, list[_Item]]


@functools.lru_cache(maxsize=8)
def places(stored: tuple[Entry, ...], variables: tuple[Entry, ...]) -> tuple[int, ...]:
    """For each stored array, the place of its variable. The order decides what the names leave open."""
    if len(stored) != len(variables):
        return tuple(range(len(stored)))
    return tuple(new for _, new in sorted(_pairs(_items(stored), _items(variables), 0)))


def _items(entries: tuple[Entry, ...]) -> list[_Item]:
    items = []
    for place, (name, shape) in enumerate(entries):
        parts = filter(None, map(_NUMBERED.fullmatch, reversed(name.removesuffix(":0").split("/"))))
        items.append(_Item(place, [(shape, 0), *((part[1], int(part[2] or 0)) for part in parts)]))
    return items


def _pairs(old: list[_Item], new: list[_Item], depth: int) -> Iterator[tuple[int, int]]:
    if len(old) > 1 and any(depth < len(item.keys) for item in new):
        splits = [_by_stem] if _has_a_given_number(old, new, depth) else [_by_stem_and_rank, _by_stem]
        for split in splits:
            old_groups, new_groups = split(old, depth), split(new, depth)
            if _sizes(old_groups) == _sizes(new_groups):
                for key, group in old_groups.items():
                    yield from _pairs(group, new_groups[key], depth + 1)
                return
    yield from ((one.place, other.place) for one, other in zip(old, new, strict=True))


def _has_a_given_number(old: list[_Item], new: list[_Item], depth: int) -> bool:
    """Whether the code itself named a layer `dense_2`, say. That number stays, while automatic ones shift past it."""
    stems = _by_stem(new, depth)
    for stem, alike in _by_stem(old, depth).items():
        before, after = _numbers(alike, depth), _numbers(stems[stem], depth)
        shifts = {one - other for one, other in zip(before, after, strict=False)}
        if len(shifts) > 1 and any(before.index(number) != after.index(number) for number in {*before} & {*after}):
            return True
    return False


def _numbers(items: list[_Item], depth: int) -> list[int]:
    return sorted({item.key(depth)[1] for item in items})


def _sizes(groups: _Groups) -> dict[Hashable, int]:
    return {key: len(group) for key, group in groups.items()}


def _by_stem(items: list[_Item], depth: int) -> _Groups:
    groups: _Groups = defaultdict(list)
    for item in items:
        groups[item.key(depth)[0]].append(item)
    return groups


def _by_stem_and_rank(items: list[_Item], depth: int) -> _Groups:
    """The same code makes its layers in the same order, so the numbers keep theirs."""
    groups: _Groups = defaultdict(list)
    for stem, alike in _by_stem(items, depth).items():
        ranks = {number: rank for rank, number in enumerate(_numbers(alike, depth))}
        for item in alike:
            groups[stem, ranks[item.key(depth)[1]]].append(item)
    return groups


def renumbered(stored: Sequence[str], layers: Collection[str]) -> list[str]:
    """The names of arrays as they would be for `layers`, if the same code made both with its numbers shifted."""
    scopes = {scope for name in stored for scope in name.split("/")[:-1]}
    then, now = _in_order_by_stem(scopes), _in_order_by_stem(layers)
    today = {
        old: new
        for stem, names in then.items()
        if len(names) == len(now[stem])
        for old, new in zip(names, now[stem], strict=True)
    }
    return ["/".join(today.get(part, part) for part in name.split("/")) for name in stored]


def _in_order_by_stem(names: Collection[str]) -> dict[str, list[str]]:
    groups = defaultdict[str, list[str]](list)
    for match in sorted(filter(None, map(_NUMBERED.fullmatch, names)), key=lambda match: int(match[2] or 0)):
        groups[match[1]].append(match[0])
    return groups
