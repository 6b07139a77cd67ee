"""Counts work, so that a test of cost does not depend on the clock."""

import tracemalloc
from contextlib import contextmanager

from tokenizers.decoders import Decoder


class CountingDecoder:
    def __init__(self, decoder):
        self.decoder = decoder
        self.num_tokens = 0

    def decode_chain(self, tokens):
        self.num_tokens += len(tokens)
        return [self.decoder.decode(tokens)]


@contextmanager
def count_decoded(tokenizer):
    """Counts the tokens that reach the tokenizer's decoder, from Python or from Rust."""
    backend = tokenizer.backend_tokenizer
    counter = CountingDecoder(backend.decoder)
    backend.decoder = Decoder.custom(counter)
    try:
        yield counter
    finally:
        backend.decoder = counter.decoder


@contextmanager
def trace_memory():
    tracemalloc.start()
    try:
        yield
    finally:
        tracemalloc.stop()


def bytes_allocated(function):
    """How far memory use rises during the call. Needs `trace_memory`."""
    tracemalloc.reset_peak()
    before, _ = tracemalloc.get_traced_memory()
    function()
    return tracemalloc.get_traced_memory()[1] - before
