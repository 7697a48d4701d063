"""MLflow: runs, the registry and the packaged model."""

import os

# Before MLflow is imported: nothing may leave a hospital's machine unless its owner asks.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "ERROR")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
# Otherwise the lock file of a project in the working folder, with its paths, is copied into the model.
os.environ.setdefault("MLFLOW_UV_AUTO_DETECT", "false")
