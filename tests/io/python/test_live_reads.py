"""What docs/formats.md promises about reading a trajectory while its run goes on."""

import os
import signal
import subprocess
import time
from contextlib import contextmanager

import gsd.hoomd
import h5py
import numpy as np


@contextmanager
def start_endless_run(directory, kind):
    settings = ["system.lattice.cells=3", "integrate.steps=1e9", "integrate.max_seconds=60"]
    settings.append(f"output.trajectory={{every: 20, format: {kind}}}")
    command = [os.environ["MDMINI"], "run", "lj.yaml", "--device", "cpu", "--quiet"]
    command += ["--out", directory, *(f"--set={setting}" for setting in settings)]
    trajectory = directory / f"trajectory.{kind}"
    with subprocess.Popen(command) as process:
        try:
            while not trajectory.exists():
                assert process.poll() is None
                time.sleep(0.01)
            yield process, trajectory
        finally:
            process.kill()


def test_gsd_opens_at_any_moment(tmp_path):
    frame_counts = set()
    with start_endless_run(tmp_path, "gsd") as (_, path):
        while len(frame_counts) < 200:
            with gsd.hoomd.open(path) as frames:
                frame_counts.add(len(frames))
                assert frames[-1].configuration.step == 20 * (len(frames) - 1)
                assert len(np.unique(frames[-1].particles.position, axis=0)) == 108


def test_h5md_opens_while_the_run_is_suspended(tmp_path):
    frame_counts = set()
    with start_endless_run(tmp_path, "h5md") as (process, path):
        while len(frame_counts) < 100:
            process.send_signal(signal.SIGSTOP)
            assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
            with h5py.File(path) as file:
                position = file["particles/trajectory/position"]
                frame_counts.add(len(position["value"]))
                assert position["step"][-1] == 20 * (len(position["value"]) - 1)
                assert len(np.unique(position["value"][-1], axis=0)) == 108
            process.send_signal(signal.SIGCONT)
            time.sleep(0.002)
