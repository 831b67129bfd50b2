"""The `[limits]` options, which bound the size and cost of a template."""

from dataclasses import dataclass

from heatlite.option import option
from heatlite.template.faults import Fault, LimitExceeded, Location


@dataclass(frozen=True)
class Limits:
    """The greatest sizes, counts and times that a stack's templates may need."""

    max_template_size: int = option(
        4 * 2**20,
        "Bytes in one template, environment or other file, and in the parameters of a request to "
        "the service.",
        minimum=1,
    )
    max_file_values: int = option(
        400_000,
        "Keys and plain values in one file, or in the text of one parameter. A file may have as "
        "many maps and lists.",
        minimum=1,
    )
    max_files: int = option(5_000, "Files that one stack is made of.", minimum=1)
    max_total_size: int = option(64 * 2**20, "Bytes in all files of one stack.", minimum=1)
    max_fetch_seconds: int = option(30, "Seconds to fetch one file from a URL.", minimum=1)
    max_nesting: int = option(
        100, "Levels of maps and lists, in a file or in a computed value.", minimum=1
    )
    max_alias_size: int = option(
        16 * 2**20,
        "Bytes that the YAML aliases of one file stand for. A value counts as its text "
        "and 16 bytes more.",
        minimum=0,
    )
    max_value_size: int = option(
        64 * 2**20,
        "Bytes that functions make for one resource or output. A value counts as its text "
        "and 64 bytes for each item.",
        minimum=1,
    )
    max_total_value_size: int = option(
        512 * 2**20,
        "Bytes in the values, templates and group members of a stack and all its nested stacks. "
        "Values that are known only once a resource exists do not count.",
        minimum=1,
    )
    max_repeat_items: int = option(
        250_000, "Items that repeat makes in a stack and all its nested stacks.", minimum=1
    )
    max_yaql_items: int = option(10_000, "Items in a collection that yaql goes through.", minimum=1)
    max_yaql_memory: int = option(1_000_000, "Bytes in one value within yaql.", minimum=1)
    max_expression_seconds: float = option(
        0.5,
        "Seconds of processor time for one yaql expression or allowed_pattern. "
        "An expression that works on each of several thousand items may need more.",
        minimum=0.01,
    )
    max_total_expression_seconds: int = option(
        60,
        "Seconds of processor time for all yaql expressions and allowed_patterns, in checking "
        "a stack and its nested stacks.",
        minimum=1,
    )
    max_nested_stack_depth: int = option(
        10, "Levels of stacks below the root. A group is one level.", minimum=0
    )
    max_resources: int = option(
        60_000,
        "Resources in a stack and all its nested stacks. Groups and their members both count.",
        minimum=1,
    )

    def enforce(self, name: str, amount: float, what: str, location: Location) -> None:
        if amount > getattr(self, name):
            raise self.exceeded(name, what, location)

    def exceeded(self, name: str, what: str, location: Location) -> LimitExceeded:
        cause = f"{what} exceeds the limit of {getattr(self, name)}; raise it with [limits] {name}"
        return LimitExceeded(Fault(location, cause))
