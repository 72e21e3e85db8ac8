"""Which share of a run is this process's: one of a launcher's workers, or a shard that was named."""

import atexit
import os
import re
from datetime import timedelta

from vlbicle.evaluator.records.store import Shard
from vlbicle.spec.errors import InputError

WHOLE: Shard = (0, 1)
LONGEST_WAIT = timedelta(days=7)


def parse_shard(text: str) -> Shard:
    """`I/N`. N counts as 0, so that job arrays numbered from 0 and from 1 both cover every shard."""
    found = re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", text)
    if not found or not 0 <= int(found[1]) <= int(found[2]) > 0:
        raise InputError(f'--shard "{text}": use I/N, with I from 0 to N - 1 or from 1 to N, such as 0/4.')
    return int(found[1]) % int(found[2]), int(found[2])


def launched() -> Shard:
    """The rank and world size that `torchrun` or `accelerate launch` gave this process."""
    if not {"RANK", "WORLD_SIZE", "MASTER_ADDR"} <= os.environ.keys():
        return WHOLE
    return int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])


def within(shard: Shard) -> Shard:
    """This worker's part of `shard`, for a job that is itself started by a launcher."""
    rank, size = launched()
    return shard[0] + shard[1] * rank, shard[1] * size


def wait_for_all() -> None:
    """Workers share only a folder, so this is all the talking that they do."""
    if launched()[1] > 1:
        from torch import distributed

        if not distributed.is_initialized():
            distributed.init_process_group("gloo", timeout=LONGEST_WAIT)
            atexit.register(distributed.destroy_process_group)
        distributed.barrier()
