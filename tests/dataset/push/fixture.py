"""The `hub` fixture. Import it into a test module, or a conftest, to use it."""

import pytest

from tests.dataset.push.server import Hub, environment


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """An empty Hub. The real clients in this process and in its children talk to it, with a token that may write."""
    import datasets
    from huggingface_hub import HfFileSystem, constants, hf_api

    with Hub(tmp_path / "hub") as hub:
        for name, value in environment(hub, tmp_path / "hf").items():
            monkeypatch.setenv(name, value)
        # Both libraries read these settings from the environment once, when they are imported.
        settings = {
            constants: {
                "ENDPOINT": hub.url,
                "HUGGINGFACE_CO_URL_TEMPLATE": hub.url + "/{repo_id}/resolve/{revision}/{filename}",
                "HF_HUB_CACHE": str(tmp_path / "hf" / "hub"),
                "HF_TOKEN_PATH": str(tmp_path / "hf" / "token"),
                "HF_HUB_OFFLINE": False,
            },
            # The client's plain functions, such as `dataset_info`, are methods of this one object.
            hf_api.api: {"endpoint": hub.url},
            datasets.config: {
                "HF_ENDPOINT": hub.url,
                "HUB_DATASETS_URL": hub.url + "/datasets/{repo_id}/resolve/{revision}/{path}",
                "HF_HUB_OFFLINE": False,
                "USE_PARQUET_EXPORT": False,
            },
        }
        for module, values in settings.items():
            for name, value in values.items():
                monkeypatch.setattr(module, name, value)
        HfFileSystem.clear_instance_cache()
        yield hub
