import pytest

from adr.core.files import decode_text

TEXT = "Zeit (µs);Winkel (°)\r\n0;1,5\r\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_reads_the_same_however_it_was_saved(encoding):
    assert decode_text(TEXT.encode(encoding)) == TEXT


def test_any_bytes_decode_and_those_of_a_binary_file_keep_their_zeros():
    assert decode_text(b"") == ""
    assert "\0" in decode_text(bytes(range(256)))
