"""nipype's MultiProc, mended so that a worker that dies costs one step and hangs nothing."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from concurrent.futures import Future, ProcessPoolExecutor
from functools import partial
from typing import Any

from nipype.pipeline.plugins.multiproc import MultiProcPlugin, run_node


def _start_worker(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what Ctrl-C means.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)

    def follow_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()


class SeparateWorkers(MultiProcPlugin):
    """Each worker has a pool of its own, since one death breaks a whole pool."""

    def __init__(self, plugin_args: dict[str, Any]) -> None:
        super().__init__(plugin_args)
        self._idle: list[ProcessPoolExecutor] = []

    def _submit_job(self, node: Any, updatehash: bool = False) -> int:
        self._taskid += 1
        while True:
            pool = self._idle.pop() if self._idle else self._new_pool()
            try:
                future = pool.submit(run_node, node, updatehash, self._taskid)
                break
            except RuntimeError:  # Its worker died while idle.
                continue
        self._task_obj[self._taskid] = future
        future.add_done_callback(partial(self._finished, pool, self._taskid))
        return self._taskid

    def _new_pool(self) -> ProcessPoolExecutor:
        # A forked worker starts with the libraries loaded, but only Linux forks safely.
        context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
        return ProcessPoolExecutor(1, context, _start_worker, (os.getpid(),))

    def _finished(self, pool: ProcessPoolExecutor, taskid: int, future: Future) -> None:
        if error := future.exception():
            self._taskresult[taskid] = {
                "result": None,
                "traceback": [repr(error)],
                "taskid": taskid,
            }
        else:
            self._idle.append(pool)
            self._taskresult[taskid] = future.result()

    def run(self, *arguments: Any, **options: Any) -> None:
        others = set(multiprocessing.active_children())
        try:
            super().run(*arguments, **options)
        finally:
            for pool in self._idle:
                pool.shutdown()
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()
