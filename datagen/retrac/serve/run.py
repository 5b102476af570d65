"""`datagen serve`: listens on a port, and answers from a corpus until it is stopped."""

import socket
from collections.abc import Callable
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

from datagen.llm.background import allow_many_files
from datagen.retrac.corpus.corpus import Corpus
from datagen.retrac.corpus.opening import open_corpus
from datagen.retrac.serve.options import ServeOptions
from datagen.retrac.tools.toolbox import Toolbox
from datagen.runtime.options import require
from datagen.runtime.terminal import log
from datagen_formats.errors import DatagenError
from datagen_formats.reader import Dataset

_BACKLOG = 4096
# A rollout may think for minutes between two searches, and would fail if its connection closed just as it was used.
_KEEP_ALIVE_S = 3600
_SHUTDOWN_S = 10


def serve(
    corpus: str | Path | Dataset | Corpus | None = None,
    *,
    host: str = ServeOptions.host,
    port: int = ServeOptions.port,
    topk: int = ServeOptions.topk,
    passage_chars: int = ServeOptions.passage_chars,
    page_chars: int = ServeOptions.page_chars,
    on_ready: Callable[[str], None] = lambda url: None,
) -> None:
    """Serve a corpus at `/retrieve` and, over MCP, at `/mcp`. This returns only after Ctrl-C.

    The keywords that are not described here are the flags of the same names in `datagen serve --help`.

    Args:
        corpus: A corpus folder or Hub id. The default is the fictional encyclopedia.
        on_ready: This is called with the server's URL, once requests can be sent to it.

    Example:
        >>> serve("data/wiki", port=8000)
    """
    options = ServeOptions.take(locals())
    require("serve", "serving a corpus")
    import uvicorn

    from datagen.retrac.serve.app import make_app
    from datagen.retrac.serve.retrieval import Retrieval

    # The port is taken first, so that one in use is reported before the slow preparation of a large corpus.
    with _listen(options.host, options.port) as listener:
        address, port = listener.getsockname()[:2]
        opened = open_corpus(corpus)
        toolbox = Toolbox(opened, options.page_chars)
        app = make_app(Retrieval(opened, options), toolbox, address)
        if not ip_address(address).is_loopback:
            log.warning("warning: the server asks for no key, so anyone who reaches port %d can read the corpus", port)
        url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            proxy_headers=False,
            ws="none",
            backlog=_BACKLOG,
            timeout_keep_alive=_KEEP_ALIVE_S,
            timeout_graceful_shutdown=_SHUTDOWN_S,
        )
        allow_many_files()
        log.info("Serving %s articles at %s/retrieve and %s/mcp; Ctrl-C stops", f"{len(opened):,}", url, url)
        with suppress(KeyboardInterrupt):
            on_ready(url)
            uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        raise DatagenError(f"cannot listen on {host}, port {port} ({error}); give another --port or --host") from None
