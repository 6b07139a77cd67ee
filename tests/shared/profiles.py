"""The GPU profile that STREAMFIX_PROFILE names."""

import os
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest
import torch


@dataclass(frozen=True)
class Profile:
    """One project's part of a profile. profiles.toml describes the fields."""

    model: str
    options: dict[str, Any]
    start_seconds: int


def require_profile(project: str) -> Profile:
    """Load the profile, and fail unless this machine has its GPU."""
    profiles = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    name = os.environ.get("STREAMFIX_PROFILE", "")
    if name not in profiles:
        pytest.fail(f"Set STREAMFIX_PROFILE to one of: {', '.join(profiles)}.", pytrace=False)
    profile = profiles[name]

    gpu = torch.cuda.get_device_name(0) if torch.cuda.is_available() else "no CUDA device"
    if profile["gpu"] not in re.findall(r"\w+", gpu):
        pytest.fail(f"Profile {name} needs an NVIDIA {profile['gpu']}; found {gpu}.", pytrace=False)

    return Profile(
        model=os.environ.get("STREAMFIX_MODEL") or profile[project]["model"],
        options=profile[project]["options"],
        start_seconds=profile["start_seconds"],
    )
