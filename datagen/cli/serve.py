from typing import Annotated, Any

from typer import Argument

from datagen.cli.common import takes
from datagen.retrac.serve.options import ServeOptions


@takes(ServeOptions)
def serve(
    corpus: Annotated[str, Argument(help="What `datagen corpus` made, its Hub id, or `fiction`.")], **options: Any
) -> None:
    """Serve a corpus to RL frameworks and agents, at /retrieve and over MCP at /mcp.

    Its URL is printed once it is ready.

    \b
    datagen serve data/wiki --port 8000
    """
    from datagen.retrac.serve.run import serve as run

    run(corpus, on_ready=lambda url: print(url, flush=True), **options)
