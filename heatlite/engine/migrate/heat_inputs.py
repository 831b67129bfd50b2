"""Reads a stack's template, environment and files from Heat, for an import."""

import dataclasses

from heatlite.cloud.heat import HeatStack
from heatlite.engine.migrate import transfer
from heatlite.engine.plan.consent import Requester
from heatlite.errors import Refused
from heatlite.template.definition import Definition
from heatlite.template.secrets import MASK


def read_definition(stack: HeatStack, site: Definition, requester: Requester) -> Definition:
    """Return the definition of a stack in Heat, with real values for its hidden parameters.

    Heat does not show its operator's global environment, so the environments of `site` stand in for
    it. The parameters of `site`, and then the requester, supply the values that Heat does not
    reveal.
    """
    given, warn = site.parameters, requester.warn
    environment = stack.get("environment")
    environment.pop("encrypted_param_names", None)
    sections = [environment.setdefault(one, {}) for one in ("parameters", "parameter_defaults")]
    hidden = sorted({name for one in sections for name, value in one.items() if value == MASK})
    if unwanted := sorted(given.keys() - hidden):
        raise Refused(f"an import changes no value, and Heat does not hide {', '.join(unwanted)}")
    if hidden and (export := stack.export()) is not None:
        for section in ("parameters", "parameter_defaults"):
            environment[section] = export["environment"].get(section, {})
        if given:
            warn(f"Heat has revealed {', '.join(sorted(given))}: its values are used")
    elif hidden:
        missing = [name for name in hidden if name not in given]
        values = {**given, **(requester.hidden_values(missing) if missing else {})}
        for one in sections:
            one |= {name: values[name] for name, value in one.items() if value == MASK}
    files = {name: text for name, text in stack.get("files").items() if isinstance(text, str)}
    own = transfer.as_heat_holds(stack.get("template"), environment, files)
    layers = site.environments + own.environments
    return dataclasses.replace(
        own,
        files=site.files | own.files,
        environments=layers,
        global_environments=site.global_environments,
    )
