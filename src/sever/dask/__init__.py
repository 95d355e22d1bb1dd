"""What :class:`sever.SeverRegressor` and :class:`sever.SeverClassifier` do with Dask collections.

Nothing here is called directly: pass a Dask array or DataFrame to ``fit`` or ``predict``. The work
runs on the current ``distributed.Client``, or on Dask's local scheduler if there is none.
"""
