"""An empty stop string is refused."""

import pytest

from tensorrt_llm.sampling_params import SamplingParams

pytestmark = pytest.mark.cpu_only


@pytest.mark.parametrize("stop", ["", [""], ["END", ""]])
def test_empty_stop_string_is_an_error(stop):
    with pytest.raises(ValueError, match="stop"):
        SamplingParams(stop=stop)


@pytest.mark.parametrize("stop", [None, [], " ", ["END", "\n"]])
def test_other_stops_are_accepted(stop):
    assert SamplingParams(stop=stop).stop == stop
