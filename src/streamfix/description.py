"""Fills in upstream's pull request template for one patch."""

import json
import re

from .patch import Patch
from .series import Series

CREDIT = "This change is from the streamfix series, and was written with AI assistance."


def describe(series: Series, branch: list[Patch], form: bytes, tip: str, old: str, new: str) -> str:
    """The patch is the last on its `branch`. `old` and `new` are its test's outputs."""
    entry, rules = series.entries[branch[-1].name], series.rules
    paragraphs = branch[-1].message.prose.split("\n\n")[1:]
    links = [p for p in paragraphs if re.fullmatch(r"([\w -]+:? https://\S+\s*)+", p)]
    *why, fix = [re.sub(r"\n(?![ *-])", " ", p) for p in paragraphs if p not in links]
    if entry.has_pull_request:
        why.append(f"{entry.link} addresses the same fault. This one differs in: (fill in)")
    what = [fix] + ["Only the last commit is this change. It builds on:\n"] * (len(branch) > 1)
    for patch, needed in ((patch, series.entries[patch.name]) for patch in branch[:-1]):
        theirs = f" (or on {needed.link}, once that is merged)" * needed.has_pull_request
        what[-1] += f"\n- {patch.message.subject}{theirs}"
    what += ["\n- ".join(["Known limits:\n", *entry.limits])] * bool(entry.limits)
    test = f"pytest {entry.test_folder}/{entry.test.rpartition('/')[2]}"
    result = [f"`{test}` on {rules['tested_on']}, without the change:", f"```text\n{old}\n```"]
    result += [f"With it, at {tip}:", f"```text\n{new}\n```"]
    data = json.loads((series.root / "benchmarks/results.json").read_bytes())
    ours = [r for r in data["rows"] if series.project in r["module"] and entry.name in r["patches"]]
    if ours:
        row = "\n| {name} | {unit} | {unpatched:,.1f} | {patched:,.1f} |"
        result.append(f"With the whole series on {series.default}; {data['machine']}:")
        result.append("| Case | µs per | Before | After |\n|---|---|--:|--:|")
        result[-1] += "".join(map(row.format_map, ours))

    text = re.sub(r"\[ \](?= AI assistance was used)", "[x]", form.decode().replace("\r\n", "\n"))
    sections: dict[str, list[str]] = {}
    contents = why + links, what, [*result, CREDIT]
    for heading, parts in zip(rules["headings"], contents, strict=True):
        sections.setdefault(heading, []).extend(parts)
    for heading, parts in sections.items():
        prompt = re.search(rf"^{re.escape(heading)} *$(\s*<!--.*?--> *)?", text, re.M | re.S)
        head, tail = (text[: prompt.start()], text[prompt.end() :]) if prompt else (text, "\n")
        text = "\n\n".join([head.rstrip(), heading, *parts]).lstrip() + tail
    return text
