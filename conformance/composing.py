"""Random graphs of the grid's cells: nested, shared and frozen, with several inputs and outputs."""

import random
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from conformance.design import Container, Design, Form, Input, Output, Step, Values
from conformance.grid import objectives, optimizers
from conformance.grid.cell import Cell
from conformance.grid.packing import Known, all_layer_cells, containers, known_cells, known_objectives
from conformance.grid.unsaved import leaves_a_trace
from legacy_opt.files import changes
from legacy_opt.files.origin import Origin

_INPUTS = (
    Input(Form.VECTOR),
    Input(Form.SEQUENCE),
    Input(Form.SEQUENCE, Values.PADDED),
    Input(Form.SEQUENCE, Values.TOKENS),
    Input(Form.IMAGE),
)
_FIRST_LAYERS = {
    Values.PADDED: ["L.Masking()"],
    Values.TOKENS: ["L.Embedding(7, 4)", "L.Embedding(7, 4, mask_zero=True)"],
}
_FORMS = (Form.VECTOR, Form.SEQUENCE, Form.IMAGE)


class Composer:
    """Draws designs from what one stack has. A design depends on its seed and its stack alone."""

    def __init__(self, origin: Origin, known: Known) -> None:
        cells = known_cells(all_layer_cells(origin), known)
        self._cells = defaultdict[Form, dict[str, list[Cell]]](lambda: defaultdict(list))
        for cell in cells:
            if cell.trains and not cell.apart and cell.values is Values.REAL:
                # By class, so that one with many arguments is no likelier than another.
                self._cells[cell.takes][re.sub(r"\(.*", "", cell.needs.removeprefix("addons()"))].append(cell)
        self._losses = known_objectives(objectives.losses(), "losses", known)
        metrics = [metric for metric in objectives.metrics() if leaves_a_trace(metric.source, origin)]
        self._metrics = known_objectives(metrics, "metrics", known)
        self._optimizers = sorted(o for o in known(optimizers.usual_optimizers()) if optimizers.is_saved(o, origin))
        self._saves_weighted_metrics = origin.has(changes.SAVES_WEIGHTED_METRICS)
        self._containers = containers(origin, known)
        self._without_state = [Container.JSON, Container.YAML]
        if not origin.has(changes.OPTIMIZER_V2):
            self._without_state.append(Container.CHECKPOINT)

    def design(self, seed: int) -> Design:
        self._random = draw = random.Random(seed)
        self._steps: list[Step] = []
        self._forms: dict[str, Form] = {}
        sequential = draw.random() < 0.25
        container = draw.choice([Container.H5] * 4 + self._containers)
        is_single = sequential or container is Container.CHECKPOINT  # `--loss` takes one name.
        inputs = draw.sample(_INPUTS, 1 if sequential else draw.choice([1, 1, 2, 3]))
        ends = [self._start(found) for found in inputs]
        for _ in range(draw.randint(2, 5)):
            at = draw.randrange(len(ends))
            ends[at] = self._grow(ends[at], is_chain=sequential)
        wanted = 1 if is_single else draw.choice([1, 1, 2, 3])
        while len(ends) > wanted:
            ends.append(self._join(ends.pop(), ends.pop()))
        ends += draw.choices(list(self._forms), k=wanted - len(ends))
        outputs = tuple(self._output(end, by_name=container is Container.CHECKPOINT) for end in ends)
        return Design(
            tuple(inputs),
            tuple(self._steps),
            outputs,
            None if container in self._without_state else draw.choice(self._optimizers),
            container,
            sequential,
            sample_weights=draw.random() < 0.3,
            fixed_batch=draw.random() < 0.1,
            seed=seed,
            deferred=draw.random() < 0.3,
        )

    def _add(self, step: Step, form: Form) -> str:
        step = replace(step, name=f"s{len(self._steps)}")
        self._steps.append(step)
        self._forms[step.name] = form
        return step.name

    def _start(self, found: Input) -> str:
        self._forms[found.name] = found.form
        if found.values not in _FIRST_LAYERS:
            return found.name
        del self._forms[found.name]
        return self._add(Step("", self._random.choice(_FIRST_LAYERS[found.values]), (found.name,)), found.form)

    def _cell(self, form: Form, *, is_chain: bool) -> Cell:
        """Mostly one that takes `form` as it is, since bringing a tensor into another ends its mask."""
        draw = self._random
        while True:
            by_class = self._cells[form if draw.random() < 0.9 else draw.choice(list(self._cells))]
            cell = draw.choice(draw.choice(list(by_class.values())))
            if not is_chain or (cell.inputs == 1 and not cell.layer.startswith("lambda")):
                return cell

    def _grow(self, end: str, *, is_chain: bool) -> str:
        draw, form = self._random, self._forms[end]
        kind, frozen = draw.random(), draw.random() < 0.15
        shareable = [step for step in self._steps if step.takes is form and len(step.on) == 1 and not step.shares]
        if kind < 0.15 and shareable and not is_chain:
            shared = draw.choice(shareable)
            return self._add(replace(shared, on=(end,), shares=shared.name), form)
        if kind > 0.8:
            return self._add(replace(self._nested(form, depth=2), on=(end,), frozen=frozen), form)
        cell = self._cell(form, is_chain=is_chain)
        alike = [name for name, other in self._forms.items() if other is cell.takes] or [end]
        on = (end, *draw.choices(alike, k=cell.inputs - 1))
        is_layer = not cell.layer.startswith("lambda")
        return self._add(Step("", cell.layer, on, cell.takes, frozen and is_layer), cell.takes)

    def _nested(self, form: Form, depth: int) -> Step:
        draw, inner = self._random, []
        for index in range(draw.randint(1, 3)):
            cell = self._cell(form, is_chain=True)
            step = (
                self._nested(form, depth - 1)
                if depth > 1 and draw.random() < 0.2
                else Step("", cell.layer, (), cell.takes)
            )
            inner.append(replace(step, name=f"n{index}", frozen=draw.random() < 0.15))
        return Step("", draw.choice(["Model", "Sequential"]), (), form, inner=tuple(inner))

    def _join(self, first: str, second: str) -> str:
        form = self._random.choice([self._forms[first], Form.VECTOR])
        merges = [cell for cells in self._cells[form].values() for cell in cells if cell.inputs == 2]
        cell = self._random.choice(merges or [Cell("L.Concatenate()", form)])
        return self._add(Step("", cell.layer, (first, second), form), form)

    def _output(self, end: str, *, by_name: bool) -> Output:
        draw = self._random
        loss = draw.choice([loss for loss in self._losses if not by_name or loss.source.startswith("'")])
        form = self._forms[end] if self._forms[end] in _FORMS and draw.random() < 0.7 else Form.VECTOR
        for index, layer in enumerate(loss.heads[0] if draw.random() < 0.7 else draw.choice(loss.heads)):
            end = self._add(Step("", layer, (end,), Form.ANY if index else form), form)
        fitting = [] if by_name else [metric.source for metric in self._metrics if metric.targets is loss.targets]
        return Output(
            end,
            loss.source,
            loss.targets,
            metrics=self._some(fitting, 0.5),
            weighted_metrics=self._some(fitting, 0.15) if self._saves_weighted_metrics else (),
            weight=draw.choice([1.0, 1.0, 0.3]),
        )

    def _some(self, found: Sequence[str], chance: float) -> tuple[str, ...]:
        return (self._random.choice(found),) if found and self._random.random() < chance else ()
