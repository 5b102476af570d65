from tests.retrac.distill.conftest import empty_folder, no_real_keys, server, tiny_wiki  # noqa: F401
