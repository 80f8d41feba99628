"""What survives a rewrite, and what a damaged or hostile file gets."""

import errno
import os
import resource
import signal
import subprocess
import sys
import time

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from support import DETECTOR, NO_BUILD, assert_per_image, command, parse, random_feed, rewrite

import onnxfix
from onnxfix.graph import save, weights

FIX_DETECTOR_TO = [sys.executable, "-m", "onnxfix", "fix", DETECTOR, "-o"]


def layer(side=256):
    """Its weights are large enough to take the way that large ones take."""
    model = parse(
        f"m (float[1,{side}] x) => (float[1,{side}] y) <int64[2] flat = {{1, -1}}> {{ [mix] a = MatMul(x, w)  "
        f"y = Reshape(a, flat) }}"
    )
    model.graph.initializer.append(
        numpy_helper.from_array(np.random.default_rng(0).random((side, side), np.float32), "w")
    )
    return model


def images(model):
    return [random_feed(model, seed) for seed in range(2)]


def test_descriptions_and_names_survive(tmp_path):
    model = layer()
    node, weight = model.graph.node[0], model.graph.initializer[1]
    node.name, node.input[1], weight.name = "层/größe", "重み", "重み"
    for item in (model, model.graph, node, weight, model.graph.input[0], model.graph.output[0]):
        item.doc_string = "déjà vu"
        item.metadata_props.add(key="ключ", value="値")
    onnx.save(model, tmp_path / "m.onnx")
    assert command("fix", tmp_path / "m.onnx", "-o", tmp_path / "out.onnx", "--batch", 2, "--no-build")[0] == 0
    out = onnx.load(tmp_path / "out.onnx")
    assert weight in out.graph.initializer
    (kept,) = (item for item in out.graph.node if item.name == node.name)
    for item in (out, out.graph, kept, out.graph.input[0], out.graph.output[0]):
        assert (item.doc_string, list(item.metadata_props)) == ("déjà vu", list(model.metadata_props))


def test_sparse_weights_survive_and_are_made_dense_for_a_target():
    model = parse(
        "m (float[1,4] x) => (float[1,4] y) <int64[2] flat = {1, -1}> { a = Mul(x, w)  y = Reshape(a, flat) }"
    )
    sparse = helper.make_sparse_tensor(
        numpy_helper.from_array(np.float32([2, 3]), "w"), numpy_helper.from_array(np.int64([0, 3])), [4]
    )
    model.graph.sparse_initializer.append(sparse)
    assert list(onnxfix.apply(model, "dynamic_batch", engine=NO_BUILD).graph.sparse_initializer) == [sparse]
    result = onnxfix.fix(model, batch=2)
    assert result.ok and not result.model.graph.sparse_initializer
    assert_per_image(model, result.model, images(model))


def test_four_bit_weights_survive(tmp_path):
    model = parse(
        "m (float[1,512] x) => (float[1,512] y) <float s = {0.1}> { w = DequantizeLinear(q, s)  y = MatMul(x, w) }", 21
    )
    packed = helper.make_tensor("q", TensorProto.INT4, [512, 512], np.random.default_rng(0).bytes(2**17), raw=True)
    model.graph.initializer.append(packed)
    onnx.save(model, tmp_path / "m.onnx")
    result = onnxfix.fix(tmp_path / "m.onnx", "trt-10.3", batch=2, engine=NO_BUILD)
    assert result.ok and packed in result.model.graph.initializer


@pytest.mark.parametrize("how", ["external", "too large"])
def test_weights_beside_the_file_also_when_it_is_overwritten(how, tmp_path, monkeypatch):
    path = tmp_path / "my model.onnx"
    onnx.save(layer(), path, save_as_external_data=how == "external", location="weights", size_threshold=0)
    monkeypatch.setattr(save, "_INLINE_LIMIT", 1000 if how == "too large" else save._INLINE_LIMIT)
    assert command("fix", path, "-o", path, "--batch", 2, "--no-build")[0] == 0
    assert path.stat().st_size < 5000
    assert_per_image(layer(), onnx.load(path), images(layer()))


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
@pytest.mark.parametrize("is_external", [False, True])
def test_a_failed_write_leaves_everything_whole(is_external, error, tmp_path, monkeypatch):
    path = tmp_path / "m.onnx"
    onnx.save(layer(), path, save_as_external_data=is_external, location="weights")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}

    def fail(_, file):
        file.write(b"half")
        raise error

    for kind in (weights.InFile, weights.ir.ExternalTensor):
        monkeypatch.setattr(kind, "tofile", fail)
    assert command("fix", path, "-o", path, "--batch", 2, "--no-verify")[0] in (2, 130)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_termination_leaves_no_child_and_no_temporary_file(trtexec, tmp_path):
    trtexec.misbehave("hang")
    (scratch := tmp_path / "scratch").mkdir()
    arguments = [*FIX_DETECTOR_TO, scratch / "out.onnx", "--trtexec", trtexec.path]
    process = subprocess.Popen(arguments, env=os.environ | {"TMPDIR": str(scratch)})
    while process.poll() is None and not (tmp_path / "flags.json").exists():
        time.sleep(0.2)
    time.sleep(0.2)
    process.send_signal(signal.SIGTERM)
    assert process.wait() == 128 + signal.SIGTERM and not list(scratch.iterdir())
    with pytest.raises(ProcessLookupError):
        os.kill(trtexec.flags()["process"], 0)


def test_the_same_input_gives_the_same_bytes_in_another_process(tmp_path):
    for seed in "12":
        arguments = [*FIX_DETECTOR_TO, tmp_path / seed, "--batch=2", "--target=trt-7.2", "--no-verify"]
        subprocess.run(arguments, env=os.environ | {"PYTHONHASHSEED": seed}, check=True)
    assert (tmp_path / "1").read_bytes() == (tmp_path / "2").read_bytes()


def stored_at(location, **more):
    model = layer(4)
    weight = model.graph.initializer[1]
    weight.ClearField("raw_data")
    weight.data_location = TensorProto.EXTERNAL
    for key, value in {"location": location, **more}.items():
        weight.external_data.add(key=key, value=str(value))
    return model


def with_dims(*sizes):
    model = layer(4)
    model.graph.initializer[1].dims[:] = sizes
    return model


HOSTILE = {
    "parent folder": (stored_at("../secret"), "outside the model's folder"),
    "link": (stored_at("link"), "outside the model's folder"),
    "missing": (stored_at("gone"), "missing or cut short"),
    "beyond the end": (stored_at("m.onnx", offset=10**6), "missing or cut short"),
    "huge weight": (with_dims(2**20, 2**20), "does not fill"),
    "negative size": (with_dims(-4, -4), "does not fill"),
    "cycle": (parse("m (float[1] x) => (float[1] y) { a = Add(x, y)  y = Neg(a) }"), "cycle"),
    "undefined": (parse("m (float[1] x) => (float[1] y) { y = Add(x, w) }"), "nothing in the model defines"),
    "terabytes": (
        parse(
            "m (float[1] x) => (float[1] y) <int64[2] s = {1000000, 1000000}> { c = ConstantOfShape(s)  a = "
            "Add(c, x)  y = ReduceMax(a) }"
        ),
        "tensor-size",
    ),
    "recursion": (
        parse(
            'm (float[1] x) => (float[1] y) { y = l.F(x) } <domain: "l", opset_import: ["l" : 1]> F (a) => '
            "(b) { b = l.F(a) }",
            domains=', "l" : 1',
        ),
        "cannot be expanded",
    ),
}


@pytest.mark.parametrize("name", HOSTILE)
def test_hostile_files_are_refused_under_a_cap(name, tmp_path):
    model, cause = HOSTILE[name]
    (folder := tmp_path / "models").mkdir()
    (tmp_path / "secret").write_bytes(bytes(64))
    (folder / "link").symlink_to(tmp_path / "secret")
    (folder / "m.onnx").write_bytes(model.SerializeToString())

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    done = subprocess.run(
        [sys.executable, "-m", "onnxfix", "fix", folder / "m.onnx", "-o", folder / "out"],
        preexec_fn=cap,
        capture_output=True,
        text=True,
    )
    assert done.returncode in (1, 2) and cause in done.stdout + done.stderr and "Traceback" not in done.stderr
    assert not (folder / "out").exists()


def test_an_endless_loop_is_stopped(monkeypatch):
    monkeypatch.setattr("onnxfix.graph.runtime.LONGEST_RUN", 0.5)
    model = parse("""m (float[1] x) => (float[1] y) <bool yes = {1}> { y = Loop(, yes, x) <body = b (int64 i, bool go,
        float[1] a)
        => (bool on, float[1] c) { on = Identity(go)  c = Neg(a) }> }""")
    assert "loop for ever" in onnxfix.verify(model, model)["onnxruntime"].reason


@pytest.mark.parametrize("step", ["t{1} = Identity(t{0})", "t{1} = Cast<to=1>(t{0})", "t{1} = Mul(t{0}, two)"])
def test_a_long_chain_overflows_no_stack(step):
    chain = "\n".join(step.format(index, index + 1) for index in range(1500))
    model = parse(f"""m (float[1,4] x) => (float y) <float two = {{1}}, float half = {{0.5}}> {{
        mask = Greater(x, half)  ones = Cast<to=1>(mask)  t0 = ReduceSum<keepdims=0>(ones)  {chain}  y = Div(half,
            t1500) }}""")
    assert onnxfix.fix(model, batch=2, verify=False).ok


def test_a_long_chain_of_sizes_overflows_no_stack():
    chain = "\n".join(f"a{n} = Slice(t{n}, one, end, one) t{n + 1} = Pad(a{n}, pads)" for n in range(600))
    model = parse(f"""m (float[1,L] t0) => (float[1,M] t600)
        <int64[1] one = {{1}}, int64[1] end = {{-1}}, int64[4] pads = {{0, 1, 0, 0}}> {{ {chain} }}""")
    assert_per_image(model, rewrite(model, "static_batch", batch=2), [random_feed(model, seed, 9) for seed in range(2)])


def test_deep_nesting():
    body = "r0 = Neg(x)"
    for depth in range(25):
        body = f"""r{depth + 1} = If(test) <then_branch = a{depth} () => (float[1,2] r{depth}) {{ {body} }},
            else_branch = b{depth} () => (float[1,2] e{depth}) {{ e{depth} = Exp(x) }}>"""
    model = parse(
        f"m (float[1,2] x) => (float[1,2] r25) <float half = {{0.5}}> {{ m = ReduceMean<keepdims=0>(x)  test "
        f"= Less(m, half)  {body} }}"
    )
    assert_per_image(model, rewrite(model, "static_batch", batch=2), images(model))


def test_no_socket_is_opened(tmp_path):
    script = "import sys, onnxfix; sys.addaudithook(lambda event, _: event.startswith('socket.') and sys.exit(event)); "
    script += "onnxfix.fix(sys.argv[1], batch=2).save_report(sys.argv[2])"
    assert subprocess.run([sys.executable, "-c", script, DETECTOR, tmp_path / "r.html"]).returncode == 0
