"""Hides secrets from callers who may read a stack but not update it.

A caller who may update a stack can make it reveal any secret, and needs the true template to send
it back. For such a caller, every function here returns its value unchanged.
"""

import contextlib
import dataclasses
import functools
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import yaml

from heatlite.api.http.call import Call
from heatlite.api.responses.validation import secrets_in
from heatlite.engine import Concealment, Drift, Engine, StackDetails
from heatlite.store.records import Stack
from heatlite.template import document
from heatlite.template.definition import Definition
from heatlite.template.faults import TemplateError
from heatlite.template.limits import Limits
from heatlite.template.secrets import MASK, Secrets, texts_in
from heatlite.template.versions import VERSION_KEYS

# Guests' credentials are derived whenever they are needed, so a stack's list of secrets may lack
# them. They are recognised by their form, or by the name under which a guest gets them.
_CREDENTIAL = re.compile(r"""(\bSignature=|\btemp_url_sig=|\bheatlite-guest\.)[^&\s"'\\]+""")
_CREDENTIAL_NAMES = ("password", "secret_access_key", "deploy_password")
#: The keys of a hidden parameter's declaration that give its value away.
_REVEALING = ("default", "Default", "constraints", "AllowedValues", "AllowedPattern")
#: The fields that a client parses or compares. A short secret must not garble them.
_IDENTIFIERS = {
    *("id", "stack_id", "ticket", "kind", "name", "stack_name", "path", "waited_for"),
    *("type", "plugin", "action", "status", "state", "stopped_by", "consent_keys"),
}
_VALUE_SECTIONS = ("parameters", "parameter_defaults")


def may_see_secrets(call: Call) -> bool:
    """Whether the policy lets the caller update stacks."""
    rules = "stacks:update", "stacks:update_patch"
    return any(call.service.policy.allows(call.caller, rule) for rule in rules)


def stack_data(call: Call, records: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Mask outputs, attributes or properties with the secrets of the stack in the path.

    Reading an attribute can add to the stack's secrets, so read the values first.
    """
    if may_see_secrets(call):
        return records
    secrets = _stack_secrets(call)
    return [_mask_fields(record, secrets) for record in records]


def project_data(
    call: Call, project: str, records: Iterable[dict[str, Any]]
) -> Iterator[dict[str, Any]]:
    """Mask software configs, deployments or metadata with the secrets of all of a project's stacks.

    One stack may deploy another's config, or deploy to another's server.
    """
    if may_see_secrets(call):
        return iter(records)
    secrets = _project_secrets(call, project)
    return (_mask_fields(record, secrets) for record in records)


class DataMask:
    """Masks whatever a route for `--remote` sends, which is dataclasses of plain data.

    The engine has masked what it knows for secret. This adds what it shows to a stack's owner:
    guests' credentials, the secrets of the project's other stacks, and definitions.
    """

    def __init__(self, call: Call) -> None:
        self._call = call

    def masked(self, value: Any) -> Any:
        if may_see_secrets(self._call) or self._call.is_concealed:
            return value
        return self._mask(value, self._secrets)

    def masked_error(self, notice: Any) -> Any:
        """Mask an error, except for what the caller sent: masking that would reveal that it is a
        secret."""
        if may_see_secrets(self._call) or self._call.is_concealed:
            return notice
        sent = texts_in(self._secrets.marks({"sent": self._call.body}))
        return self._mask(notice, Secrets(self._secrets.all - sent))

    def conceal_from(self, engine: Engine) -> Concealment:
        """Have the engine plan without the project's secrets. The reply then needs no mask."""
        concealment = Concealment(self._secrets, self._mask_stored)
        engine.services = dataclasses.replace(engine.services, concealment=concealment)
        self._call.is_concealed = True
        return concealment

    @functools.cached_property
    def _secrets(self) -> Secrets:
        call = self._call
        secrets = _project_secrets(call, call.project)
        if "id" in call.path:
            secrets.add([row.secret_data for row in call.tree.all_rows()])
        return secrets

    def _mask_stored(self, value: Any, secrets: Secrets) -> Any:
        return (self._mask if isinstance(value, Drift) else _mask_value)(value, secrets)

    def _mask(self, value: Any, secrets: Secrets) -> Any:
        if isinstance(value, Definition):
            return DefinitionMask(self._call, None, value).definition(value)
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            names = (one.name for one in dataclasses.fields(value) if one.name not in _IDENTIFIERS)
            masked = {name: self._mask(getattr(value, name), secrets) for name in names}
            if isinstance(value, StackDetails):
                changed = (k for k, shown in masked["outputs"].items() if shown != value.outputs[k])
                masked["secret_outputs"] = dict.fromkeys([*value.secret_outputs, *changed])
            return dataclasses.replace(value, **masked)
        if type(value) in (list, tuple):
            return type(value)(self._mask(item, secrets) for item in value)
        if isinstance(value, dict):
            return _mask_fields(value, secrets)
        # Mask only text. An enum, a time or a count must keep its type.
        return _mask_scalar(value, secrets) if type(value) is str else value


class DefinitionMask:
    """Masks the templates, environments and files of `holder`, a root stack or a snapshot, or
    None for a definition that the stack may no longer have.

    Besides the secrets in use, it hides the defaults and environment values that were overridden.
    """

    def __init__(self, call: Call, holder: Stack | None, definition: Definition) -> None:
        self._is_needed = not may_see_secrets(call)
        self._limits = call.service.limits
        self._hidden_names: set[str] = set()
        self._secrets = Secrets()
        if self._is_needed:
            self._secrets = Secrets(_stack_secrets(call).all)
            if holder is None or holder.is_snapshot or not holder.secrets:
                # A stack keeps no list of the secrets of its snapshots, nor any once it is deleted.
                self._secrets.add(list(secrets_in(definition, call.service.registry, self._limits)))
            self._learn(definition)

    def document(self, parsed: dict[str, Any]) -> dict[str, Any]:
        """Mask a parsed template or environment."""
        return self._mask(parsed) if self._is_needed else parsed

    def files(self, files: dict[str, str]) -> dict[str, str]:
        """Mask the text of each file. A YAML or JSON file that holds a secret is written anew."""
        if not self._is_needed:
            return files
        return {name: self._mask_file(text) for name, text in files.items()}

    def definition(self, definition: Definition) -> Definition:
        """Mask a definition's files and the values of its parameters."""
        values = self.document({"parameters": definition.parameters})["parameters"]
        return dataclasses.replace(
            definition, files=self.files(definition.files), parameters=values
        )

    def _learn(self, definition: Definition) -> None:
        """Collect the names of hidden parameters, and every value that any file gives them."""
        parsed = [_parse(text, self._limits) for text in definition.files.values()]
        for template in self._templates_in(parsed):
            for name, declaration in _hidden_parameters(template):
                self._hidden_names.add(name)
                self._secrets.add([declaration.get("default"), declaration.get("Default")])
        given = [definition.parameters]
        for one in parsed:
            given += _value_sections(one).values()
        self._secrets.add([one[name] for one in given for name in self._hidden_names & one.keys()])

    def _templates_in(self, value: Any) -> Iterator[dict[str, Any]]:
        """Yield the templates in `value`, including those written inside another's properties."""
        if isinstance(value, str) and _declares_hidden(value):
            value = _parse(value, self._limits)
        if _is_template(value):
            yield value
        if isinstance(value, dict | list):
            for item in value.values() if isinstance(value, dict) else value:
                yield from self._templates_in(item)

    def _mask(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._mask(item) for item in value]
        if not isinstance(value, dict):
            is_template = isinstance(value, str) and _declares_hidden(value)
            return self._mask_file(value) if is_template else _mask_scalar(value, self._secrets)
        # Hidden values are replaced whole, since masking by text misses booleans and a map's keys.
        value = dict(value)
        for key, section in _value_sections(value).items():
            value[key] = section | dict.fromkeys(section.keys() & self._hidden_names, MASK)
        for name, declaration in _hidden_parameters(value):
            key = _parameters_key(value)
            masks = dict.fromkeys(declaration.keys() & _REVEALING, MASK)
            value[key] = value[key] | {name: declaration | masks}
        return {self._secrets.mask(key): self._mask(item) for key, item in value.items()}

    def _mask_file(self, text: str) -> str:
        parsed = _parse(text, self._limits)
        if parsed is None and _declares_hidden(text):
            # There is no telling which parts of a broken template are the hidden ones.
            return MASK
        if parsed is None or (masked := self._mask(parsed)) == parsed:
            return str(_mask_scalar(text, self._secrets))
        # Quoting and indentation change how a secret is spelt, so a search of the text is not enough.
        as_json = json.dumps(masked, indent=2, default=str)
        if text.lstrip().startswith("{"):
            return as_json
        return yaml.safe_dump(json.loads(as_json), sort_keys=False, allow_unicode=True)


def _project_secrets(call: Call, project: str) -> Secrets:
    roots = call.service.store.search.roots(project)
    return Secrets(text for root in roots for text in root.secrets)


def _stack_secrets(call: Call) -> Secrets:
    secrets = call.tree.secrets
    secrets.add([row.secret_data for row in call.tree.all_rows()])
    return secrets


def _mask_fields(fields: dict[str, Any], secrets: Secrets) -> dict[str, Any]:
    """Mask a response's values. Its own keys stay, even if one of them is also a secret."""
    return {key: _mask_value(value, secrets) for key, value in fields.items()}


def _mask_value(value: Any, secrets: Secrets) -> Any:
    if isinstance(value, list | tuple):
        return [_mask_value(item, secrets) for item in value]
    if not isinstance(value, dict):
        return _mask_scalar(value, secrets)
    # A deployment's inputs are maps with a name and a value.
    hidden = ("value",) if value.get("name") in _CREDENTIAL_NAMES else _CREDENTIAL_NAMES
    return {
        secrets.mask(key): MASK if item and key in hidden else _mask_value(item, secrets)
        for key, item in value.items()
    }


def _mask_scalar(value: Any, secrets: Secrets) -> Any:
    value = secrets.mask(value)
    return _CREDENTIAL.sub(rf"\1{MASK}", value) if isinstance(value, str) else value


def _parse(text: str, limits: Limits) -> dict[str, Any] | None:
    """Return the YAML or JSON map in `text`, or None for any other file, such as a script."""
    with contextlib.suppress(TemplateError):
        return document.parse(text, "", limits)
    return None


def _is_template(value: Any) -> bool:
    return isinstance(value, dict) and not value.keys().isdisjoint(VERSION_KEYS)


def _declares_hidden(text: str) -> bool:
    """Whether `text` looks like a template with a hidden parameter."""
    return ("hidden" in text or "NoEcho" in text) and any(key in text for key in VERSION_KEYS)


def _parameters_key(template: dict[str, Any]) -> str:
    return "parameters" if "parameters" in template else "Parameters"


def _hidden_parameters(value: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    """Return the name and declaration of each hidden parameter, if `value` is a template."""
    section = value.get(_parameters_key(value)) if _is_template(value) else None
    return [
        (name, declared)
        for name, declared in (section.items() if isinstance(section, dict) else ())
        if isinstance(declared, dict)
        and any(
            declared.get(key) and str(declared[key]).lower() != "false"
            for key in ("hidden", "NoEcho")
        )
    ]


def _value_sections(value: dict[str, Any] | None) -> dict[str, dict[str, Any]]:
    """Return the sections that give parameters their values, if `value` is an environment."""
    if value is None or _is_template(value):
        return {}
    return {key: value[key] for key in _VALUE_SECTIONS if isinstance(value.get(key), dict)}
