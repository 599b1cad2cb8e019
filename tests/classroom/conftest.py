import pytest


@pytest.fixture(params=["simulated", "pinned"])
def edition(request):
    """The name of each edition that the tests can reach."""
    if request.param == "pinned":
        request.getfixturevalue("mirror")
    return request.param
