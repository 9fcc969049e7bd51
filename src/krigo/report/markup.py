"""From a summary to HTML. Nothing here needs Matplotlib."""

from base64 import b64encode

from jinja2 import Environment, PackageLoader, StrictUndefined

from krigo.study.summary import Summary

TEMPLATES = Environment(
    loader=PackageLoader("krigo.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters["base64"] = lambda data: b64encode(data).decode()


def notebook_html(summary: Summary) -> str:
    """The answer and how sure it is, as a fragment for a notebook's cell."""
    return TEMPLATES.get_template("notebook.html").render(summary=summary)
