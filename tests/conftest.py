"""Settings for the whole suite."""


def pytest_make_parametrize_id(val):
    """Keep bytes out of a test's name.

    A packed file holds the time, and parallel workers refuse to run if their names differ.
    """
    return "bytes" if isinstance(val, bytes) else None
