"""Runs an engine's cases in turn, and gives each fault a verdict."""

from dataclasses import dataclass, replace

from .case import Affected, Undecided, describe
from .client import Server
from .faults import FAULTS
from .transport import REFUSALS, ServerError

AFFECTED, NOT_AFFECTED, UNDECIDED = "affected", "not affected", "could not tell"


@dataclass(frozen=True)
class Finding:
    fault: str
    symptom: str
    patches: tuple[str, ...]
    verdict: str = NOT_AFFECTED
    reason: str | None = None
    # Of an affected fault.
    request: object = None
    received: object = None
    expected: object = None


def examine(server: Server, engine: str) -> list[Finding]:
    """Raises ServerError if the server fails before a case has come to any end."""
    findings: list[Finding] = []
    errors: list[ServerError] = []
    for fault in FAULTS[engine]:
        finding = Finding(fault.name, fault.symptom, fault.patches)
        try:
            # A server that hangs, is overloaded or has gone away is sent nothing more.
            if errors and errors[-1].status not in REFUSALS:
                raise Undecided(f"not tried, since {errors[-1]}")
            fault.case(server)
        except Affected as wrong:
            shown = server.transport.hide(vars(wrong))
            finding = replace(finding, verdict=AFFECTED, reason=describe(**shown), **shown)
        except (Undecided, ServerError) as error:
            errors += [error] if isinstance(error, ServerError) else []
            finding = replace(finding, verdict=UNDECIDED, reason=str(error))
        findings.append(finding)
    stopped = bool(errors) and errors[-1].status not in REFUSALS
    if all(f.verdict == UNDECIDED for f in findings) and (stopped or len(errors) == len(findings)):
        raise errors[-1 if stopped else 0]
    return findings
