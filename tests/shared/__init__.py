"""What the server and GPU suites of both projects share."""

import pytest

pytest.register_assert_rewrite("tests.shared.choices")
