"""bm25s behind FastAPI, for benchmarks.serve. It runs in an environment made from requirements-serve.txt.

python serve_peer.py index TABLE FOLDER
python serve_peer.py serve TABLE FOLDER PORT

The tokenizer is the one that bm25s recommends, with English stop words and a stemmer. The rest is as fast as we could
make it: scoring is by numba, documents are in memory, the handler needs no thread, and uvicorn has uvloop, httptools
and no access log.
"""

import sys

import bm25s
import pyarrow.parquet as pq
import Stemmer
import uvicorn
from fastapi import FastAPI
from fastapi.responses import JSONResponse
from pydantic import BaseModel

STEMMER = Stemmer.Stemmer("english")


class Retrieval(BaseModel):
    queries: list[str]
    topk: int = 3


def read_contents(table):
    columns = pq.read_table(table, columns=["title", "text"]).to_pydict()
    return [f'"{title}"\n{text}' for title, text in zip(columns["title"], columns["text"], strict=True)]


def tokenize(texts, **options):
    return bm25s.tokenize(texts, stopwords="en", stemmer=STEMMER, show_progress=False, **options)


def index(table, folder):
    retriever = bm25s.BM25()
    retriever.index(tokenize(read_contents(table)), show_progress=False)
    retriever.save(folder)


def serve(table, folder, port):
    contents = read_contents(table)
    app = FastAPI(telemetry=dict.fromkeys(["tracing", "metrics", "logs", "operation_spans", "auto_configure"], False))
    retriever = bm25s.BM25.load(folder, override_params={"backend": "numba"})

    @app.post("/retrieve")
    async def retrieve(request: Retrieval):
        found = retriever.retrieve(tokenize(request.queries, return_ids=False), k=request.topk, show_progress=False)
        result = [
            [
                {"document": {"id": str(number), "contents": contents[number]}, "score": score}
                for number, score in zip(numbers, scores, strict=True)
            ]
            for numbers, scores in zip(found.documents.tolist(), found.scores.tolist(), strict=True)
        ]
        return JSONResponse({"result": result})

    uvicorn.run(app, host="127.0.0.1", port=int(port), log_level="warning", timeout_keep_alive=600)


if __name__ == "__main__":
    {"index": index, "serve": serve}[sys.argv[1]](*sys.argv[2:])
