"""The text that tokens say, worked out from their bytes. Shares no code with either engine.

An invalid byte costs one U+FFFD, and the valid characters around it survive. With a byte-level
vocabulary, the bytes of one unfinished character share their U+FFFD, as in its own decoder.
"""

import codecs
import re
from collections.abc import Collection, Sequence
from typing import Any

# Byte-level BPE writes a printable byte as itself and numbers the others from U+0100.
PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
UNPRINTABLE = [byte for byte in range(256) if byte not in PRINTABLE]
BYTE_OF = {chr(b): b for b in PRINTABLE} | {chr(256 + i): b for i, b in enumerate(UNPRINTABLE)}


def byte_level_bytes(piece: str) -> bytes:
    return bytes(BYTE_OF[char] for char in piece)


def metaspace_bytes(piece: str) -> bytes:
    if re.fullmatch("<0x[0-9A-F]{2}>", piece):
        return bytes.fromhex(piece[3:5])
    return piece.replace("▁", " ").encode()


class Oracle:
    """`table` has the bytes of each id. A `metaspace` tokenizer drops a space that starts the
    text, and writes one U+FFFD for each invalid byte instead of one for each invalid sequence.
    """

    def __init__(
        self, table: dict[int, bytes], special_ids: Collection[int], metaspace: bool
    ) -> None:
        self.table, self.special_ids, self.metaspace = table, special_ids, metaspace

    @classmethod
    def from_backend(cls, backend: Any) -> "Oracle":
        """For a `tokenizers.Tokenizer` that is byte-level or metaspace."""
        vocab, added = backend.get_vocab(), backend.get_added_tokens_decoder()
        metaspace = "▁" in vocab
        to_bytes = metaspace_bytes if metaspace else byte_level_bytes
        table = {i: p.encode() if i in added else to_bytes(p) for p, i in vocab.items()}
        return cls(table, {i for i, token in added.items() if token.special}, metaspace)

    def text(self, ids: Sequence[int], skip_special_tokens: bool = True) -> str:
        """The text of `ids` on their own."""
        return self.split([], ids, skip_special_tokens)[1]

    def join(self, ids: Sequence[int], skip_special_tokens: bool) -> bytes:
        skipped = self.special_ids if skip_special_tokens else ()
        return b"".join(self.table.get(i, b"") for i in ids if i not in skipped)

    def split(
        self, prompt: Sequence[int], output: Sequence[int], skip_special_tokens: bool = True
    ) -> list[str]:
        """The prompt's complete characters, and the rest of the text."""
        errors = "surrogateescape" if self.metaspace else "replace"
        decoder = codecs.getincrementaldecoder("utf-8")(errors)
        head = self.join(prompt, skip_special_tokens)
        tail = self.join(output, skip_special_tokens)
        # With no output, the prompt's unfinished bytes are nobody's text.
        final = bool(tail)
        if self.metaspace and head:
            head = head.removeprefix(b" ")
        elif self.metaspace:
            tail = tail.removeprefix(b" ")
        texts = decoder.decode(head), decoder.decode(tail, final)
        return [re.sub("[\udc80-\udcff]", "\ufffd", text) for text in texts]


def cut_at_stop(text: str, stops: Sequence[str], include_stop: bool) -> tuple[str, str | None]:
    """The text up to the first stop string to complete, and that string."""
    for end in range(len(text) + 1):
        for stop in stops:
            if text.endswith(stop, 0, end):
                return text[: end if include_stop else end - len(stop)], stop
    return text, None
