"""The log that the stand-in robot sends, without a service."""

import tempfile
from types import SimpleNamespace

import adr
from adr.robot import commands, program
from adr.robot.stand_in import StandIn


def sweep_log(config, values, seed, seconds=30):
    sent = []
    with tempfile.TemporaryDirectory() as folder:
        outbox = adr.Outbox(folder)
        program.record(StandIn(config, values, seed), commands.sweep(config, seconds), outbox)
        outbox.send(
            SimpleNamespace(
                without_retries=lambda: SimpleNamespace(status=dict), submit=sent.append
            )
        )
    [measurement] = sent
    return measurement.data
