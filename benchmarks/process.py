"""Times a command, and reads its peak memory."""

import os
import subprocess
import threading
import time
from typing import NamedTuple


class Usage(NamedTuple):
    status: int
    seconds: float
    mebibytes: float


def measure(arguments, limit=600):
    start = time.perf_counter()
    process = subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    alarm = threading.Timer(limit, process.kill)
    alarm.start()
    _, status, usage = os.wait4(process.pid, 0)
    alarm.cancel()
    process.returncode = os.waitstatus_to_exitcode(status)
    return Usage(process.returncode, time.perf_counter() - start, usage.ru_maxrss / 1024)
