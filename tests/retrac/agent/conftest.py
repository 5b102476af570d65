from tests.retrac.distill.conftest import arguments, distill, empty_folder, no_real_keys, server, tiny_wiki  # noqa: F401
