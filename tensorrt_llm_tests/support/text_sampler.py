"""Where the engine ends a sequence. Imports nothing from upstream."""


def sample_until_stop(ids, stop_words):
    """The ids that are generated, and the index of the stop word that ended them, if one did."""
    for end in range(1, len(ids) + 1):
        for index, word in enumerate(stop_words):
            if word and ids[max(end - len(word), 0) : end] == word:
                return ids[:end], index
    return ids, None
