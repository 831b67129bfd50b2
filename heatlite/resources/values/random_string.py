"""The resource type OS::Heat::RandomString, which generates a secret such as a password."""

import secrets
import string

from heatlite.plugin import (
    HeatResource,
    Impact,
    InvalidValue,
    Resource,
    Schema,
    attribute,
    is_known,
    prop,
)

_CLASSES = {
    "lettersdigits": string.ascii_letters + string.digits,
    "letters": string.ascii_letters,
    "lowercase": string.ascii_lowercase,
    "uppercase": string.ascii_uppercase,
    "digits": string.digits,
    "hexdigits": string.digits + "ABCDEF",
    "octdigits": string.octdigits,
}


class CharacterClass(Schema):
    """An entry of `character_classes`: a named set of characters to draw from."""

    name: str = prop("The class.", name="class", default="lettersdigits", choices=[*_CLASSES])
    min: int = prop("The fewest characters of this class.", default=1, min=1, max=512)


class CharacterSequence(Schema):
    """An entry of `character_sequences`: a given set of characters to draw from."""

    sequence: str = prop("The characters.")
    min: int = prop("The fewest characters from this sequence.", default=1, min=1, max=512)


class RandomString(Resource):
    """A generated secret, such as a password. It stays the same until a property changes.

    It comes from the system's secure generator. Its reference is the string too.
    `character_sequences` add to the letters and digits, unless `character_classes` is given.
    """

    resumable = True
    loss = Impact.ERASES

    class Properties(Schema):
        length: int = prop("The number of characters.", default=32, min=1, max=512)
        character_classes: list[CharacterClass] = prop(
            "Named sets of characters to draw from.", default=[{"class": "lettersdigits", "min": 1}]
        )
        character_sequences: list[CharacterSequence] | None = prop(
            "Other sets of characters to draw from.", default=None
        )
        salt: str | None = prop("Any text. Change it to get a new string.", default=None)
        sequence: str | None = prop(
            "One class of characters to draw from.",
            default=None,
            choices=[*_CLASSES],
            deprecated="use character_classes",
        )

    def validate(self) -> None:
        if {"sequence", "character_classes"} <= self.props.given().keys():
            raise InvalidValue("give either 'sequence' or 'character_classes'", "sequence")
        if not is_known(self.props.given()):
            return
        alphabets = self._alphabets()
        if not alphabets:
            raise InvalidValue("there are no characters to draw from", "character_classes")
        if not all(characters for characters, _ in alphabets):
            raise InvalidValue("a character sequence is empty", "character_sequences")
        fewest = sum(count for _, count in alphabets)
        if self.props.length < fewest:
            cause = f"a length of {self.props.length} cannot hold the {fewest} required characters"
            raise InvalidValue(cause, "length")

    def handle_create(self) -> None:
        if self.recall("value") is None:
            self.remember("value", self._generate(), secret=True)
        self.physical_id = self.physical_name

    def handle_import(self, in_heat: HeatResource) -> None:
        if not (value := in_heat.attribute("value")):
            raise InvalidValue("Heat does not reveal its value")
        self.remember("value", value, secret=True)

    def update_alters(self, attribute: str, changed: set[str]) -> bool:
        return False

    def reference(self) -> str:
        """As in Heat, the reference is the string itself."""
        return self.value() or self.name

    @attribute("value", "string", secret=True)
    def value(self) -> str | None:
        """The string."""
        return self.recall("value")

    def _alphabets(self) -> list[tuple[str, int]]:
        """Return each set of characters, with the fewest to draw from it."""
        classes = [(_CLASSES[each.name], each.min) for each in self.props.character_classes]
        if self.props.sequence:
            classes = [(_CLASSES[self.props.sequence], 1)]
        sequences = [(each.sequence, each.min) for each in self.props.character_sequences or ()]
        return classes + sequences

    def _generate(self) -> str:
        alphabets = self._alphabets()
        drawn = [secrets.choice(letters) for letters, count in alphabets for _ in range(count)]
        # A character that is in several sets is no likelier than another.
        pool = sorted({letter for letters, _ in alphabets for letter in letters})
        drawn += [secrets.choice(pool) for _ in range(self.props.length - len(drawn))]
        secrets.SystemRandom().shuffle(drawn)
        return "".join(drawn)
