"""The command's options, output and exit code."""

import json
import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import asdict

from streamfix import Error

from .client import Server
from .faults import FAULTS
from .findings import AFFECTED, UNDECIDED, Finding, examine
from .transport import Limits, ServerError, Transport

REQUESTS = 50
RESPONSE_BYTES = 1_000_000
EXIT_AFFECTED, EXIT_UNDECIDED = 3, 4


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("url", metavar="URL", help="such as http://127.0.0.1:8000")
    parser.add_argument("--model", help="default: the first that the server lists")
    parser.add_argument("--engine", choices=FAULTS, help="default: the one that the server names")
    parser.add_argument(
        "--timeout",
        type=_seconds,
        default=60,
        metavar="SECONDS",
        help="for each request (default: %(default)s)",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.epilog = (
        f"The key is read from OPENAI_API_KEY. Exit code 0: not affected; {EXIT_AFFECTED}: "
        f"affected by some fault; {EXIT_UNDECIDED}: by none, but could not tell of some; "
        "1: the server could not be checked."
    )


def _seconds(text: str) -> float:
    try:
        if 0 < (seconds := float(text)) <= 3600:
            return seconds
    except ValueError:
        pass
    raise ArgumentTypeError("must be a number above 0, and at most 3600")


def run(args: Namespace) -> int:
    """say which of the faults a running server has"""
    limits = Limits(args.timeout, RESPONSE_BYTES, REQUESTS)
    transport = Transport(args.url, os.environ.get("OPENAI_API_KEY", ""), limits)
    url = transport.hide(transport.url)
    try:
        server = Server(transport, args.model)
        engine = args.engine or _engine_of(server)
        findings = examine(server, engine)
    except ServerError as error:
        raise Error(f"{url}: {error}") from None

    if args.json:
        head = {"url": url, "engine": engine, "model": transport.hide(server.model)}
        faults = [*map(asdict, findings)]
        print(json.dumps(head | {"requests": transport.sent, "faults": faults}, indent=2))
    else:
        print(f"{engine} at {url}, model {transport.cite(server.model)}: {transport.sent} requests")
        width = max(len(finding.fault) for finding in findings)
        for finding in findings:
            print(f"{finding.fault:{width}}  {_describe(finding, engine)}")
    verdicts = {finding.verdict for finding in findings}
    return EXIT_AFFECTED if AFFECTED in verdicts else EXIT_UNDECIDED * (UNDECIDED in verdicts)


def _engine_of(server: Server) -> str:
    if isinstance(server.owner, str) and server.owner in FAULTS:
        return server.owner
    options = " or ".join(f"--engine {engine}" for engine in FAULTS)
    model = server.transport.cite(server.model)
    raise ServerError(f"/v1/models does not say which engine serves {model}: add {options}")


def _describe(finding: Finding, engine: str) -> str:
    if finding.verdict == AFFECTED:
        fix = f"Fixed by {engine}'s {' and '.join(finding.patches)}"
        return f"{AFFECTED}: {finding.symptom}. {fix}. {finding.reason}"
    return f"{UNDECIDED}: {finding.reason}" if finding.verdict == UNDECIDED else finding.verdict
