"""The table of all intrinsic functions, such as `get_attr` and `str_replace`, by name.

Each module here implements one family. `template/versions.py` says which of them a template version
has.
"""

from heatlite.template.functions import logic, query, references, structures, text, url
from heatlite.template.functions.base import Function

FUNCTIONS: dict[str, Function] = {
    **logic.FUNCTIONS,
    **query.FUNCTIONS,
    **references.FUNCTIONS,
    **structures.FUNCTIONS,
    **text.FUNCTIONS,
    **url.FUNCTIONS,
}
