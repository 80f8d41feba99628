import numpy as np
import pytest
from support import assert_same_results, case, fixed, is_left_alone, operators, parse, random_feed, rewrite

import onnxfix


def slice_assignment(kind, start, end, step, batch="N", rows=5):
    """y[:, :, start:end:step] = x[:, :, :length], with the grid of indices that PyTorch's tracer writes."""
    length = len(range(8)[start:end:step])
    return parse(f"""assign ({kind}[{batch},{rows},8] x, {kind}[{batch},{rows},{length}] new) =>
        ({kind}[{batch},{rows},8] y)
        <int64 s0 = {{0}}, int64 s1 = {{1}}, int64 s2 = {{2}}, int64[1] m1 = {{-1}}, int64[3] a = {{-1, 1, 1}},
         int64[2] b = {{-1, 1}}, int64[1] start = {{{start}}}, int64[1] end = {{{end}}}, int64[1] step = {{{step}}},
         int64[1] i0 = {{0}}> {{
        sizes = Shape(x)
        n0 = Gather(sizes, s0)  n1 = Gather(sizes, s1)  n2 = Gather(sizes, s2)
        r0 = Range(s0, n0, s1)  r1 = Range(s0, n1, s1)  r2 = Range(s0, n2, s1)
        l0 = Reshape(r0, a)  l1 = Reshape(r1, b)  l2 = Slice(r2, start, end, i0, step)
        grid = Shape(new)
        e0 = Expand(l0, grid)  e1 = Expand(l1, grid)  e2 = Expand(l2, grid)
        u0 = Unsqueeze(e0, m1)  u1 = Unsqueeze(e1, m1)  u2 = Unsqueeze(e2, m1)
        indices = Concat<axis=-1>(u0, u1, u2)
        y = ScatterND(x, indices, new)
    }}""")


@pytest.mark.parametrize("kind", ["float", "int64", "bool"])
@pytest.mark.parametrize("window", [(0, 2, 1), (3, 6, 1), (-2, 99, 1), (1, 8, 2), (7, 2, -2)])
def test_slice_assignment(kind, window):
    model = slice_assignment(kind, *window)
    replaced = rewrite(model, "replace_scatternd")
    assert not operators(replaced) & {"ScatterND", "Range", "Equal"}
    assert_same_results(model, replaced, open_size=3)


def test_a_large_grid_is_never_stored():
    model = slice_assignment("float", 0, 2, 1, batch=4, rows=50_000)
    assert rewrite(model, "replace_scatternd").ByteSize() < 2000


@pytest.mark.parametrize("reduction", ["add", "mul", "max", "min"])
@pytest.mark.parametrize(
    ("operator", "indices", "updates"),
    [("ScatterND", "6,1", "6,4"), ("ScatterND", "2,3,2", "2,3"), ("ScatterElements<axis=1>", "2,7", "2,7")],
)
def test_reductions_with_repeated_and_negative_indices(operator, indices, updates, reduction):
    name, _, axis = operator.partition("<")
    model = parse(
        f"""scatter (float[3,4] x, int64[{indices}] at, float[{updates}] new) => (float[3,4] y) {{
        y = {name}<reduction="{reduction}"{", " + axis if axis else ">"}(x, at, new)
    }}""",
        opset=18,
    )
    assert [finding.code for finding in onnxfix.check(model, "trt-8.6")] == ["scatter"]
    replaced, feed = fixed(model, "trt-8.6"), random_feed(model)
    assert name not in operators(replaced)
    assert_same_results(model, replaced, feed | {"at": feed["at"] - np.int64(1)})


def test_a_spelled_out_default_is_dropped_where_it_is_refused():
    model = case("scatter_reduction_none")
    replaced = fixed(model, "trt-10.3")
    assert not any(item.name == "reduction" for node in replaced.graph.node for item in node.attribute)
    assert_same_results(model, replaced)


def test_a_scatter_that_the_target_has_stays():
    model = slice_assignment("float", 0, 2, 1)
    assert is_left_alone(model, target="trt-8.6")
    assert "ScatterND" not in operators(fixed(model, "trt-8.6", also=["replace_scatternd"]))
