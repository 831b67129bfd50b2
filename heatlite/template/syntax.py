"""Explains a YAML or JSON syntax error by its likely cause, such as a tab or curly quotes.

The messages quote no text of the file, which may hold passwords.
"""

import json
import re
from typing import Any

import yaml

_UNPRINTABLE = re.compile("[^\t\n\r\x20-\x7e\x85\xa0-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_ODD_SPACE = "a no-break or other special space is used for indentation"
_ODD_GAP = "a no-break or other special space follows the colon; write a plain one"
_ODD_TEXT = "a no-break or other special space is read as text; write a plain one, or remove it"
ODD_SPACES = (_ODD_SPACE, _ODD_GAP, _ODD_TEXT)
#: Characters that look like a space, or like nothing, and are text to YAML.
_ODD = r"[\xa0\u2000-\u200b\u202f\u205f\u2060\u3000\ufeff]"
#: Such a character beside punctuation or at the end of a line, where a plain space would be syntax.
_ODD_IN_SYNTAX = rf"""[-:,\[\]{{}}"'|>] *{_ODD}|[&*!]\S*?{_ODD}|{_ODD} *([#:,\]}}]|$)"""
_CURLY = "curly quotes are not quotes in YAML or JSON; write straight ones (\" or ')"
#: Slips that parsers report as something else, each with what shows it in a line.
_COMMON_MISTAKES = (
    (r"^[ -]*\t", "a tab is used for indentation; YAML allows only spaces"),
    (rf"^ *{_ODD}", _ODD_SPACE),
    (r"(^|[:\[{,-])\s*[\u2018\u2019\u201c-\u201e]|[\u2019\u201d]\s*([:\]},]|$)", _CURLY),
    (rf"^[ -]*[\w:.-]+:{_ODD}", _ODD_GAP),
    (_ODD_IN_SYNTAX, _ODD_TEXT),
    (r"^```", "this is a Markdown code fence; remove it"),
    (r"^(<{7}|={7}|>{7})( |$)", "a merge conflict is not resolved"),
)
_PLAIN_WORDS = {
    "mapping values are not allowed": "unexpected ':'; check the indentation, or quote the text",
    "could not find expected ':'": "a key needs a colon and a space after it",
    "found unexpected end of stream": "a quoted string is never closed",
    "found character": "a value cannot start with this character; quote it",
    "did not find expected key": "a key was expected; check the indentation and the quotes",
    "did not find expected '-'": "a list item was expected; check the indentation",
}
#: Problems that the YAML parser notices far from the line where they begin.
_FOUND_LATE = ("could not find expected ':'", "found unexpected end of stream")


def explain(error: Exception, json_error: Exception | None, text: str) -> tuple[int, str]:
    """Return the line and the cause of the mistake, for a text that is neither JSON nor YAML."""
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        found = _UNPRINTABLE.search(text)
        if found is None:
            return 1, "the file is neither YAML nor JSON"
        line = text.count("\n", 0, found.start()) + 1
        return line, f"the character U+{ord(found[0]):04X} is not allowed in YAML"
    lines = text.removesuffix("\n").split("\n")
    mistakes: tuple[tuple[str, str], ...] = _COMMON_MISTAKES
    if isinstance(json_error, json.JSONDecodeError) and re.match(r'\s*\{\s*["\u201c]', text):
        line, cause = json_error.lineno, f"invalid JSON: {json_error.msg.removesuffix(' at')}"
        suspects, mistakes = [line], _COMMON_MISTAKES[1:]
    else:
        line, cause, suspects = _yaml_problem(error)
    for suspect in suspects:
        if 0 < suspect <= len(lines) and (mistake := _likely_mistake(lines[suspect - 1], mistakes)):
            return suspect, mistake
    # A key without its plain space reads as text that runs on, up to the line at fault.
    for before in range(min(line - 1, len(lines)), 0, -1):
        if (earlier := lines[before - 1].strip(" \t\r")) and not earlier.startswith("#"):
            if re.match(rf"(- +)*[\w:.-]+:{_ODD}", earlier):
                return before, _ODD_GAP
            break
    return min(line, len(lines)), cause


def _yaml_problem(error: Any) -> tuple[int, str, list[int]]:
    problem, line = str(error.problem), error.problem_mark.line + 1
    began = error.context_mark.line + 1 if error.context_mark else line
    if problem.startswith(_FOUND_LATE):
        line = began
    cause = next((v for k, v in _PLAIN_WORDS.items() if problem.startswith(k)), problem)
    in_brackets = "flow" in (error.context or "")
    if in_brackets and began != line:
        cause += f" in the brackets that open on line {began}"
    return line, f"invalid YAML: {cause}", [line, began] if in_brackets else [line]


def _likely_mistake(line: str, mistakes: tuple[tuple[str, str], ...]) -> str | None:
    return next(
        (cause for sign, cause in mistakes if re.search(sign, line[:1000].rstrip(" \t\r"))), None
    )


def typography_warning(unquoted: str) -> str | None:
    """Return a warning if unquoted text holds curly quotes or a special space meant as syntax."""
    if re.fullmatch(r"[\u2018\u2019\u201c-\u201e][^\u201c\u201d]*[\u201c\u201d]?", unquoted):
        return _CURLY
    if re.match(rf"[\w:./-]+:{_ODD}", unquoted):
        return _ODD_GAP
    # Between two words it is only typography. Here a plain space would not be part of the text.
    return _ODD_TEXT if re.search(rf"^(-|---)?{_ODD}|{_ODD}(#|$)", unquoted) else None


def odd_indentation(block: str) -> tuple[int, str] | None:
    """Return the index of a block's first line that a special space indents, and a warning."""
    found = re.search(rf"^ *{_ODD}", block, re.MULTILINE)
    return (block.count("\n", 0, found.start()), _ODD_SPACE) if found else None


def unknown_tag(tag: str) -> str:
    if re.fullmatch(r"!(Ref|Get[A-Z]\w+|Sub|Join|Select|Split|If|Equals|FindInMap|Base64)", tag):
        name = "Ref" if tag == "!Ref" else f"Fn::{tag[1:]}"
        return f"the short form {tag} is not supported; write {{{name}: ...}}"
    # The tag may be a password that lacks its quotes.
    named = f"the YAML tag {tag}" if tag.startswith("!!") else "this YAML tag"
    return f"{named} is not supported here; quote text that starts with !"


def not_a_map(root: Any, text: str) -> str:
    if isinstance(root, str) and (cause := typography_warning(root)):
        return cause
    if re.match(r"\s*<(!doctype|html|\?xml)", text, re.IGNORECASE):
        return "the file is HTML or XML, not YAML or JSON"
    kind = "a list" if isinstance(root, list) else "a single value"
    return f"the document is {kind}, not a map of sections"
