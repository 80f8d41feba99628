"""Stands in for trtexec: its flags and files as documented, with onnxruntime as the engine.

FAKE_FAULT makes it misbehave: crash, hang, workspace, dynamic, refuse:<operator>, name:<operator> or wrong:<operator>.
"""

import json
import os
import re
import signal
import sys
import time
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

flags = dict([*argument.lstrip("-").split("=", 1), ""][:2] for argument in sys.argv[1:])
fault, _, operator = os.environ.get("FAKE_FAULT", "").partition(":")
print("&&&& RUNNING TensorRT.trtexec [TensorRT v8502] # trtexec", flush=True)


def pairs(flag):
    return dict(re.findall(r"'([^']+)':([^,]+)", flags.get(flag, "")))


if "onnx" in flags:
    Path(os.environ["FAKE_RECORD"]).write_text(json.dumps(flags | {"process": os.getpid()}))
    model = onnx.load(flags["onnx"])
    culprits = [node for node in model.graph.node if node.op_type == operator]
    if fault == "crash":
        os.kill(os.getpid(), signal.SIGSEGV)
    if fault == "hang":
        time.sleep(600)
    is_small = int(flags.get("memPoolSize", ":99999").split(":")[1]) < 1000
    if {"workspace": is_small, "dynamic": "minShapes" in flags, "refuse": culprits, "name": culprits}.get(fault):
        where = f"{{ForeignNode[{culprits[0].name}...{culprits[-1].name}]}}" if fault == "name" else "myelin"
        sys.exit(f"[E] Error[10]: Could not find any implementation for node {where}.")
    for node in culprits if fault == "wrong" else ():
        node.op_type = "Neg"
    onnx.save(model, flags["saveEngine"])
elif "loadEngine" in flags:
    session, feed = onnxruntime.InferenceSession(flags["loadEngine"]), {}
    for given in session.get_inputs():
        sizes = list(map(int, pairs("shapes")[given.name].split("x"))) if given.name in pairs("shapes") else given.shape
        feed[given.name] = np.fromfile(pairs("loadInputs")[given.name], np.float32).reshape(sizes)
    outputs = [
        {"name": value.name, "dimensions": "x".join(map(str, array.shape)), "values": array.ravel().tolist()}
        for value, array in zip(session.get_outputs(), session.run(None, feed))
    ]
    Path(flags["exportOutput"]).write_text(json.dumps(outputs).replace("NaN", "-nan").replace("Infinity", "inf"))
    print("[I] Latency: min = 0.1 ms, max = 0.9 ms, mean = 0.3 ms, median = 0.25 ms")
