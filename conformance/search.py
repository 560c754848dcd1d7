"""Runs the grid or random models on one stack. Every verdict is kept, so that a run goes on where another stopped."""

import itertools
import json
import random
import re
import zlib
from collections.abc import Iterator
from dataclasses import asdict, replace

from conformance.composing import Composer
from conformance.design import Design
from conformance.grid.packing import PARTS, Scope
from conformance.judging import Checking, judge
from conformance.old_stack import OldStack, write_whole
from conformance.settings import IN_HAND, STACKS, Settings
from conformance.shrinking import shrink, split
from conformance.verdict import Verdict
from legacy_opt.stacks.table import Stack


class Search:
    def __init__(self, stack: Stack, settings: Settings) -> None:
        self.stack, self.settings = stack, settings
        self.old = OldStack(stack, settings.folder / stack.name)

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

    def random(self) -> Iterator[Verdict]:
        """As many models as the settings say, and those between them that the stack cannot make."""
        composer = Composer(self.stack.origin, self.old.known)
        checking = Checking.IF_WRONG if self.settings.quick else Checking.ALWAYS
        # Each stack has its own draws: the same model on all would find less.
        start = random.Random(f"{self.settings.seed} {self.stack.name}").getrandbits(31)
        designs = map(composer.design, itertools.count(start))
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
        recording = self.old.record(design)
        path = recording.folder / f"verdict-{checking.name.lower()}.json"
        if path.exists():
            kept = Verdict(**json.loads(path.read_text()))
            if kept.is_flawless or not self.settings.again:
                return kept
        in_hand = self.old.folder / IN_HAND
        in_hand.write_text(str(path))
        verdict = judge(recording, self.stack.origin, checking)
        in_hand.unlink()
        write_whole(path, json.dumps(asdict(verdict)))
        return verdict
