import pytest

from .reading import PARSERS, use_parser


@pytest.fixture(params=PARSERS, scope="module")
def each_parser(request):
    with pytest.MonkeyPatch.context() as patch:
        use_parser(patch, request.param)
        yield
