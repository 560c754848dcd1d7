from pathlib import Path

from conformance.composing import Composer
from conformance.design import Container, Design, Form, Input, Output, Step
from conformance.old_stack import Recording
from conformance.shrinking import shrink, split
from conformance.verdict import Verdict
from tests.support.rules import release

VECTOR = Input(Form.VECTOR)
PACKED = Design((VECTOR,), tuple(Step(n, "L.Dense(4)", (VECTOR.name,)) for n in "abcd"), tuple(map(Output, "abcd")))


def parts(*details):
    recording = Recording(
        PACKED, Path(), {"kept": [0, 2, 3], "layers": [[n, "input"] for n in ("one", "two", "three")]}
    )
    found = split(recording, Verdict("", convert_details=list(details)))
    return ["".join(output.of for output in design.outputs) for design in found]


def test_a_packed_model_falls_apart_at_the_cells_that_its_failure_names():
    assert parts("prediction/1: 2, not 3") == ["c", "ad"]
    assert parts("step 2/three_loss: 2, not 3", "Layer 'one' is odd") == ["a", "d", "c"]
    assert parts("step 1/loss: 2, not 3", "Layer 'input' is odd") == ["a", "cd"]


def test_a_seed_gives_the_same_design_each_time_and_another_seed_another():
    first, second = (Composer(release("tf 2.15"), set) for _ in range(2))
    assert [first.design(seed) for seed in (1, 2)] == [second.design(seed) for seed in (2, 1)][::-1]
    assert first.design(1) != first.design(2)


def test_random_designs_have_every_trait():
    composer = Composer(release("tf 2.15"), set)
    designs = [composer.design(seed) for seed in range(100)]
    steps = [step for design in designs for step in design.steps]
    assert {design.container for design in designs} == set(Container)
    assert all(any(getattr(step, trait) for step in steps) for trait in ("frozen", "shares", "inner"))
    assert {len(design.inputs) for design in designs} == {len(design.outputs) for design in designs} == {1, 2, 3}


def test_a_failure_shrinks_to_what_it_needs():
    def fails(design):
        return any(step.frozen and not step.inner for step in design.steps)

    composer = Composer(release("tf 2.15"), set)
    large = next(d for d in map(composer.design, range(100)) if fails(d) and len(d.outputs) > 1 and len(d.steps) > 6)
    small = shrink(large, fails)
    assert (len(small.steps), len(small.outputs), small.optimizer) == (1, 1, None)
    assert fails(small)
