"""Sends requests to a server, a bounded number at a time."""

import logging
import re
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from queue import SimpleQueue
from threading import Thread

from vlbicle.evaluator.backends.endpoint import Endpoint
from vlbicle.evaluator.backends.server import messages as wire
from vlbicle.evaluator.backends.server import preflight
from vlbicle.evaluator.backends.server.client import Client, RequestFailed
from vlbicle.evaluator.conversation import Answer, Generated, Request, with_system
from vlbicle.spec.definitions import Preset
from vlbicle.spec.errors import IncompleteError, InputError, VlbicleError
from vlbicle.spec.formats.runs import Usage
from vlbicle.spec.formats.serving import Serving

log = logging.getLogger(__name__)

MOST_FAILURES_IN_A_ROW = 16
MOST_WARNINGS = 3
_TOO_LONG = re.compile(
    r"context (length|size|window)|maximum (model )?length|too long|at most \d+ image", re.IGNORECASE
)


class ServerPath:
    def __init__(self, endpoint: Endpoint, preset: Preset) -> None:
        self._endpoint, self._preset = endpoint, preset
        self._client = Client(endpoint, preset.checkpoint)
        self._images_checked, self._prefill_checked = 0, False
        self._failures = self._in_a_row = 0

    def serving(self) -> Serving:
        return Serving()

    def take_usage(self) -> Usage:
        usage = Usage(**self._client.spent)
        self._client.spent.clear()
        return usage

    def answer(self, requests: Sequence[Request]) -> Iterator[dict[int, Answer]]:
        """A request that fails is left out, so that nothing is stored for it and a later run asks again."""
        self._client.stopping.clear()
        if self._endpoint.preflight:
            self._preflight(max(requests, key=lambda request: len(request.pictures)))
        todo, done = deque(range(len(requests))), SimpleQueue[tuple[int, Future[Answer]]]()
        # The first goes alone, so that the shots are in the server's prefix cache when the others arrive.
        flying, room = 0, 1 if requests[0].k else self._endpoint.concurrency
        fatal: VlbicleError | None = None
        try:
            while flying or (todo and not fatal):
                while todo and flying < room and not fatal:
                    # A daemon, so that Ctrl-C does not wait for a server that hangs.
                    Thread(target=self._work, args=(todo[0], requests[todo.popleft()], done), daemon=True).start()
                    flying += 1
                at, result = done.get()
                flying, room = flying - 1, self._endpoint.concurrency
                try:
                    answer = self._settle(result, requests[at])
                except VlbicleError as error:
                    # Replies that are on their way have been paid for, so they are stored first.
                    fatal = fatal or error
                    self._client.stopping.set()
                else:
                    if answer is not None:
                        yield {at: answer}
        finally:
            self._client.stopping.set()
        if fatal:
            raise fatal

    def _preflight(self, request: Request) -> None:
        try:
            if request.continuations and not self._prefill_checked:
                preflight.check_prefill(self._client)
                self._prefill_checked = True
            if len(request.pictures) > self._images_checked:
                preflight.check_images(self._client, len(request.pictures))
                self._images_checked = len(request.pictures)
        except RequestFailed as failure:
            _refuse_if_too_long(failure, request)
            raise IncompleteError(
                f"{self._endpoint.base_url}: the preflight failed ({failure}). Check the server."
            ) from None

    def _work(self, at: int, request: Request, done: "SimpleQueue[tuple[int, Future[Answer]]]") -> None:
        result: Future[Answer] = Future()
        try:
            result.set_result(self._ask(request))
        except Exception as error:  # raised again by `_settle`, in the calling thread
            result.set_exception(error)
        done.put((at, result))

    def _ask(self, request: Request) -> Answer:
        turns = with_system(request.turns, self._preset.system)
        if not request.continuations:
            effort = {"reasoning_effort": request.reasoning_effort} if request.reasoning_effort else {}
            return Generated(
                wire.text_of(self._client.complete(wire.messages(turns), request.max_new_tokens, **effort))
            )
        sent = wire.messages(turns, (self._preset.reply_lead or "") + request.prefix)
        choice = self._client.complete(sent, 1, **wire.LOGPROBS, **wire.PREFILL, **self._preset.scoring_request)
        if not (listed := wire.listed_tokens(choice)):
            raise preflight.no_logprobs()
        return wire.logprobs_of(listed, request.continuations)

    def _settle(self, result: Future[Answer], request: Request) -> Answer | None:
        try:
            answer = result.result()
        except RequestFailed as failure:
            _refuse_if_too_long(failure, request)
            self._failures += 1
            self._in_a_row += 1
            if self._failures <= MOST_WARNINGS:
                log.warning(
                    "A request%s failed: %s", f" on {request.pictures[-1].name}" if request.pictures else "", failure
                )
            if self._in_a_row >= MOST_FAILURES_IN_A_ROW:
                raise IncompleteError(
                    f"{self._endpoint.base_url}: {self._in_a_row} requests in a row failed ({failure}). Finished "
                    "outputs are kept: check the server and run the same command."
                ) from None
            return None
        self._in_a_row = 0
        return answer


def _refuse_if_too_long(failure: RequestFailed, request: Request) -> None:
    if failure.status in (400, 413, 422) and _TOO_LONG.search(str(failure)):
        raise InputError(
            f"k = {request.k}: over the server's limit ({failure}). Raise that limit, or use fewer --shots."
        )
