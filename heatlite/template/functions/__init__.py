"""The intrinsic functions by name. `versions` says which of them a template has."""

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
