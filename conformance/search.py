"""Runs the grid or random models on one stack. Every verdict is kept, so that a run goes on where another stopped."""

import itertools
import json
import random
import re
import zlib
from collections.abc import Iterator
from dataclasses import asdict, replace

from conformance.composing import Composer
from conformance.design import Beginning, Design
from conformance.edits import edits
from conformance.grid.packing import PARTS, Scope, containers
from conformance.judging import Checking, judge
from conformance.old_stack import OldStack, Recording, write_whole
from conformance.settings import IN_HAND, MODES, RANDOM, RESUMED, STACKS, Settings
from conformance.shrinking import shrink, split
from conformance.verdict import Verdict
from legacy_opt.files.origin import Mode
from legacy_opt.stacks import table
from legacy_opt.stacks.table import Stack

_EDITED = 0.7
"""The share of resumed models that are changed after loading."""


class Search:
    def __init__(self, stack: Stack, settings: Settings) -> None:
        if settings.mode in list(Mode):
            stack = replace(stack, origin=replace(stack.origin, mode=Mode(settings.mode)))
        self.stack, self.settings = stack, settings
        self.old = OldStack(stack, settings.folder_of(stack.name), MODES.get(settings.mode or "", ""))
        self._earlier: dict[str, OldStack] = {}

    def run(self, part: str) -> Iterator[Verdict]:
        if part in (RANDOM, RESUMED):
            return self._sample(self._random_designs() if part == RANDOM else self._resumed_designs())
        return self.grid(part)

    def close(self) -> None:
        for old in (self.old, *self._earlier.values()):
            old.close()

    def grid(self, part: str) -> Iterator[Verdict]:
        for design in PARTS[part](Scope(self.stack.origin, self.old.known, self._is_in_share)):
            yield from self._cells(design)

    def _is_in_share(self, label: str) -> bool:
        """Neighbouring stacks take turns, so that a cell's releases are spread evenly over history."""
        turn = STACKS.index(self.stack.name) if self.stack.name in STACKS else 0
        share = (zlib.crc32(label.encode()) + turn) % self.settings.shares
        return share == self.settings.share and re.search(self.settings.match, label) is not None

    def _cells(self, design: Design) -> Iterator[Verdict]:
        is_packed = len(design.outputs) > 1
        verdict = self._verdict(design, Checking.NEVER if is_packed else Checking.IF_WRONG)
        recording = self.old.record(design)
        if verdict.is_flawless or recording.answer.get("kept") == []:
            yield verdict
        elif is_packed:
            parts = [found for smaller in split(recording, verdict) for found in self._cells(smaller)]
            is_of_the_whole = verdict.is_fault and all(part.is_flawless or part.not_made for part in parts)
            yield from [self._verdict(design, Checking.IF_WRONG)] if is_of_the_whole else parts
        elif verdict.not_made and design.optimizer:  # Some layers have no gradient on a CPU.
            yield from (verdict, *self._cells(replace(design, optimizer=None)))
        else:
            yield verdict

    def _draws(self, *more: str) -> random.Random:
        """Each stack has its own: the same model on all would find less."""
        return random.Random(" ".join((str(self.settings.seed), self.stack.name, *more)))

    def _random_designs(self) -> Iterator[Design]:
        return map(Composer(self.stack.origin, self.old.known).design, itertools.count(self._draws().getrandbits(31)))

    def _resumed_designs(self) -> Iterator[Design]:
        """In turns from this stack and from one earlier, since each that runs takes time and memory."""
        draw, name = self._draws(RESUMED), self.stack.name
        earlier = draw.choice(STACKS[: STACKS.index(name)] or [name]) if name in STACKS else name
        olds = [self._stack_named(each) for each in (name, earlier)]
        written = [found for found in containers(self.stack.origin, self.old.known) if found.is_whole]
        for old, composer in itertools.cycle([(old, Composer(old.stack.origin, old.known)) for old in olds]):
            design = composer.design(draw.getrandbits(31))
            if design.container.is_whole:
                # Loading reset an old Nadam's product of momenta, which no later file shows. An edit makes a new one.
                is_edited = draw.random() < _EDITED or "Nadam" in str(design.optimizer)
                edit = draw.choice(edits(sequential=design.sequential)) if is_edited else ()
                begun = Beginning(old.stack.name, design.container, edit)
                yield replace(design, container=draw.choice(written), begun=begun)

    def _stack_named(self, name: str) -> OldStack:
        if name != self.stack.name and name not in self._earlier:
            self._earlier[name] = OldStack(table.named(name), self.old.folder / name)
        return self._earlier.get(name, self.old)

    def _record(self, design: Design) -> Recording:
        if design.begun is None:
            return self.old.record(design)
        first = replace(design, container=design.begun.container, begun=None)
        begun = self._stack_named(design.begun.stack).record(first)
        return begun if "error" in begun.answer else self.old.record(design, begun)

    def _sample(self, designs: Iterator[Design]) -> Iterator[Verdict]:
        """As many models as the settings say, and those between them that the stack cannot make."""
        checking = Checking.IF_WRONG if self.settings.quick else Checking.ALWAYS
        compared = 0
        while compared < self.settings.count:
            design = next(designs)
            verdict = self._verdict(design, checking)
            compared += not verdict.not_made
            if verdict.is_fault and self.settings.shrinks:
                verdict.shrunk_to = self._shrunk(design, verdict).key
            yield verdict

    def _shrunk(self, design: Design, verdict: Verdict) -> Design:
        return shrink(design, lambda smaller: self._verdict(smaller, Checking.IF_WRONG).kind == verdict.kind)

    def _verdict(self, design: Design, checking: Checking) -> Verdict:
        recording = self._record(design)
        path = recording.folder / f"verdict-{checking.name.lower()}{'-built' * self.settings.builds}.json"
        if path.exists():
            kept = Verdict(**json.loads(path.read_text()))
            if kept.is_flawless or not self.settings.again:
                return kept
        in_hand = self.old.folder / IN_HAND
        in_hand.write_text(str(path))
        builds = self.settings.builds and "error" not in recording.answer
        script = self.old.script_of(recording) if builds else None
        verdict = judge(recording, self.stack.origin, checking, script)
        in_hand.unlink()
        write_whole(path, json.dumps(asdict(verdict)))
        return verdict
