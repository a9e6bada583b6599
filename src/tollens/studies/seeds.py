"""Seeds that depend on names alone, never on the order of the work or on who does it."""

import hashlib


def derive(seed: int, *names: str | int) -> int:
    """A 32-bit seed for the purpose that `names` spell out."""
    text = "\0".join(map(str, (seed, *names))).encode(errors="surrogatepass")
    return int.from_bytes(hashlib.blake2b(text, digest_size=4).digest())
