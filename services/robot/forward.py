"""Sends whatever a robot puts into an outbox to ADR_SERVER, until it is stopped.

python forward.py FOLDER
"""

import os
import signal
import sys
import time

import adr

PAUSE_SECONDS = 5


def forward(outbox: adr.Outbox, address: str) -> None:
    complaint = ""
    with adr.connect(address) as service:
        while True:
            try:
                for receipt in outbox.send(service) if len(outbox) else ():
                    print(f"Sent {receipt.id}: {receipt.state}", flush=True)
                complaint = ""
            except adr.AdrError as error:
                if complaint != (complaint := str(error)):
                    print(error, file=sys.stderr, flush=True)
            time.sleep(PAUSE_SECONDS)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # As process 1, it would be ignored.
    forward(adr.Outbox(sys.argv[1]), os.environ["ADR_SERVER"])
