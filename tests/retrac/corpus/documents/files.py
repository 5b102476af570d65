"""Writes small PDF and Word files, and reads a folder of documents back as a corpus."""

import io
import zipfile

import datagen


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def articles_of(tmp_path, files):
    made = datagen.make_corpus(write(tmp_path / "docs", files), tmp_path / "corpus", overwrite=True)
    return {article.title: article for article in datagen.open_corpus(made).articles()}


def text_at(x, y, text, size=10, bold=False, rise=None):
    """A line of a PDF page. `rise` is some smaller text and its height above the line, and then more text."""
    raised = f"/F0 {size * 0.7} Tf {rise[1]} Ts ({rise[0]}) Tj /F0 {size} Tf 0 Ts ({rise[2]}) Tj" if rise else ""
    return f"BT /F{int(bold)} {size} Tf {x} {y} Td ({text}) Tj {raised} ET\n"


def box(x, y, width, height):
    return f"{x} {y} {width} {height} re S\n"


def pdf(*pages, link=None):
    """`link` is a rectangle on the first page, and its address."""
    fonts = "".join(
        f"/F{number} <</Type/Font/Subtype/Type1/BaseFont/{name}/Encoding/WinAnsiEncoding>>"
        for number, name in enumerate(["Helvetica", "Helvetica-Bold"])
    )
    kids = " ".join(f"{3 + 2 * number} 0 R" for number in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>"]
    for number, page in enumerate(pages):
        links = f"/Annots[<</Subtype/Link/Rect[{link[0]}]/A<</S/URI/URI({link[1]})>>>>]" if link and not number else ""
        objects += [
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Resources<</Font<<{fonts}>>>>{links}"
            f"/Contents {4 + 2 * number} 0 R>>",
            f"<</Length {len(page)}>>\nstream\n{page}\nendstream",
        ]
    body, places = "%PDF-1.4\n", ""
    for number, content in enumerate(objects, 1):
        places += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    size = len(objects) + 1
    table = f"xref\n0 {size}\n0000000000 65535 f \n{places}trailer\n<</Size {size}/Root 1 0 R>>\n"
    return f"{body}{table}startxref\n{len(body)}\n%%EOF\n".encode()


def run(text, style=""):
    return f'<w:r><w:rPr>{style}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def word(body, link="river.md"):
    """A Word file with the style `Title`, and with a link of the id `link`."""
    main, office = (
        f"http://schemas.openxmlformats.org/{it}" for it in ("wordprocessingml/2006/main", "officeDocument")
    )
    names = f'xmlns:w="{main}" xmlns:r="{office}/2006/relationships"'
    parts = {
        "word/document.xml": f"<w:document {names}><w:body>{body}</w:body></w:document>",
        "word/styles.xml": f'<w:styles {names}><w:style w:type="paragraph" w:styleId="Title">'
        '<w:name w:val="Title"/></w:style></w:styles>',
        "word/_rels/document.xml.rels": '<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/'
        f'relationships"><Relationship Id="link" Type="{office}/2006/relationships/hyperlink" Target="{link}"/>'
        "</Relationships>",
    }
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, xml in parts.items():
            archive.writestr(name, xml)
    return content.getvalue()
