"""Reading a folder of documents, beside MarkItDown, on one core and without storing or indexing.

pip install 'markitdown[pdf,docx]'
python -m benchmarks.documents FOLDER_OR_FILE...
"""

import argparse
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from markitdown import StreamInfo
from markitdown.converters import DocxConverter, HtmlConverter, PdfConverter

from benchmarks.timing import print_table
from datagen.retrac.corpus.sources.documents.folder import documents_source, find_documents
from datagen.retrac.corpus.sources.source import WorkFolder

# MarkItDown passes Markdown and text on as they are, so there is nothing to compare for those.
CONVERTERS = {".html": HtmlConverter, ".pdf": PdfConverter, ".docx": DocxConverter}


def ours(folder, files):
    with tempfile.TemporaryDirectory() as scratch:
        list(documents_source(folder, files, None).read(WorkFolder(Path(scratch), workers=1)))


def theirs(folder, files):
    for path in files:
        with path.open("rb") as file:
            CONVERTERS[path.suffix]().convert(file, StreamInfo())


def cpu_s(read, folder, files):
    read(folder, files[:1])
    start = time.process_time()
    read(folder, files)
    return time.process_time() - start


def rows(paths):
    for path in paths:
        by_ending = defaultdict(list)
        for file in find_documents(path):
            by_ending[file.suffix].append(file)
        for ending, files in by_ending.items():
            mb, own_s = sum(file.stat().st_size for file in files) / 1e6, cpu_s(ours, path, files)
            ratio = f"{cpu_s(theirs, path, files) / own_s:.1f}x" if ending in CONVERTERS else ""
            yield f"{path.name}, {ending}", f"{len(files):,}", f"{mb:.1f}", f"{own_s:.2f}", ratio


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", type=Path, nargs="+")
    print_table(["Input", "Files", "MB", "CPU s", "Times MarkItDown's speed"], rows(parser.parse_args().paths))
