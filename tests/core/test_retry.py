import itertools
import time

import pytest

from adr.core.retry import backoff, retry


def failing(*errors):
    """Return a function that raises these errors in turn, and then returns "done"."""
    remaining = list(errors)

    def attempt():
        if remaining:
            raise remaining.pop(0)
        return "done"

    return attempt


def test_each_failure_is_followed_by_its_pause():
    slept = []
    assert retry(failing(OSError(), OSError()), OSError, [1, 2, 3], sleep=slept.append) == "done"
    assert slept == [1, 2]


def test_the_last_error_is_raised_once_no_pause_is_left():
    with pytest.raises(OSError, match="second"):
        retry(failing(OSError("first"), OSError("second")), OSError, [0])


@pytest.mark.parametrize("error", [KeyError("passing"), OSError("lasting")])
def test_other_errors_are_not_retried(error):
    with pytest.raises(type(error)):
        retry(failing(error), OSError, [0], when=lambda error: "passing" in str(error))


def test_pauses_double_with_jitter_up_to_the_longest_and_stop_at_the_deadline():
    pauses = itertools.islice(backoff(1, 4, time.monotonic() + 1000), 4)
    assert all(full / 2 <= pause <= full for pause, full in zip(pauses, [1, 2, 4, 4], strict=True))
    assert list(backoff(10, 10, time.monotonic() + 5)) == []
