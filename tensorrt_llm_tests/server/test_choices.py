from tests.shared.choices import TestChoices  # noqa: F401
