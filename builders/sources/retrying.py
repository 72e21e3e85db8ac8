"""The one policy by which downloads are tried again."""

from collections.abc import Callable, Sequence

import requests
from tenacity import RetryCallState, Retrying, retry_if_exception


def retrying(pauses: Sequence[float], bytes_kept: Callable[[], int] = lambda: 0) -> Retrying:
    """Return a caller that retries after each of `pauses` in turn, and then raises the last error.

    An attempt that increases `bytes_kept` starts the pauses afresh, because a link that drops often but keeps moving
    will finish.
    """
    failures, kept_before = 0, 0

    def note_size(_: RetryCallState) -> None:
        nonlocal kept_before
        kept_before = bytes_kept()

    def count_failure(_: RetryCallState) -> None:
        nonlocal failures
        failures = 0 if bytes_kept() > kept_before else failures + 1

    return Retrying(
        retry=retry_if_exception(_is_transient),
        before=note_size,
        after=count_failure,
        stop=lambda _: failures > len(pauses),
        wait=lambda _: pauses[min(max(failures, 1), len(pauses)) - 1],
        reraise=True,
    )


def _is_transient(error: BaseException) -> bool:
    # The errors for a malformed address are also ValueErrors.
    if not isinstance(error, requests.RequestException) or isinstance(error, ValueError):
        return False
    return error.response is None or error.response.status_code in (408, 416, 429) or error.response.status_code >= 500


def describe_failure(error: requests.RequestException) -> str:
    """Return the cause of a failed download in a few words."""
    if error.response is not None:
        return f"status {error.response.status_code}"
    return "no answer in time" if isinstance(error, requests.Timeout) else "the connection failed"
