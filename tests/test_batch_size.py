"""Batch sizes in every direction."""

import numpy as np
import onnx
import pytest
from support import (
    NO_BUILD,
    assert_close,
    assert_per_image,
    case,
    declared,
    fixed,
    is_left_alone,
    nodes,
    operators,
    parse,
    random_feed,
    rewrite,
    run,
)

import onnxfix


def network(batch, baked):
    """A class token, heads merged with the batch, and baked targets, as a trace at `baked` leaves them."""
    return parse(f"""net (float[{batch},2,2,4] x) => (float[{batch},20] y)
        <float[2,2,1,1] kernel = {{1, 2, -1, 0.5}}, int64[3] rows = {{{baked}, 4, 4}}, int64[3] heads = {{{2 * baked},
            5, 2}},
         float[{baked},1,4] token = {{{", ".join(["1, 2, 3, 4"] * baked)}}}, int64[2] flat = {{{baked}, -1}}> {{
        [conv] features = Conv(x, kernel)
        table = Reshape(features, rows)
        tokens = Concat<axis=1>(token, table)
        split = Reshape(tokens, heads)
        keys = Transpose<perm=[0,2,1]>(split)
        [scores] logits = MatMul(split, keys)
        weights = Softmax(logits)
        [mix] mixed = MatMul(weights, split)
        y = Reshape(mixed, flat)
    }}""")


def images(model, count):
    return [random_feed(model, seed) for seed in range(count)]


@pytest.mark.parametrize("after", [1, 2, 5, None])
@pytest.mark.parametrize(("before", "baked"), [(1, 1), (3, 3), ("N", 1)])
def test_every_direction(before, baked, after):
    model, single = network(before, baked), network(1, 1)
    result = onnxfix.apply(model, [{"static_batch": {"batch": after}} if after else "dynamic_batch"], engine=NO_BUILD)
    assert declared(result.graph.input[0])[0] in ([after] if after else ["N", "batch"])
    assert_per_image(single, result, images(single, after or 4))
    assert [node.name for node in nodes(result) if node.op_type in ("Conv", "MatMul")] == ["conv", "scores", "mix"]


def test_the_file_is_the_same_size_at_any_batch():
    sizes = [rewrite(network(1, 1), "static_batch", batch=batch).ByteSize() for batch in (2, 50)]
    assert abs(sizes[0] - sizes[1]) < 16


def test_a_working_batch_is_left_alone():
    assert is_left_alone(case("old_layernorm"), "dynamic_batch")
    assert is_left_alone(network(1, 1), "static_batch")


def test_a_symbolic_input_with_a_baked_inside_is_found():
    assert [finding.code for finding in onnxfix.check(network("N", 1)).errors] == ["baked-batch"]


@pytest.mark.parametrize(
    "name", ["batch_wildcard_absorbs", "batch_reshape_const", "if_squeeze_batch", "if_squeeze_channel"]
)
def test_faults_from_the_field(name):
    model = case(name)
    result = fixed(model, batch=4)
    assert "If" not in operators(result)
    assert_per_image(model, result, images(model, 4))


def test_an_unrolled_loop_over_images():
    def unrolled(count):
        passes = "".join(
            f"c{i} = Constant<value=int64 {{{i}}}>() a{i} = Gather(x, c{i}) b{i} = Softmax<axis=0>(a{i}) u{i} "
            f"= Unsqueeze(b{i}, front)\n"
            for i in range(count)
        )
        return parse(f"""loop (float[{count},3,2] x) => (float[{count},3,2] y) <int64[1] front = {{0}}> {{
            {passes} y = Concat<axis=0>({", ".join(f"u{i}" for i in range(count))}) }}""")

    result = rewrite(unrolled(3), "dynamic_batch")
    assert [node.op_type for node in nodes(result)].count("Softmax") == 1
    assert_per_image(unrolled(1), result, images(unrolled(1), 5))


@pytest.mark.parametrize("batch", ["N", 4])
def test_mixing_on_purpose_is_not_silently_changed(batch):
    def centring(size):
        return parse(
            f"c (float[{size},3] x) => (float[{size},3] y) {{ [average] m = ReduceMean<axes=[0]>(x)\n y = Add(x, m) }}"
        )

    with pytest.raises(onnxfix.RewriteError, match=r"ReduceMean 'average' combines the images.*--per-image"):
        rewrite(centring(batch), "static_batch", batch=2)
    assert_per_image(
        centring(1), rewrite(centring(batch), "static_batch", batch=2, per_image=True), images(centring(1), 2)
    )


def test_shared_inputs_and_other_batch_axes():
    model = parse("""several (float[1,4] x, float[3,1,4] memory, float[1,4] prompt) => (float[4] y) <int64[2] axes =
        {0, 1}> {
        a = Mul(x, memory)
        b = Add(a, prompt)
        y = ReduceSum<keepdims=0>(b, axes)
    }""")
    result = onnxfix.apply(model, "static_batch", batch=2, shared=["prompt"], batch_axes={"memory": 1})
    assert [declared(value) for value in result.graph.input] == [[2, 4], [3, 2, 4], [1, 4]]
    a, b = images(model, 2)
    b["prompt"] = a["prompt"]
    got = run(
        result, a | {"x": np.concatenate([a["x"], b["x"]]), "memory": np.concatenate([a["memory"], b["memory"]], 1)}
    )
    assert_close(got["y"], np.stack([run(model, a)["y"], run(model, b)["y"]]))


def test_height_and_width_stay_symbolic_until_pinned():
    model = parse("""open (float[1,2,H,W] x) => (float[1,2,P] y) <int64[3] target = {1, 2, -1}> {
        pooled = MaxPool<kernel_shape=[2,2], strides=[2,2]>(x)
        y = Reshape(pooled, target)
    }""")
    result = rewrite(model, "dynamic_batch")
    assert declared(result.graph.input[0]) == ["batch", 2, "H", "W"]
    for side in (4, 7):
        assert_per_image(model, result, [random_feed(model, seed, side) for seed in range(2)])
    assert declared(fixed(model, batch=3, input_shape={"x": "1x2x4x6"}).graph.output[0]) == [3, 2, 6]


def test_stale_shapes_are_not_trusted():
    model = network(1, 1)
    model.graph.value_info.append(onnx.helper.make_tensor_value_info("features", 1, [7, 7]))
    assert_per_image(network(1, 1), rewrite(model, "dynamic_batch"), images(model, 2))


def test_local_functions():
    model = parse(
        """f (float[1,2,3] x) => (float[1,6] y) { y = local.Flat(x) }
        <domain: "local", opset_import: ["" : 17]>
        Flat (a) => (b) { target = Constant<value=int64[2] {1, -1}>()\n b = Reshape(a, target) }""",
        domains=', "local" : 1',
    )
    assert_per_image(model, rewrite(model, "dynamic_batch"), images(model, 3))


def test_an_operator_without_a_rule_runs_per_image_and_is_named():
    model = parse("d (float[1,5,5] x) => (float y) <int64 s0 = {0}> { m = Gather(x, s0)\n [volume] y = Det(m) }")
    result = onnxfix.fix(model, also=[{"static_batch": {"batch": 3}}], verify=False)
    assert any("once for each image" in note and "Det 'volume'" in note for note in result.notes)
    assert_per_image(model, result.model, images(model, 3))
