"""From the model that an agent's or a skill's file names to one that the user has."""

from dsh_acp.kernel import Failure
from dsh_acp.seams.options import Options


def model_for(wanted: str, options: Options) -> str | None:
    """The model that a name means, or None for the current one.

    A single word, such as `haiku`, never leads to another provider.
    """
    wanted, picker = wanted.strip(), options.offered.get("model")
    if wanted.lower() in ("", "inherit") or picker is None:
        return None
    if "/" in wanted:
        if picker.check:
            picker.check(wanted)
        return wanted
    current = options.get("model")
    provider = current.partition("/")[0]
    for model in (current, *(choice.value for choice in picker.choices())):
        name, _, id = model.partition("/")
        if name == provider and wanted.lower() in id.lower():
            return model
    raise Failure(f"It asks for `{wanted}`, and {provider} offers no such model.")
