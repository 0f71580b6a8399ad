"""Turns a file's bytes into text."""


def decode(data: bytes) -> str | None:
    """The text, or None if it is not wholly in UTF-8, UTF-16, UTF-32 or Windows-1252."""
    from charset_normalizer import from_bytes

    encodings = ["utf_8", "utf_16", "utf_32"]
    if b"\0" in data:  # Otherwise a short Western note can pass for Chinese in UTF-16 without a byte-order mark.
        encodings += ["utf_16_le", "utf_16_be"]
    if data.decode("utf-8", "ignore").isascii():  # Otherwise Windows-1252 would garble the part that is UTF-8.
        encodings += ["cp1252"]
    # Left to itself, it would believe a note that merely says "encoding: cp1252".
    best = from_bytes(data, cp_isolation=encodings, preemptive_behaviour=False).best()
    return None if best is None else str(best)
