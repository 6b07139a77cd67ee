"""Streams that run together, and clients that leave, do not touch each other's text."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from streamfix.check.characters import squeeze
from streamfix.check.client import read_choices
from tests.shared.client import REQUEST_SECONDS

from .tokens import output_text, split_cuts

STREAMS = 64
LENGTH = 8


def test_64_streams_of_which_a_quarter_disconnect(server):
    split = split_cuts(server)
    pieces = sorted({cut.next_id for cut in split})
    prompts = [cut.prompt for cut in itertools.islice(itertools.cycle(split), STREAMS)]
    leaves = [index % 4 == 0 for index in range(STREAMS)]
    start = threading.Barrier(STREAMS, timeout=REQUEST_SECONDS)

    def run(index):
        start.wait()
        stream = server.send(
            "/v1/completions",
            prompt=prompts[index],
            max_tokens=256 if leaves[index] else LENGTH,
            allowed_token_ids=pieces,
            temperature=1,
            seed=index,
            return_token_ids=True,
            stream=True,
        )
        with closing(stream):
            (choice,) = read_choices(
                itertools.islice(stream, 2 if leaves[index] else None)
            )
        return choice

    with ThreadPoolExecutor(STREAMS) as pool:
        choices = list(pool.map(run, range(STREAMS)))

    for prompt, left, choice in zip(prompts, leaves, choices, strict=True):
        expected = output_text(server, prompt, choice.token_ids)
        if left:
            assert choice.token_ids and not choice.finish_reasons
            assert expected.startswith(squeeze(choice.text))
        else:
            assert (len(choice.token_ids), choice.finish_reasons) == (
                LENGTH,
                ["length"],
            )
            assert squeeze(choice.text) == expected
