"""How many CPUs this process may use."""

import os


def allowed_cpus() -> int:
    """A container or `taskset` can allow fewer than the machine has."""
    return (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    ) or 1
