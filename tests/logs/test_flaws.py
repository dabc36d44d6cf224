"""Flaws that real logs have: what is repaired, what is left out, and what is said about it."""

import numpy as np
import pytest

import adr
from adr.core.measurements import LogFile, LogFiles
from adr.logs.identity import recording_digests
from adr.logs.log import notes_of
from adr.sysid.reading import describe_files

from support.sample_log import HEADER, PENDULUM, ROWS, TEXT, read, read_segments, table

TIME = np.arange(1200) / 200
COMMAND = np.sin(7 * TIME)
ANGLE = np.sin(3 * TIME) + np.random.default_rng(0).normal(0, 1e-3, len(TIME))


def text_of(time=TIME, command=COMMAND, angle=ANGLE):
    return table(HEADER, lambda row: (time[row], command[row], angle[row]), len(time))


def spoiled(values, rows, by):
    values = values.copy()
    values[rows] = by
    return values


def some_rows(share, seed=1):
    return np.flatnonzero(np.random.default_rng(seed).random(len(TIME)) < share)


@pytest.mark.parametrize("tick", [0.008, 0.0156, 0.05, 1.0])
@pytest.mark.parametrize("rounding", [np.floor, np.round, np.ceil])
def test_samples_under_coarse_stamps_are_spaced_evenly(tick, rounding):
    log = read(text_of(time=tick * rounding((TIME + 0.0123) / tick)))
    assert log.time == pytest.approx(TIME, abs=0.002)
    assert log.command_time == pytest.approx(log.time)
    assert "resolution" in notes_of([log])[0]


def test_samples_that_arrive_in_bursts_are_spaced_evenly():
    bursts, place = np.divmod(np.arange(len(TIME)), 4)
    assert read(text_of(time=0.02 * bursts + 1e-5 * place)).time == pytest.approx(TIME, abs=1e-3)


@pytest.mark.parametrize(
    "time", [np.float32(1.7e9 + TIME).astype(float), np.round(TIME + 0.1 * np.sin(5 * TIME), 1)]
)
def test_coarse_stamps_that_hide_the_sampling_are_refused(time):
    with pytest.raises(adr.InputError, match="resolution"):
        read(text_of(time=time))


def test_a_reading_that_is_polled_again_with_its_stamp_counts_once():
    log = read(text_of(*(np.repeat(values, 3) for values in (TIME, COMMAND, ANGLE))))
    assert (log.time, notes_of([log])) == (pytest.approx(TIME), [])


def test_stamps_that_jitter_backward_cost_only_their_readings():
    rows = np.arange(50, len(TIME), 100)
    log = read(text_of(time=spoiled(TIME, rows, TIME[rows - 1] - 1e-4)))
    assert log.position[:, 0] == pytest.approx(np.delete(ANGLE, rows))
    assert log.time == pytest.approx(np.delete(TIME, rows))


@pytest.mark.parametrize("value", [2.146e9, -9999, 999, 65535, 3.4e38])
@pytest.mark.parametrize("channel", ["command", "angle"])
def test_sentinels_are_left_out_and_counted(value, channel):
    rows, clean = some_rows(0.02), {"command": COMMAND, "angle": ANGLE}[channel]
    log = read(text_of(**{channel: spoiled(clean, rows, value)}))
    signal = log.signals["hinge.command" if channel == "command" else "hinge.position"]
    assert signal.values == pytest.approx(np.delete(clean, rows))
    [note] = notes_of([log])
    assert f"left out {len(rows)} " in note
    assert f"{value:.10g}" in note


def test_no_replay_spans_a_long_time_without_a_command():
    logs = read_segments(text_of(command=spoiled(COMMAND, slice(400, 500), 2.146e9)))
    assert [len(log.time) for log in logs] == [400, 700]


@pytest.mark.parametrize("rows", [some_rows(0.03), some_rows(0.15), np.r_[:7, 300:306, 650:659]])
@pytest.mark.parametrize("offset", [0, -3.2768])
def test_dropouts_that_read_zero_are_left_out(rows, offset):
    text = text_of(angle=spoiled(ANGLE + 0.7, rows, 0))
    log = read(text, columns={"hinge.position": f"hinge.position + {offset}"})
    assert log.position[:, 0] == pytest.approx(np.delete(ANGLE, rows) + 0.7 + offset)
    assert f"left out {len(rows)} " in notes_of([log])[0]


@pytest.mark.parametrize(
    "rows", [np.r_[100, 400:402, 700, 703, 1000], np.r_[0, 400:402, 1197:1200]]
)
def test_isolated_glitches_are_left_out(rows):
    log = read(text_of(angle=spoiled(ANGLE, rows, ANGLE[rows] + [1, -2, -2.1, 4, 4.1, 4.2])))
    assert log.position[:, 0] == pytest.approx(np.delete(ANGLE, rows))


SOUND = {
    "a coarse encoder at rest at zero": np.round(np.sin(3 * TIME) * (TIME > 2.094) / 0.01) * 0.01,
    "an encoder that flickers": 0.003 * (np.random.default_rng(0).random(len(TIME)) < 0.02),
    "a reading that is renewed less often": np.repeat(ANGLE[::6], 6),
    "a bounce": np.abs(np.sin(5 * TIME)),
    "a wrap at rest": np.round(np.random.default_rng(0).normal(0, 0.6, len(TIME)))
    * 1e-3
    % (2 * np.pi),
    "fast steps from zero": np.convolve(TIME % 2 > 1, [0.15, 0.7, 0.15], "same"),
}


@pytest.mark.parametrize("angle", SOUND.values(), ids=SOUND)
def test_nothing_is_left_out_of_a_sound_log(angle):
    pulses = 500.0 * (np.arange(len(TIME)) % 100 == 0)
    assert notes_of([read(text_of(command=pulses, angle=angle))]) == []


def test_episodes_are_apart_and_a_short_one_is_left_out():
    lengths = {"b": 12, "a": 3, "7": 11}
    rows = [f"{row},{label}" for label, length in lengths.items() for row in ROWS[:length]]
    logs = read_segments("\n".join([f"{HEADER},episode", *rows]))
    assert [len(log.time) for log in logs] == [12, 11]
    assert notes_of(logs) == ["swing.csv: left out 1 episodes of under 10 samples."]


def test_files_that_were_joined_with_their_headers_are_episodes():
    logs = read_segments(TEXT + text_of())
    assert [len(log.time) for log in logs] == [12, len(TIME)]


def test_each_signal_has_the_time_before_it():
    header = "time,hinge.position,time,hinge.command"
    log = read(table(header, lambda i: (i / 100, i, *((i / 50, i) if i < 6 else ("", "")))))
    assert log.command_time == pytest.approx(np.arange(6) / 50)


def test_a_column_that_looks_like_a_channel_is_named():
    header = f"{HEADER},hinge_velocity,wrist.position,temperature"
    first, second = notes_of([read(table(header, lambda i: (i / 100, 0, 0, 0, 0, 0)))])
    assert '--column "hinge_velocity=hinge.velocity"' in first
    assert '"wrist.position" is not used' in second


def test_commands_that_are_logged_only_as_they_change_share_the_repaired_clock():
    sparse = [row if row % 37 == 9 else "" for row in range(len(TIME))]
    commands = read(text_of(np.floor(TIME / 0.05 + 1e-6) * 0.05, sparse)).signals["hinge.command"]
    assert commands.time == pytest.approx(TIME[9::37], abs=1e-4)


def test_a_fast_log_that_stalls_keeps_its_stamps():
    time = np.cumsum(np.where(np.arange(len(TIME)) % 100 == 99, 0.01, 1e-4))
    assert read(text_of(time=time)).time == pytest.approx(time - time[0])


def test_a_sentinel_is_known_in_the_file_s_own_unit():
    text = text_of(command=spoiled(1000 * COMMAND, [5, 99], 32767))
    log = read(text, columns={"hinge.command": "hinge.command [mNm]"})
    assert np.abs(log.command).max() <= 1
    assert "32767" in notes_of([log])[0]


def test_runs_with_the_same_commands_are_each_paired_with_their_own_copy():
    commands = table("time,hinge.command", lambda i: (i / 100, i))
    states = [
        table("time,hinge.position", lambda i, run=run: (i / 100, run * i / 9)) for run in (1, 2)
    ]
    names = "1_state.csv", "2_state.csv", "2_cmd.csv", "1_cmd.csv"
    logs = read_segments(*states, commands, commands, names=names)
    assert [log.name for log in logs] == [f"{run}_state.csv with {run}_cmd.csv" for run in (1, 2)]


def test_a_recording_is_known_again_with_fewer_digits_and_not_mistaken_for_a_repeat():
    def digests(angle):
        return set(recording_digests(read(text_of(angle=angle))))

    assert digests(ANGLE) & digests(ANGLE.round(6))
    assert not digests(ANGLE) & digests(ANGLE + np.random.default_rng(1).normal(0, 3e-4, len(TIME)))


def test_a_sensor_that_gave_only_sentinels_does_not_keep_a_log_from_being_known():
    text = table("time,gyro_x,gyro_y", lambda i: (i / 100, ANGLE[i], 3.4e38))
    files = LogFiles((LogFile("imu.csv", text.encode()),), {})
    assert describe_files(PENDULUM, files).recordings


def test_the_peak_of_an_impact_is_no_sentinel():
    assert notes_of([read(text_of(command=spoiled(COMMAND, [5, 99], 412.73)))]) == []
