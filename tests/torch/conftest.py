import pytest


@pytest.fixture(autouse=True)
def seeded_torch():
    pytest.importorskip("torch").manual_seed(0)


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("needs a CUDA device")
    return request.param


@pytest.fixture
def problem_of():
    """Build the problem of a model that "training" returns as it is."""
    from torch.utils.data import TensorDataset

    from sever.torch._problem import NetworkProblem
    from sever.torch._rows import Batches

    def build(model, X, y, loss_fn, layers="last", batch_size=8):
        dataset = TensorDataset(X, y)
        batches = Batches(dataset, batch_size)
        return NetworkProblem(lambda rows: model, dataset, batches, loss_fn, layers)

    return build
