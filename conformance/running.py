"""Gives each stack a process of its own, and outlives a library that takes that process down."""

import gc
import json
import logging
import multiprocessing
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import asdict, replace
from pathlib import Path

from conformance import summary
from conformance.old_stack import write_whole
from conformance.settings import IN_HAND, Settings
from conformance.verdict import Result, Verdict
from legacy_opt.stacks.table import Stack


def run(stack: Stack, settings: Settings) -> dict[str, list[Verdict]]:
    """The verdicts of each part."""
    in_hand = settings.folder_of(stack.name) / IN_HAND
    while True:
        in_hand.unlink(missing_ok=True)
        try:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                return process.submit(_search, stack, settings).result()
        except BrokenProcessPool:
            if not in_hand.exists():
                raise
            path = Path(in_hand.read_text())
            verdict = Verdict(path.parent.name, convert=Result.CRASHED, convert_details=["The process died."])
            write_whole(path, json.dumps(asdict(verdict)))
            settings = replace(settings, again=False)


def _search(stack: Stack, settings: Settings) -> dict[str, list[Verdict]]:
    from conformance.search import Search  # Only this process needs the frameworks.

    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    gc.freeze()  # Collecting among the frameworks' own objects, again and again, takes a tenth of the time.
    gc.set_threshold(50_000)
    search = Search(stack, settings)
    found: dict[str, list[Verdict]] = {part: [] for part in settings.parts}
    for part in settings.parts:
        for verdict in search.run(part):
            found[part].append(verdict)
            if not (verdict.is_flawless or verdict.not_made):
                print(summary.finding(verdict, settings.folder_of(stack.name)), flush=True)
        print(f"{stack.name}: {part} done", file=sys.stderr, flush=True)
    search.close()
    return found
