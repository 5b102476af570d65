"""Turns the Hub client's many errors into a `DatagenError` of one sentence."""

from collections.abc import Iterator
from contextlib import contextmanager

from huggingface_hub import errors

from datagen_formats.errors import DatagenError, UsageError

LOG_IN = "run `hf auth login`, or set HF_TOKEN"

# The base of every transport error, in whichever HTTP library this version of the client uses.
_HTTP_ERROR: type[Exception] = errors.HTTPError  # type: ignore[attr-defined]
_OF_THE_HUB = (_HTTP_ERROR, ConnectionError, errors.LocalEntryNotFoundError, errors.FileMetadataError)


@contextmanager
def hub_errors(repo_id: str, *, writing: bool = False) -> Iterator[None]:
    try:
        yield
    except errors.HFValidationError as error:
        raise UsageError(f"{repo_id} is not a Hub id ({error}); write it as owner/name") from None
    except (*_OF_THE_HUB, RuntimeError, ValueError) as error:
        # The client wraps the errors of uploads, of cache misses and of a card's YAML in others.
        cause = error.__cause__ if isinstance(error.__cause__, errors.HfHubHTTPError) else error
        if not isinstance(cause, _OF_THE_HUB) and not isinstance(error.__cause__, _OF_THE_HUB):
            raise
        raise DatagenError(_explain(cause, repo_id, writing)) from None


def _explain(error: BaseException, repo_id: str, writing: bool) -> str:
    """Say what went wrong and what to do. The error's own text is never used, since it can hold a signed URL."""
    again = "run the same command again" + ", and what has arrived is not sent twice" * writing
    if not isinstance(error, errors.HfHubHTTPError):
        return f"the Hub could not be reached for {repo_id}; check the network and HF_HUB_OFFLINE, then {again}"
    status, said = error.response.status_code, " ".join((error.server_message or "no reason given").split())
    if isinstance(error, errors.RevisionNotFoundError):
        return f"{repo_id} has no such revision; check what follows the @"
    if isinstance(error, errors.GatedRepoError):
        return f"{repo_id} is gated; ask for access on its page, then {LOG_IN}"
    if writing and status in (401, 403, 404):
        return f"the Hub does not let this token write to {repo_id} ({said}); with a token that may, {LOG_IN}"
    if status in (401, 403, 404):
        return f"the Hub has no dataset {repo_id} that you may read; check the name, or for a private one {LOG_IN}"
    return f"the Hub answered {status} for {repo_id} ({said}); {again}"
