"""The graph of a SavedModel is a stranger's data."""

import shutil

import pytest
from tensorflow.core.protobuf import saved_model_pb2

import migration
from legacy_opt.files import limits
from tests.support.cases import Case, run_python


def edited(folder, edit):
    """A copy of a SavedModel with a Hub layer, after `edit(function, node)` has got each Relu in it."""
    path = shutil.copytree(Case("hub-layer").source, folder / "saved_model") / "saved_model.pb"
    stored = saved_model_pb2.SavedModel.FromString(path.read_bytes())
    for function in stored.meta_graphs[0].graph_def.library.function:
        for node in [node for node in function.node_def if node.op == "Relu"]:
            edit(function, node)
    path.write_bytes(stored.SerializeToString())
    return path.parent


@pytest.mark.parametrize("op", ["ReadFile", "PyFunc", "MatrixInverse"])
def test_an_operation_off_the_list_is_refused_by_name(tmp_path, out, op):
    source = edited(tmp_path, lambda _, node: setattr(node, "op", op))
    with pytest.raises(migration.MigrationError, match=f"cannot be translated.*{op}") as refusal:
        migration.convert(source, out)
    assert "--code" in refusal.value.remedy


def test_an_effect_that_no_result_needs_never_happens(tmp_path, out):
    def write_a_file(function, _):
        name, write = (
            function.node_def.add(name="name", op="Const"),
            function.node_def.add(name="write", op="WriteFile"),
        )
        name.attr["value"].tensor.dtype = name.attr["dtype"].type = 7
        name.attr["value"].tensor.string_val.append(bytes(tmp_path / "written"))
        write.input.extend(["name:output:0", "name:output:0"])
        function.control_ret["write"] = "write"

    assert migration.convert(edited(tmp_path, write_a_file), out).status == "verified"
    assert not (tmp_path / "written").exists()


def test_a_function_that_calls_itself_is_refused(tmp_path):
    def recurse(function, node):
        node.op, node.attr["f"].func.name = "PartitionedCall", function.signature.name
        node.input[:] = [argument.name for argument in function.signature.input_arg]

    with pytest.raises(migration.MigrationError, match="levels of calls"):
        migration.inspect(edited(tmp_path, recurse))


def test_a_reference_to_nothing_is_damage(tmp_path):
    with pytest.raises(migration.MigrationError, match=r"damaged.*refers to 'nowhere'"):
        migration.inspect(edited(tmp_path, lambda _, node: node.input.append("nowhere:output:0")))


def test_the_operations_are_counted_with_their_calls_spelled_out(monkeypatch):
    monkeypatch.setattr(limits, "GRAPH_STEPS", 10)
    with pytest.raises(migration.MigrationError, match="operations in a graph"):
        migration.inspect(Case("hub-layer").source)


def test_reading_a_graph_imports_no_framework():
    program = "import sys, migration; print(migration.inspect(sys.argv[1]).status, 'tensorflow' in sys.modules)"
    assert run_python("-c", program, Case("hub-layer").source).stdout.split() == ["unchecked", "False"]
