"""`mdmini bench` on one GPU, as a ReFrame test.

reframe -c mdmini_bench.py -r -S executable=/path/to/mdmini

On a cluster, add `-S valid_systems=+gpu` to select the partitions with that feature.
"""

import reframe as rfm
import reframe.utility.sanity as sn
from reframe.core.builtins import performance_function, run_before, sanity_function


@rfm.simple_test
class MdminiBench(rfm.RunOnlyRegressionTest):
    valid_systems = ["*"]  # noqa: RUF012
    valid_prog_environs = ["*"]  # noqa: RUF012
    executable = "mdmini"
    num_tasks = 1
    num_gpus_per_node = 1
    time_limit = "20m"

    @run_before("run")
    def set_commands(self) -> None:
        self.executable_opts = ["bench", "--device", "gpu", "--quiet", "--out", "result"]
        self.postrun_cmds = [f"{self.executable} verify result"]
        self.keep_files = ["result"]

    @sanity_function
    def assert_verified(self) -> object:
        return sn.assert_found(r"^PASSED: ", self.stdout)

    @performance_function("M atom-steps/s")
    def score(self) -> object:
        return sn.extractsingle(r"^PASSED: score (\S+)", self.stdout, 1, float)

    @performance_function("M atom-steps/s")
    def fp64_score(self) -> object:
        return sn.extractsingle(r"FP64 score (\S+)", self.stdout, 1, float)
