"""A column set against itself as a row. That TensorRT gets it wrong, and right afterwards, is in test_gpu.py."""

import numpy as np
import pytest
from support import NO_BUILD, case, fixed, is_left_alone, parse, rewrite, run
from test_nms import nms

import onnxfix

TYPES = {"float": np.float32, "int32": np.int32, "int64": np.int64, "bool": bool}


def pairwise(operator="Less", element="float", made="x = Neg(c)", pair="x, turned", then="ReduceSum(counted, last)"):
    return parse(f"""m ({element}[2,64,1] c) => (float[2,64,1] y)
        <int64[3] row = {{2, 1, 64}}, int64[2] flat = {{2, 64}}, int64[1] one = {{1}}, int64[1] last = {{2}}> {{
        {made}
        turned = Reshape(x, row)
        flattened = Reshape(x, flat)
        column = Unsqueeze(flattened, last)
        [pairs] both = {operator}({pair})
        counted = Cast<to=1>(both)
        y = {then}
    }}""")


def is_reported(model, target="trt-8.6"):
    return "self-broadcast" in [finding.code for finding in onnxfix.check(model, target)]


@pytest.mark.parametrize("pair", ["x, turned", "turned, x", "column, turned"])
@pytest.mark.parametrize(
    ("operator", "element"),
    [("Less", "float"), ("Sub", "float"), ("Equal", "int64"), ("Min", "int32"), ("Xor", "bool")],
)
def test_the_values_stay(operator, element, pair):
    model = pairwise(operator, element, "x = Not(c)" if element == "bool" else "x = Neg(c)", pair)
    separated = rewrite(model, "separate_operands")
    assert is_reported(model) and not is_reported(separated)
    feed = {"c": np.random.default_rng(0).integers(-2, 3, (2, 64, 1)).astype(TYPES[element])}
    np.testing.assert_array_equal(run(separated, feed)["y"], run(model, feed)["y"])


def test_fix_runs_it_and_verifies():
    result = onnxfix.fix(pairwise(), "trt-8.6", engine=NO_BUILD)
    assert [step.name for step in result.recipe.passes] == ["separate_operands"]
    assert result.verification["onnxruntime"].status == "passed"


def test_infinity_stays():
    model, feed = pairwise(), {"c": np.float32([np.inf, -np.inf, np.nan, 1] * 32).reshape(2, 64, 1)}
    np.testing.assert_array_equal(run(fixed(model, "trt-8.6"), feed)["y"], run(model, feed)["y"])


@pytest.mark.parametrize(
    "change",
    [
        {"made": "x = Identity(c)"},
        {"made": "x = ReduceSum(c, last)"},
        {"made": "n = Reshape(c, flat)  a = Neg(n)  x = Unsqueeze(a, last)"},
        {"pair": "x, column"},
        {"pair": "c, turned"},
        {"then": "Slice(counted, one, last, last)"},
    ],
    ids=str,
)
def test_forms_that_tensorrt_gets_right_are_left_alone(change):
    assert is_left_alone(pairwise(**change), target="trt-8.6")


@pytest.mark.parametrize("target", ["trt-8.4", "trt-10.3", "trt-rtx"])
def test_other_releases_are_left_alone(target):
    assert is_left_alone(pairwise(), target=target)


@pytest.mark.parametrize("form", ["fast", "native", "plugin"])
def test_no_form_of_nms_brings_it_in(form):
    for model in (nms(40, 3, limit=5), nms(400, 80, limit=5), case("fp16_nms_class_offsets")):
        steps = [{"freeze_outputs": {"nms": form}}, {"static_batch": {"batch": 2}}]
        assert not is_reported(onnxfix.apply(model, steps, target="trt-8.6", verify=False))
