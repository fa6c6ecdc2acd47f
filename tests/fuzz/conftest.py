import pytest
from fuzz.readers import OutsideClient


@pytest.fixture
def desk(tmp_path):
    return OutsideClient(tmp_path)
