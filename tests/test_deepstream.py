"""nvinfer's config and parser."""

import os
import shutil
import subprocess

import numpy as np
import onnx
import pytest
import yaml
from support import DETECTOR, ROOT, assert_close, case, command, frame, parse, run

import onnxfix
from onnxfix.deepstream.reading import read_config

GOOD = """# a comment
[property]
onnx-file=my model.onnx
model-engine-file=my model.onnx_b4_gpu0_fp32.engine
batch-size=4
infer-dims=3;8;6
output-blob-names=y;
network-type=100

[class-attrs-all]
topk=20
"""
AS_YAML = GOOD.replace("[property]", "property:").replace("[class-attrs-all]", "class-attrs-all:").replace("=", ": ")
AS_YAML = "\n".join(f"  {line}" if ": " in line else line for line in AS_YAML.splitlines())
PICTURE = "m (float[{},3,8,6] x) => (float[{},144] y) <int64[2] flat = {{{}, 144}}> {{ y = Reshape(x, flat) }}"


def findings(tmp_path, content, model=None, name="config.txt"):
    onnx.save(model or parse(PICTURE.format("N", "N", -1)), tmp_path / "my model.onnx")
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return onnxfix.check(tmp_path / "my model.onnx", "deepstream-6.4", config=tmp_path / name)


@pytest.mark.parametrize(
    "content",
    [
        GOOD,
        AS_YAML,
        GOOD.encode("utf-8-sig"),
        GOOD.encode("utf-16"),
        GOOD.replace("\n", "\r\n"),
        GOOD.replace("=", "\t= "),
        GOOD.replace("3;8;6", "3x8x6"),
        GOOD.replace("3;8;6", "3, 8, 6"),
        GOOD.replace("=4", '="4"  # cameras'),
        GOOD.replace("[property]", "[Property]").replace("batch-size", "Batch-Size"),
        GOOD.replace("=my", "=./my"),
        AS_YAML.replace("3;8;6", "[3, 8, 6]"),
        "---\n" + AS_YAML.replace("  ", "\t"),
    ],
    ids=range(13),
)
def test_a_good_config_however_it_is_saved(content, tmp_path):
    assert findings(tmp_path, content) == ()
    assert read_config(tmp_path / "config.txt").numbers("infer-dims") == [3, 8, 6]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("3;8;6", "3;6;8", "line 6: the input is [N, 3, 8, 6]"),
        ("=y;", "=Y", "did you mean 'y'"),
        ("_b4_", "_b1_", "write model-engine-file=my model.onnx_b4_gpu0_fp32.engine"),
        ("network-type=100", "network-mode=1", "_b4_gpu0_fp16.engine"),
        ("network-type=100", "workspace-size=256", "with 256 MB"),
        ("network-type=100", "model-color-format=2", "would feed 1 channels"),
        ("network-type=100", "enable-dla=1", "DLA is out of"),
        ("network-type=100", "force-implicit-batch-dim=1", "explicit batch"),
    ],
)
def test_mismatches(old, new, expected, tmp_path):
    (finding,) = findings(tmp_path, GOOD.replace(old, new))
    assert expected in str(finding)


def test_batch_size_and_prebuilt_engines(tmp_path):
    one, four = (parse(PICTURE.format(size, size, size)) for size in (1, 4))
    assert "works only at a batch of 1" in str(findings(tmp_path, GOOD, one))
    assert findings(tmp_path, GOOD.replace("4", "1"), one) == ()
    assert "starts at a batch of 1" in str(findings(tmp_path, GOOD, four))
    (engine := tmp_path / "my model.onnx_b4_gpu0_fp32.engine").touch()
    os.utime(engine, (0, 0))
    assert [finding.advice for finding in findings(tmp_path, GOOD, four)] == ["delete it"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [("[primary-gie]\nconfig-file=inner.txt", "nvinfer's own is inner.txt"), (GOOD.replace("=4", "=four"), "line 5")],
)
def test_bad_configs(content, cause, tmp_path):
    with pytest.raises(onnxfix.InputError, match=cause):
        findings(tmp_path, content)


@pytest.mark.parametrize("name", ["nvinfer.txt", "nvinfer.yml"])
def test_a_written_config_passes_the_check(name, tmp_path):
    options = ["--target", "deepstream-7.1", "--batch", 4, "--no-verify", "--nvinfer-config", tmp_path / name]
    assert command("fix", DETECTOR, "-o", tmp_path / "it's.onnx", *options)[0] == 0
    assert command("check", tmp_path / "it's.onnx", "--config", tmp_path / name)[:2] == (0, "no faults found\n")
    assert read_config(tmp_path / name).number("output-tensor-meta") == 1
    if name.endswith("yml"):
        assert yaml.safe_load((tmp_path / name).read_text())["property"]["onnx-file"] == "it's.onnx"


def parsed(folder, outputs):
    """What the parser in this folder makes of one frame's outputs."""
    if not (folder / "caller").exists():
        sources = [ROOT / "tests/nvinfer/caller.cpp", folder / "nvinfer_parser.cpp"]
        subprocess.run(
            ["g++", "-std=c++11", "-Wall", "-Werror", f"-I{ROOT / 'tests/nvinfer'}", *sources, "-o", folder / "caller"],
            check=True,
        )
    arguments = []
    for index, (name, array) in enumerate(outputs.items()):
        array.tofile(folder / f"{index}.bin")
        arguments += [name, array.dtype.kind, folder / f"{index}.bin"]
    return np.array(subprocess.check_output([folder / "caller", *arguments]).split(), float).reshape(-1, 6)


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
def test_the_parser_reads_the_original_s_detections(tmp_path):
    model = onnx.load(DETECTOR)
    hostile = 'bo"x\\es\n*/ $rows é'
    onnx.helper.set_model_props(model, {"names": "{0: 'box', 1: 'disc', 2: 'cross'}"})
    for names in (node.output for node in model.graph.node if "boxes" in node.output):
        names[0] = model.graph.output[0].name = hostile
    result = onnxfix.fix(model, "deepstream-7.1", verify=False)
    result.save_nvinfer_config(
        tmp_path / "nvinfer.txt", tmp_path / "m.onnx", onnxfix.Detections(hostile, "scores", "labels")
    )
    assert (tmp_path / "nvinfer_labels.txt").read_text() == "box\ndisc\ncross\n"
    assert read_config(tmp_path / "nvinfer.txt").number("num-detected-classes") == 3
    for name in ("empty", "few", "many"):
        boxes, scores, labels = run(model, frame(name)).values()
        assert_close(
            parsed(tmp_path, run(result.model, frame(name))), np.column_stack([boxes.clip(0, 128), scores, labels])
        )


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
def test_the_parser_reads_columns_and_centres(tmp_path):
    model = parse("m (float[N,3,2,2] x) => (float[N,2,6] rows) <int64[3] s = {-1, 2, 6}> { rows = Reshape(x, s) }")
    wanted = onnxfix.Detections("rows:1", "rows:5", "rows", "cxcywh", normalized=True)
    onnxfix.fix(model, "deepstream-7.1", verify=False).save_nvinfer_config(tmp_path / "nvinfer.txt", "m.onnx", wanted)
    rows = np.float32([[2, 0.5, 0.25, 0.5, 0.25, 0.9], [1, 0.5, 0.5, 0.5, 0.5, 0.1]])
    assert_close(parsed(tmp_path, {"rows": rows}), np.array([[32, 16, 96, 48, 0.9, 2]]))


def test_a_wrong_column_is_refused_before_anything_is_written(tmp_path):
    options = [
        "--target",
        "deepstream-7.1",
        "--no-verify",
        "--nvinfer-config",
        tmp_path / "c.txt",
        "--scores",
        "scores",
    ]
    status, _, error = command("fix", DETECTOR, "-o", tmp_path / "m.onnx", *options, "--boxes", "boxes:2")
    assert status == 2 and "4 from column 2" in error and not list(tmp_path.iterdir())


def test_the_engine_is_built_as_nvinfer_builds_it():
    model = case("batch_reshape_const")
    assert "as nvinfer does" in onnxfix.fix(model, "deepstream-7.1", batch=4).verification["build"].reason
