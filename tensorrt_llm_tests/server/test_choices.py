from serving.choices import TestChoices  # noqa: F401
