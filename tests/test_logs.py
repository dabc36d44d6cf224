import numpy as np
import pytest

import adr
from adr.logs.reader import read_log
from adr.measurements import LogFile

HEADER = "time,hinge.command,hinge.position"
ROWS = [f"{step / 100},{step * 0.5},{-step / 8}" for step in range(12)]
TEXT = "\n".join([HEADER, *ROWS]) + "\n"


def read(text, mapping=None, revolute=True):
    content = text if isinstance(text, bytes) else text.encode()
    return read_log(LogFile("swing.csv", content), ["hinge"], [revolute], mapping or {})


def assert_is_the_sample(log):
    steps = np.arange(12)
    assert log.time == pytest.approx(steps / 100, abs=1e-6)
    assert log.command[:, 0] == pytest.approx(steps * 0.5)
    assert log.position[:, 0] == pytest.approx(-steps / 8)


SAVED_AS = {
    "plain": TEXT,
    "crlf": TEXT.replace("\n", "\r\n"),
    "cr": TEXT.replace("\n", "\r"),
    "bom": TEXT.encode("utf-8-sig"),
    "utf-16": TEXT.encode("utf-16"),
    "tabs": TEXT.replace(",", "\t"),
    "spaces": TEXT.replace(",", "   "),
    "padded": TEXT.replace(",", " , "),
    "decimal commas": "\n".join(
        [HEADER.replace(",", ";"), *(row.replace(",", ";").replace(".", ",") for row in ROWS)]
    ),
    "quoted": "\n".join('"' + line.replace(",", '","') + '"' for line in [HEADER, *ROWS]),
    "upper case": TEXT.upper(),
    "title": "Swing test, bench 2\n\n" + TEXT,
    "numpy header": "# " + TEXT.replace(",", " "),
    "comments": TEXT.replace(ROWS[3], "# Second try, slower\n" + ROWS[3]),
    "empty rows": TEXT.replace("\n", "\n,,\n\n"),
    "other columns": "\n".join(f"note,{line}," for line in [HEADER, *ROWS]),
    "repeated stamp": TEXT.replace(ROWS[3], "0.03,9,9\n" + ROWS[3]),
    "epoch": "\n".join([HEADER, *(f"170000000{row}" for row in ROWS)]),
}


@pytest.mark.parametrize("text", SAVED_AS.values(), ids=SAVED_AS)
def test_a_log_reads_the_same_however_it_was_saved(text):
    assert_is_the_sample(read(text))


def test_a_mapping_wins_over_a_column_with_the_channel_s_name():
    text = "\n".join(
        ["time,hinge.torque,hinge.position,hinge.command", *(f"{row},7" for row in ROWS)]
    )
    assert_is_the_sample(read(text, {"hinge.torque": "hinge.command"}))


@pytest.mark.parametrize("revolute", [True, False])
def test_only_angles_are_unwrapped(revolute):
    angles = np.arange(12.0)
    wrapped = (angles + np.pi) % (2 * np.pi) - np.pi
    text = "\n".join([HEADER, *(f"{step / 100},0,{angle}" for step, angle in enumerate(wrapped))])
    assert read(text, revolute=revolute).position[:, 0] == pytest.approx(
        angles if revolute else wrapped
    )


REFUSED = {
    "the file is empty": "",
    "binary file": b"\x89MCAP0\r\n\x00\x01",
    'no column for hinge.position. Did you mean "hinge.pos"': TEXT.replace("position", "pos"),
    "no column for time, hinge.command, hinge.position": "\n".join(ROWS),
    "columns 1 and 4 both hold time": TEXT.replace(HEADER, HEADER + ",time"),
    'line 4: hinge.command is "nan"': TEXT.replace(",1.0,", ",nan,"),
    'line 4: hinge.command is ""': TEXT.replace(",1.0,", ",,"),
    "line 4: 4 cells, where the header has 3": TEXT.replace(",1.0,", ",1,0,"),
    'line 2: time is "#DIV/0!"': TEXT.replace("0.0,", "#DIV/0!,", 1),
    "line 14: 2 cells": TEXT + "0.12,6",
    "line 14: time goes back": TEXT + ROWS[0],
    "3 samples are too few": "\n".join([HEADER, *ROWS[:3]]),
    "0 samples are too few": HEADER,
    "Time must be in seconds": "\n".join([HEADER, *(f"{5 * step},0,0" for step in range(12))]),
}


@pytest.mark.parametrize(("message", "text"), REFUSED.items(), ids=list(REFUSED))
def test_a_bad_log_is_refused_with_its_name_and_the_cause(message, text):
    with pytest.raises(adr.InputError) as error:
        read(text)
    assert str(error.value).startswith("swing.csv: ")
    assert message in str(error.value)
